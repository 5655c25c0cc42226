"""Tests of the formula search."""
