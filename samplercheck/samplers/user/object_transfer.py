"""Pickles a sampler object, so that its copy in a worker behaves as the original does."""

import contextlib
import functools
import io
import os
import pickle
import random
import sys
import sysconfig
import threading
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

import cloudpickle
import numpy as np

from samplercheck.core.errors import InputError

_GENERATOR_TYPES = (random.Random, np.random.RandomState, np.random.Generator, np.random.BitGenerator)
_CACHED_FUNCTION_TYPE = type(functools.cache(len))
_registry_lock = threading.Lock()


class PickledObject:
    """The pickle of an object, with the working directory and import path that its code may depend on."""

    def __init__(self, payload: bytes) -> None:
        self.payload = payload
        self._directory = os.getcwd()  # noqa: PTH109
        self._import_path = list(sys.path)

    def __call__(self) -> Any:
        """Return a copy of the object. This changes the working directory and `sys.path` of the calling process."""
        # A cluster worker may lack the directory.
        with contextlib.suppress(OSError):
            os.chdir(self._directory)
        sys.path[:] = dict.fromkeys([*self._import_path, *sys.path])
        try:
            return pickle.loads(self.payload)
        except Exception as error:
            raise InputError(
                f"the sampler cannot be unpickled in a worker: {type(error).__name__}: {error}. "
                "Create the objects that it needs inside the callable, or name it by a py: spec."
            ) from error


class _SamplerPickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, _GENERATOR_TYPES):
            raise pickle.PicklingError("copies of a random generator would repeat each other's output")
        # cloudpickle pickles a cached function by reference, so a worker would import it with its initial globals.
        if type(value) is _CACHED_FUNCTION_TYPE and _is_pickled_by_value(value.__module__):
            return _create_cached_function, (value.__wrapped__, value.cache_parameters())
        return super().reducer_override(value)


def _is_pickled_by_value(module_name: str) -> bool:
    return module_name == "__main__" or module_name in cloudpickle.list_registry_pickle_by_value()


def _create_cached_function(function: Callable[..., Any], cache_parameters: dict[str, Any]) -> Callable[..., Any]:
    return functools.lru_cache(**cache_parameters)(function)


def try_pickle_sampler(sampler: object) -> PickledObject | None:
    """Return the pickled `sampler`, or None if it cannot be pickled or holds the state of a random generator."""
    buffer = io.BytesIO()
    try:
        with _pickle_user_modules_by_value():
            _SamplerPickler(buffer).dump(sampler)
    except Exception:
        # An extension type can raise any exception here.
        return None
    return PickledObject(buffer.getvalue())


@contextlib.contextmanager
def _pickle_user_modules_by_value() -> Iterator[None]:
    """Importing the user's modules again would lose what the caller has changed in them, such as a patched global."""
    with _registry_lock:
        registered_names = cloudpickle.list_registry_pickle_by_value()
        modules = [module for module in _list_user_modules() if module.__name__ not in registered_names]
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
        try:
            yield
        finally:
            for module in modules:
                cloudpickle.unregister_pickle_by_value(module)


def _list_user_modules() -> list[ModuleType]:
    """Return the loaded modules that are not installed libraries, and whose package is pure Python."""
    standard_library = sysconfig.get_path("stdlib") + os.sep
    modules, excluded_packages = {}, {"samplercheck"}
    for name, module in list(sys.modules.items()):
        attributes = vars(module) if type(module) is ModuleType else {}
        file_name = attributes.get("__file__")
        if not isinstance(file_name, str) or attributes.get("__name__") != name:
            continue
        is_library = file_name.startswith(standard_library) or "-packages" + os.sep in file_name
        if is_library or not file_name.endswith(".py"):
            excluded_packages.add(name.partition(".")[0])
        else:
            modules[name] = module
    return [module for name, module in modules.items() if name.partition(".")[0] not in excluded_packages]
