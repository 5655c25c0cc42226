"""Tests of `samplercheck.ising`."""
