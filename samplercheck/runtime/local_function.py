"""Functions that cannot be sent to a worker. A task whose context holds one runs in the calling process."""

import pickle
import threading
import weakref
from collections.abc import Callable
from typing import Any, NoReturn

LOCAL_TASK_LOCK = threading.RLock()
"""Held during each such task, because user code need not be thread-safe."""

_instances: "weakref.WeakSet[LocalFunction]" = weakref.WeakSet()


class LocalFunctionError(pickle.PicklingError):
    """The pickled value holds a LocalFunction."""


class LocalFunction:
    """Calls `function` in the current process, and raises LocalFunctionError when pickled."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        _instances.add(self)

    def __call__(self, *arguments: Any) -> Any:
        with LOCAL_TASK_LOCK:
            return self._function(*arguments)

    def __reduce__(self) -> NoReturn:
        raise LocalFunctionError("a LocalFunction cannot leave its process")


def has_local_functions() -> bool:
    return bool(_instances)
