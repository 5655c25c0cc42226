"""Tests of `samplercheck.audit.batch`."""
