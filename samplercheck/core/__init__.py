"""Shared types, errors, seeds, bit packing and file access."""
