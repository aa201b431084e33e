"""Make one release and write it for publication."""
