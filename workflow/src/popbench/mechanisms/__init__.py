"""Ways to turn a private population into a release."""
