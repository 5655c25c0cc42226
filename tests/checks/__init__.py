"""Tests of `samplercheck.checks`."""
