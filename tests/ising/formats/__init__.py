"""Tests of `samplercheck.ising.formats`."""
