"""d-DNNF circuits: compilation, simplification and the exact distribution."""
