"""Tests of `samplercheck.config`."""
