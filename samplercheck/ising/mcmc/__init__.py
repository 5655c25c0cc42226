"""Markov chains on Ising models, and their convergence diagnostics."""
