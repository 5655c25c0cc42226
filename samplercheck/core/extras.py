"""Imports the optional dependencies, and names the command that installs a missing one."""

import importlib
import importlib.util
import shlex
import sys
from types import ModuleType

from samplercheck.core.errors import InputError

_COMPILED_EXTRAS = ("cmsgen", "unigen")
"""The extras that have no wheels for most platforms."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import the optional `module`. Raises InputError, with the command that installs `extra`, if it is missing."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        note = " Building it takes a C++ compiler and about a minute." if extra in _COMPILED_EXTRAS else ""
        raise InputError(f"{module} is not installed.{note} Run: {format_install_command(extra)}") from error


def format_install_command(extra: str) -> str:
    """Return the command that adds `extra` to the installed samplercheck. It needs no source checkout."""
    requirement = f"samplercheck[{extra}]"
    if importlib.util.find_spec("pip") is None:
        # The environments of uv have no pip.
        return shlex.join(["uv", "pip", "install", "--python", sys.executable, requirement])
    return shlex.join([sys.executable, "-m", "pip", "install", requirement])
