"""Ising models: the model, file formats, oracles and divergences."""
