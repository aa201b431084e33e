"""Draft a config from a table of people."""
