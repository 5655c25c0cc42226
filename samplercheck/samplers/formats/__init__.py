"""Parsers for the text formats in which samplers write samples."""
