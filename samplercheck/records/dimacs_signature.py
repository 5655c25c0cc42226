"""The first line of a formula that `fuzz` writes. Its checksum tells such a file from one that the user has edited."""

import hashlib

_CHECKSUM_LENGTH = 16


def compute_text_digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def add_dimacs_signature(dimacs: str) -> str:
    return f"c found by samplercheck fuzz, checksum {compute_text_digest(dimacs)[:_CHECKSUM_LENGTH]}\n{dimacs}"


def has_dimacs_signature(text: str) -> bool:
    return text == add_dimacs_signature(text.partition("\n")[2])
