"""Validated, counted and budgeted sampler calls."""
