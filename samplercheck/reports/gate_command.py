"""The shell command that repeats a gate."""

import os
import shlex
from collections.abc import Mapping, Sequence

from samplercheck.core.formatting import format_path_argument

_IGNORED_ARGUMENTS = ("formulas", "jobs", "executor", "progress", "notify")
_SOURCE_ARGUMENTS = ("test", "ref", "against")
_DEFAULTS = {"ref": "waps", "delta": 0.05}


def format_gate_command(formulas: Sequence[object], arguments: Mapping[str, object]) -> str | None:
    """Return the command for the keyword `arguments` of `gate`, or None if an input has no textual form."""
    paths = [str(formula) for formula in formulas if isinstance(formula, str | os.PathLike)]
    if len(paths) < len(formulas) or any(not isinstance(arguments.get(name), str | None) for name in _SOURCE_ARGUMENTS):
        return None
    words = ["samplercheck", "gate", *map(format_path_argument, paths)]
    for name, value in arguments.items():
        if name in _IGNORED_ARGUMENTS or value is None or value is False:
            continue
        if isinstance(value, list | tuple):
            value = ",".join(map(str, value))
        if value in ("", _DEFAULTS.get(name)):
            continue
        words.append(f"--{name.replace('_', '-')}")
        if value is not True:
            words.append(str(value))
    return shlex.join(words)
