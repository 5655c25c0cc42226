"""Fixtures and test samplers that several test packages share."""
