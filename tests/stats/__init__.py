"""Tests of `samplercheck.stats`."""
