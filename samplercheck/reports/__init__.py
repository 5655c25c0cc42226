"""Formats records for the terminal and for files."""
