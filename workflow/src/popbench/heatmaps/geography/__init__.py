"""Public cells, their shapes and their colours."""
