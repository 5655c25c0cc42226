"""The estimators of the SUBCOND distance."""
