"""Tests of `samplercheck.ising.mcmc`."""
