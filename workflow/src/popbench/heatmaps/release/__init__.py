"""The one map that may be published."""
