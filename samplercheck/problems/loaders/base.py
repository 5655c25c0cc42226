"""The interface of an input format. To add a format, implement `ProblemLoader` and list it in `registry.LOADERS`."""

import hashlib
import os
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from samplercheck.cnf.formats.dimacs_reader import VariableSelector
from samplercheck.core.errors import InputError
from samplercheck.core.files import MAX_FILE_BYTES, FilePath, read_bytes
from samplercheck.problems.base import Problem
from samplercheck.problems.variable_lookup import resolve_sampling_set
from samplercheck.runtime.task_runner import TaskRunner

_COMPRESSION_SUFFIXES = (".gz", ".bz2", ".xz")


class LoadOptions(NamedTuple):
    runner: TaskRunner
    compile_timeout: float
    beta: float | None = None
    """The inverse temperature, for a source that holds energies."""
    format: str | None = None
    """The format that the user named, if any."""
    sampling_set: str | None = None
    """Replaces the source's sampling set; see `resolve_sampling_set`."""

    def build_variable_selector(self, source_name: str) -> VariableSelector | None:
        return None if self.sampling_set is None else partial(resolve_sampling_set, self.sampling_set, source_name)

    def reject_sampling_set(self, model_name: str) -> None:
        if self.sampling_set is not None:
            raise InputError(f"--sampling-set is for formulas, and {model_name} is an Ising model")

    def reject_ising_options(self, reason: str) -> None:
        for name, value in {"beta": self.beta, "format": self.format}.items():
            if value is not None:
                raise InputError(f"--{name} is for Ising models, and {reason}")


class ProblemLoader(Protocol):
    """Converts a source, which is a path or any other object, to a `Problem`."""

    def accepts_source(self, source: object, format: str | None) -> bool:
        """Return whether `source` is in this loader's format, given the `format` option. Reads no file."""

    def load_problem(self, source: Any, options: LoadOptions) -> Problem:
        """Load a source that `accepts_source` accepted. Raises InputError if it is invalid."""


def is_file_path(source: object) -> bool:
    return isinstance(source, str | os.PathLike)


def get_format_suffix(path: FilePath) -> str:
    """Return the last suffix of `path` that is not a compression suffix, in lower case, or "" if there is none."""
    suffixes = [suffix for suffix in Path(str(path).lower()).suffixes if suffix not in _COMPRESSION_SUFFIXES]
    return suffixes[-1] if suffixes else ""


def read_with_digest(path: FilePath, limit: int = MAX_FILE_BYTES) -> tuple[bytes, str]:
    """Return the decompressed content of `path`, and the SHA-256 of that content."""
    content = read_bytes(path, limit)
    return content, hashlib.sha256(content).hexdigest()
