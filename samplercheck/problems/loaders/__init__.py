"""Converts an input to a `Problem`."""
