"""Graphical models fitted to noisy marginals, for MST, AIM and `independent`."""
