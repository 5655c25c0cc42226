"""Tests of `samplercheck.estimators.output.estimator`."""
