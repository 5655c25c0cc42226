"""The checks of `explain`, one module per check or family of checks."""
