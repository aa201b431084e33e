"""Comparisons of a release with the truth."""
