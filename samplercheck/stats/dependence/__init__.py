"""Tests and measures of dependence between rows and between calls."""
