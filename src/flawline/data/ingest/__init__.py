"""Validation of a raw data set, and its assignment to splits."""
