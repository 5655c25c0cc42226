"""Selects the compiler and the model counter by the installed packages and `ulimit -v`."""

import importlib.util
from typing import NamedTuple

from samplercheck.runtime.resource_limits import find_address_space_limit

_MIN_NATIVE_ADDRESS_SPACE_BYTES = 2_000_000_000
"""d4 reserves 1.9 GB of address space even for a small formula, and crashes if it cannot."""


class Backend(NamedTuple):
    task_name: str
    """The task of compiler_main.py."""
    display_name: str
    package_name: str


D4 = Backend("d4", "d4", "d4solver")
GANAK = Backend("ganak", "Ganak", "pyganak")
BDD_COMPILER = Backend("bdd", "the BDD compiler", "oxidd")
BDD_COUNTER = Backend("bdd-count", "the BDD counter", "oxidd")


def select_compiler() -> Backend:
    return D4 if _is_usable("py_d4") else BDD_COMPILER


def select_counter() -> Backend:
    return GANAK if _is_usable("pyganak") else BDD_COUNTER


def _is_usable(module: str) -> bool:
    limit = find_address_space_limit()
    return (limit is None or limit >= _MIN_NATIVE_ADDRESS_SPACE_BYTES) and importlib.util.find_spec(module) is not None
