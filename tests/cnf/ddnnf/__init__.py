"""Tests of `samplercheck.cnf.ddnnf`."""
