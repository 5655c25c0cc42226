"""Tests of `samplercheck.samplers.user`."""
