"""Sampler adapters, sampler specs, and the registry that maps a spec to its adapter."""
