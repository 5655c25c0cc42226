"""Tests of `samplercheck.estimators.subcond`."""
