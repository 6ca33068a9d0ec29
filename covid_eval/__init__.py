"""Measuring models on labelled films. Nothing here needs torch."""
