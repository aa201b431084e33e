"""From a user's files to counts on public cells."""
