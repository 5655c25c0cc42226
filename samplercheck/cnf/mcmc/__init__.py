"""Markov kernels that leave the distribution of a formula exactly invariant."""
