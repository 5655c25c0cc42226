"""Runs the checks of `explain` and locates the bias."""
