"""Specs for the samplers and samples that a Python caller passes as objects."""

import functools
import inspect
from collections.abc import Sequence
from typing import Any

import numpy as np

from samplercheck.core.errors import InputError
from samplercheck.samplers.spec import InMemorySource, SamplerSpec

_DIMOD_METHOD_NAMES = ("sample", "sample_ising", "sample_qubo")


def is_dimod_sampler(source: object) -> bool:
    return not is_data_frame(source) and hasattr(source, "sample_ising")


def is_sample_set(source: object) -> bool:
    """Return whether `source` is a dimod SampleSet, without importing dimod."""
    return not is_data_frame(source) and hasattr(source, "record") and hasattr(source, "variables")


def is_data_frame(source: object) -> bool:
    return hasattr(source, "columns") and hasattr(source, "to_numpy")


def create_object_spec(source: Any) -> SamplerSpec:
    """Return a `py` spec for a callable or a dimod sampler, and a `file` spec for samples already drawn.

    Raises:
        InputError: `source` is neither, or is a sampling method of a dimod sampler.
    """
    if callable(source) or is_dimod_sampler(source):
        _reject_dimod_method(source)
        return SamplerSpec("py", _get_callable_name(source), source=InMemorySource(source))
    type_name = type(source).__name__
    if not (is_sample_set(source) or is_data_frame(source)):
        if hasattr(source, "__array__") and np.ndim(source):
            source = np.asarray(source)
        elif not isinstance(source, Sequence) or isinstance(source, bytes | bytearray):
            raise InputError(
                "expected a sampler spec, a callable, a dimod sampler, or samples (a Path, an array, a list of rows "
                f"or of mappings, a DataFrame or a SampleSet), got {type_name}"
            )
    return SamplerSpec("file", f"<{type_name} of {len(source):,} rows>", source=InMemorySource(source))


def _unwrap_partial(sampler: object) -> object:
    while isinstance(sampler, functools.partial):
        sampler = sampler.func
    return sampler


def _reject_dimod_method(sampler: object) -> None:
    method = _unwrap_partial(sampler)
    if inspect.ismethod(method) and is_dimod_sampler(method.__self__) and method.__name__ in _DIMOD_METHOD_NAMES:
        raise InputError(
            f"{method.__name__} is a method of a dimod sampler. Pass the sampler itself, or to set its parameters, "
            "lambda count, seed: sampler.sample(model, num_reads=count, seed=seed, ...)"
        )


def _get_callable_name(sampler: object) -> str:
    sampler = _unwrap_partial(sampler)
    return str(getattr(sampler, "__qualname__", type(sampler).__qualname__)).rpartition("<locals>.")[2]
