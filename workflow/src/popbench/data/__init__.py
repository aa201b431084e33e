"""Plain values: schemas, hierarchies and populations."""
