"""Test a privacy claim by experiment: tell two neighbouring datasets apart, many times."""
