"""The work behind each rule."""
