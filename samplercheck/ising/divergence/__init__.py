"""f-divergences between two Ising models."""
