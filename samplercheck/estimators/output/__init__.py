"""The estimator of the output distance."""
