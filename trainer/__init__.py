"""Torch models, data sets, training, export and evaluation."""
