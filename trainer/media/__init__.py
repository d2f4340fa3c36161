"""Labelling, training and scoring for the cross-media model."""
