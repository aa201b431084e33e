"""From the model and the settled counts to one set of records."""
