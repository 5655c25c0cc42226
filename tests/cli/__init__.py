"""Tests of `samplercheck.cli`."""
