"""Tests of `samplercheck.samplers.formats`."""
