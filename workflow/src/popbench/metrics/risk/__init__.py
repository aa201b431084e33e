"""Attacks on a release, each measured against people who were held out of its data."""
