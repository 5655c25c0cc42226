"""Tests of `samplercheck.audit`."""
