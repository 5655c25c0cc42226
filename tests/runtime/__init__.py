"""Tests of `samplercheck.runtime`."""
