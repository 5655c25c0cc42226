"""Selects and arranges the content of each kind of record."""
