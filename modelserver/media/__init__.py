"""Stress from a post's words, image and counts together (Lin and others, ICME 2014). It needs no torch."""
