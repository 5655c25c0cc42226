"""Tests of `samplercheck.ising.divergence`."""
