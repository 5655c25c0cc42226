"""Measure how far a sampler is from the distribution it claims. docs/python.md describes this API."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from samplercheck.core.errors import InputError, Interrupted, SamplerCheckError, SamplerError
from samplercheck.runtime.numba_cache import ensure_cache_directory
from samplercheck.version import __version__

if TYPE_CHECKING:
    from samplercheck.audit.assertions import assert_close
    from samplercheck.audit.batch import batch
    from samplercheck.audit.explain import explain
    from samplercheck.audit.fuzz import fuzz
    from samplercheck.audit.gate import gate
    from samplercheck.audit.ising import ising_divergences
    from samplercheck.audit.sample import sample
    from samplercheck.audit.samplers import available_samplers
    from samplercheck.audit.tv import tv
    from samplercheck.audit.workers import workers
    from samplercheck.ising.model import IsingModel
    from samplercheck.problems.formula import Formula

__all__ = [
    "Formula",
    "InputError",
    "Interrupted",
    "IsingModel",
    "SamplerCheckError",
    "SamplerError",
    "__version__",
    "assert_close",
    "available_samplers",
    "batch",
    "explain",
    "fuzz",
    "gate",
    "ising_divergences",
    "sample",
    "tv",
    "workers",
]

ensure_cache_directory()

# Loaded on first use, so that `samplercheck --help` does not wait for numpy and numba.
_LAZY = {name: f"audit.{name}:{name}" for name in ("tv", "gate", "explain", "fuzz", "sample")} | {
    "assert_close": "audit.assertions:assert_close",
    "batch": "audit.batch:batch",
    "ising_divergences": "audit.ising:ising_divergences",
    "available_samplers": "audit.samplers:available_samplers",
    "workers": "audit.workers:workers",
    "Formula": "problems.formula:Formula",
    "IsingModel": "ising.model:IsingModel",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'samplercheck' has no attribute {name!r}")
    return resolve_name(f"samplercheck.{_LAZY[name]}")
