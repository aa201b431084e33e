"""What the result tables show, worked out once for figures, claims and the page."""
