"""Adapters for the user's Python samplers and recorded samples."""
