"""From bytes to tables and back."""
