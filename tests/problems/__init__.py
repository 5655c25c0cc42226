"""Tests of `samplercheck.problems`."""
