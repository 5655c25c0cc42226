"""Child processes and executors."""
