"""Schemas, populations and the readers that build them."""
