"""The kinds of reference, one module each."""
