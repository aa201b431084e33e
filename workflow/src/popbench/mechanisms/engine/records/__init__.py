"""Stage 4, round, with records: one set of people whose counts are the estimated ones."""
