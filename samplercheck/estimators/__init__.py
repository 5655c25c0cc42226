"""Confidence bounds on distances, independent of the kind of problem."""
