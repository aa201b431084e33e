"""Figures, claims and the report, all drawn from result tables."""
