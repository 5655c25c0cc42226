"""Decorators for numba kernels, which defer importing numba and compiling until an input is large enough to gain.

Every kernel of the package uses these, so a process that runs no compiled kernel does not import numba.
"""

import contextlib
import functools
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])

_MAX_INTERPRETED_STEPS = 30_000
"""For each kernel. A step takes about a microsecond."""
_MAX_INTERPRETED_STEPS_IF_CHEAP_TO_LOAD = 3_000
"""Once numba is imported, a cached kernel that allocates nothing loads in a few milliseconds."""

_lock = threading.RLock()
_unregistered_helpers: list[tuple[Callable[..., Any], dict[str, Any]]] = []
_is_compilation_forced = False


def jit_kernel(
    count_steps: Callable[..., int] | None = None, *, allocates: bool = True, **options: Any
) -> Callable[[Function], Function]:
    """Compile the function on demand, as `numba.njit(cache=True, nogil=True, **options)` does.

    Args:
        count_steps: Estimates the loop iterations of a call from its arguments. If it is given, the first calls run
            in the Python interpreter, up to a total number of steps. Both must give bit-identical results. So such
            a kernel must not overflow a type narrower than 64 bits, must take floating-point functions from `math`,
            and may call only functions decorated with `jit_helper`.
        allocates: False if the function creates no array, which makes it faster to compile and to load.
        options: Further options of `numba.njit`.
    """

    def wrap_function(function: Function) -> Function:
        return cast(Function, _Kernel(function, count_steps, {"_nrt": allocates, **options}))

    return wrap_function


def jit_helper(**options: Any) -> Callable[[Function], Function]:
    """Leave the function unchanged, and let kernels call it. `options` are those of `numba.njit`."""

    def register_helper(function: Function) -> Function:
        with _lock:
            _unregistered_helpers.append((function, options))
        return function

    return register_helper


@contextlib.contextmanager
def force_compilation() -> Iterator[None]:
    """Within the block, run kernels compiled even on small inputs. This also stores them in numba's cache."""
    global _is_compilation_forced
    was_forced, _is_compilation_forced = _is_compilation_forced, True
    try:
        yield
    finally:
        _is_compilation_forced = was_forced


class _Kernel:
    def __init__(
        self, function: Callable[..., Any], count_steps: Callable[..., int] | None, options: dict[str, Any]
    ) -> None:
        functools.update_wrapper(self, function)
        self._function = function
        self._count_steps = count_steps
        self._options = options
        self._step_count = 0
        self._dispatcher: Any = None

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        if self._should_interpret(arguments, keywords):
            # 64-bit words wrap around, as in compiled code.
            with np.errstate(over="ignore"):
                return self._function(*arguments, **keywords)
        return (self._dispatcher or self._get_dispatcher())(*arguments, **keywords)

    def __reduce__(self) -> str:
        return self._function.__qualname__

    @property
    def _numba_type_(self) -> Any:
        """numba reads this when it compiles a kernel that calls this one."""
        return self._get_dispatcher()._numba_type_

    def _should_interpret(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> bool:
        if self._dispatcher or not self._count_steps or _is_compilation_forced:
            return False
        self._step_count += self._count_steps(*arguments, **keywords)
        if "numba" in sys.modules and not self._options["_nrt"]:
            return self._step_count <= _MAX_INTERPRETED_STEPS_IF_CHEAP_TO_LOAD
        return self._step_count <= _MAX_INTERPRETED_STEPS

    def _get_dispatcher(self) -> Any:
        with _lock:
            if self._dispatcher is None:
                from samplercheck.core.jit import numba_backend

                while _unregistered_helpers:
                    numba_backend.register_helper(*_unregistered_helpers.pop())
                self._dispatcher = numba_backend.create_dispatcher(self._function, self._options)
        return self._dispatcher
