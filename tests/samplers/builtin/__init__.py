"""Tests of `samplercheck.samplers.builtin`."""
