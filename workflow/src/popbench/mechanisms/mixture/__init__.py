"""Mixtures of product distributions, stored as (values, components) arrays."""
