"""The only module that imports numba. It is imported for the first kernel that runs compiled."""

from collections.abc import Callable
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.extending import intrinsic, overload, register_jitable

from samplercheck.core.bit_planes import count_bits

_COMMON_OPTIONS: dict[str, Any] = {"nogil": True, "no_cfunc_wrapper": True}


class _KernelCache(FunctionCache):
    def __init__(self, function: Callable[..., Any], allocates: bool) -> None:
        super().__init__(function)
        self._allocates = allocates

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # The base class first imports all of numba's compiler and scipy.linalg. Cached code needs only the runtime.
        if self._allocates:
            rtsys.initialize(target_context)
        return self._load_overload(sig, target_context)


def create_dispatcher(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    dispatcher: Any = numba.njit(**_COMMON_OPTIONS, **options)(function)
    dispatcher._cache = _KernelCache(function, options["_nrt"])
    return dispatcher


def register_helper(function: Callable[..., Any], options: dict[str, Any]) -> None:
    register_jitable(no_cfunc_wrapper=True, **options)(function)


def _generate_count_bits(_: Any, word: Any) -> Any:
    return numba.int64(word), lambda _context, builder, _signature, arguments: builder.ctpop(arguments[0])


_count_bits_natively: Any = intrinsic(_generate_count_bits)


@overload(count_bits, strict=False)
def _compile_count_bits(word: Any) -> Any:
    return lambda word: _count_bits_natively(word)
