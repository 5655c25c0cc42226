"""Tests of `samplercheck.samplers`."""
