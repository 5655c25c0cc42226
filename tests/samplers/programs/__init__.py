"""Tests of `samplercheck.samplers.programs`."""
