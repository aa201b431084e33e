"""The American Community Survey: its files, its recipes and a simulator."""
