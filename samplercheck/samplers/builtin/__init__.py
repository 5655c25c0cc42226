"""Samplers that run inside the worker process."""
