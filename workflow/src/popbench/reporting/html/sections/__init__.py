"""The content of each part of the report. The templates hold its markup and fixed prose."""
