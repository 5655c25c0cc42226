"""Tests of `samplercheck.reports`."""
