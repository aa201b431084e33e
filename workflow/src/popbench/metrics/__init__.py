"""Comparisons of a release with the truth.

Each metric in popbench.common.result_tables has a module here with `rows(comparison)`.
"""
