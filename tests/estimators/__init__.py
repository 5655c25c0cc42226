"""Tests of `samplercheck.estimators`."""
