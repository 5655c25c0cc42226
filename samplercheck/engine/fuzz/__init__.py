"""`fuzz`: generates small formulas, ranks them, shrinks the worst, and confirms it on fresh seeds."""
