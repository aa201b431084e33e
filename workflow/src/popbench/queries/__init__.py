"""Workloads and fast counting."""
