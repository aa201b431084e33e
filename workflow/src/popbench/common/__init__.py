"""What reports, maps and result tables share."""
