"""Tests of `samplercheck.engine`."""
