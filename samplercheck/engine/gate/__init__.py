"""The verdict of a gate: its criterion, its rules and its advice."""
