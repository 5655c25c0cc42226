"""Converts options and YAML files to validated values."""
