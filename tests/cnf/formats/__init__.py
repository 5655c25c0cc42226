"""Tests of `samplercheck.cnf.formats`."""
