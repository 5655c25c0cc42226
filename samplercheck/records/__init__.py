"""Result dataclasses and their storage."""
