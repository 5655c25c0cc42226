"""The DIMACS reader and writer."""
