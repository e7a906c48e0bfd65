"""Folds, scores, criteria, and how far down the grid to go."""
