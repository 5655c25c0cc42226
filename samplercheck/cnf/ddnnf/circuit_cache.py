"""Stores verified circuits on disk, keyed by the content of the formula.

An entry is a SHA-256 checksum of its key and payload, then the payload, an npz archive. Entries are replaced
atomically, so concurrent runs need no lock. A failure to read or write is a cache miss, never an error.
"""

import contextlib
import hashlib
import importlib.metadata
import io
import os
import stat
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import platformdirs

from samplercheck.cnf.ddnnf import backends
from samplercheck.cnf.ddnnf.circuit import Circuit
from samplercheck.cnf.formula import CnfFormula
from samplercheck.version import __version__

DIRECTORY_VARIABLE = "SAMPLERCHECK_CACHE_DIR"
DISABLE_VARIABLE = "SAMPLERCHECK_NO_CACHE"

_PIPELINE_VERSION = 4
"""Increment with every change that gives some formula another circuit, or an entry another format."""
_MAX_TOTAL_BYTES = 2**30
_MAX_ENTRY_COUNT = 2000
_CHECKSUM_BYTES = 32
_SUFFIX = ".circuit"


class CountedCircuit(NamedTuple):
    circuit: Circuit
    model_count: int
    """The model counter's count of the original formula on its sampling set."""


def compute_cache_key(formula: CnfFormula) -> str:
    """Hash everything that determines the circuit of `formula`. Weights and names do not."""
    packages = backends.select_compiler().package_name, "python-sat"
    versions = [_PIPELINE_VERSION, __version__, packages, *map(importlib.metadata.version, packages)]
    digest = hashlib.sha256(repr((versions, int(formula.variable_count), formula.dimensions, formula.xors)).encode())
    for literals in formula.sampling_set, formula.clauses:
        digest.update(np.ascontiguousarray(literals, "<i4").data)
    return digest.hexdigest()


def read_entry(key: str) -> CountedCircuit | None:
    """Return the entry of `key`, or None if it is absent or damaged."""
    try:
        directory = _open_directory()
        if directory is None:
            return None
        path = directory / (key + _SUFFIX)
        with path.open("rb") as file:
            checksum, payload = file.read(_CHECKSUM_BYTES), file.read()
    except OSError:
        return None
    if checksum != _compute_checksum(key, payload):
        return None
    # Eviction is by modification time.
    with contextlib.suppress(OSError):
        os.utime(path)
    return decode_circuit(payload)


def write_entry(key: str, entry: CountedCircuit) -> None:
    """Store `entry`, and evict the least recently used entries beyond the size limits."""
    with contextlib.suppress(OSError):
        directory = _open_directory()
        if directory is None:
            return
        payload = encode_circuit(entry)
        if _CHECKSUM_BYTES + len(payload) > _MAX_TOTAL_BYTES:
            return
        # The suffix makes the partial file of a killed process subject to eviction.
        descriptor, temporary_path = tempfile.mkstemp(_SUFFIX, "partial-", directory)
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.writelines([_compute_checksum(key, payload), payload])
            Path(temporary_path).replace(directory / (key + _SUFFIX))
        finally:
            Path(temporary_path).unlink(missing_ok=True)
        _evict_entries(directory)


def encode_circuit(entry: CountedCircuit) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, model_count=np.bytes_(hex(entry.model_count)), **entry.circuit._asdict())
    return buffer.getvalue()


def decode_circuit(payload: bytes) -> CountedCircuit:
    with np.load(io.BytesIO(payload), allow_pickle=False) as arrays:
        circuit = Circuit(int(arrays["literal_count"]), arrays["is_or"], arrays["starts"], arrays["children"])
        return CountedCircuit(circuit, int(arrays["model_count"].item(), 16))


def _open_directory() -> Path | None:
    """Create and return the directory of entries. None if the cache is disabled or another user can write to it."""
    if os.environ.get(DISABLE_VARIABLE, "") not in ("", "0"):
        return None
    try:
        root = os.environ.get(DIRECTORY_VARIABLE) or platformdirs.user_cache_dir("samplercheck")
        directory = Path(root, "circuits").expanduser()
    except RuntimeError:
        # The user has no home directory.
        return None
    directory.mkdir(stat.S_IRWXU, parents=True, exist_ok=True)
    status = directory.stat()
    is_private = status.st_uid == os.geteuid() and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
    return directory if is_private else None


def _compute_checksum(key: str, payload: bytes) -> bytes:
    digest = hashlib.sha256(key.encode())
    digest.update(payload)
    return digest.digest()


def _evict_entries(directory: Path) -> None:
    statuses = {}
    for path in directory.glob("*" + _SUFFIX):
        # A concurrent run may have evicted it.
        with contextlib.suppress(FileNotFoundError):
            statuses[path] = path.stat()
    total_bytes = 0
    for index, path in enumerate(sorted(statuses, key=lambda path: statuses[path].st_mtime_ns, reverse=True)):
        total_bytes += statuses[path].st_size
        if total_bytes > _MAX_TOTAL_BYTES or index >= _MAX_ENTRY_COUNT:
            path.unlink(missing_ok=True)
