"""Validates the keyword arguments of the public functions, and converts them to settings."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from samplercheck.core.errors import InputError, suggest_close_match
from samplercheck.problems.variable_lookup import expand_sampling_set
from samplercheck.records.settings import Settings

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


def validate_keywords(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Make an unknown keyword argument an InputError that suggests the nearest known one."""
    known_names = inspect.signature(function).parameters

    @wraps(function)
    def call_function(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Result:
        for name in keywords:
            if name not in known_names:
                raise InputError(f"{function.__name__} has no option {name!r}.{suggest_close_match(name, known_names)}")
        return function(*arguments, **keywords)

    return call_function


def build_settings(options: Mapping[str, Any]) -> Settings:
    """A `sampling_set` of `@FILE` is replaced by the file's text, so that a saved report says what was sampled."""
    settings = Settings.from_options(options)
    if settings.sampling_set:
        return replace(settings, sampling_set=expand_sampling_set(settings.sampling_set))
    return settings
