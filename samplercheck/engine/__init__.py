"""Builds a comparison, allocates budgets, and runs estimators and checks."""
