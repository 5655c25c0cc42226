"""Model files: our JSON, UAI, dimod's JSON and COO, and Gset."""
