"""The workbook that a release gives its readers."""
