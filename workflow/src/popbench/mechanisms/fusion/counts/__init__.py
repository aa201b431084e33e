"""Measure the known queries in every region, and weigh that against the model."""
