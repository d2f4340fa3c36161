"""Stresswatch finds what weighs on a community, and says when something new takes hold."""
