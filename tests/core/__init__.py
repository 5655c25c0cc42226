"""Tests of `samplercheck.core`."""
