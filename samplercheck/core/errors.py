"""The user-facing exceptions and their exit codes."""

import difflib
from collections.abc import Iterable
from typing import Any

INTERNAL_ERROR_EXIT_CODE = 5
"""For an exception that samplercheck does not expect."""


class SamplerCheckError(Exception):
    """A failure whose message is complete without a traceback."""

    exit_code = 2


class InputError(SamplerCheckError):
    """Invalid usage, an invalid file, or input that exceeds a documented limit."""


class SamplerError(SamplerCheckError):
    """A sampler or the compiler failed."""

    exit_code = 4


class Interrupted(KeyboardInterrupt):
    """Ctrl-C or SIGTERM interrupted a run. `record` holds the partial result."""

    def __init__(self, record: Any) -> None:
        super().__init__()
        self.record = record


def suggest_close_match(word: str, candidates: Iterable[str]) -> str:
    """Return a sentence that suggests the candidate most similar to `word`, or "" if none is similar."""
    matches = difflib.get_close_matches(word, list(candidates), 1)
    return f" Did you mean {matches[0]!r}?" if matches else ""


class SampleFormatError(ValueError):
    """Sampler output cannot be parsed as samples of the problem."""
