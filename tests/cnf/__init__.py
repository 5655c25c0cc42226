"""Tests of `samplercheck.cnf`."""
