"""Resolves the names and numbers in literals and sampling sets to variable numbers."""

import os
import re
from collections.abc import Mapping
from numbers import Integral
from pathlib import Path

import numpy as np

from samplercheck.cnf.formula import Literals
from samplercheck.cnf.variable_names import index_variable_names
from samplercheck.core.errors import InputError, suggest_close_match
from samplercheck.core.files import read_text
from samplercheck.core.literal_syntax import convert_integer_token, remove_quotes, split_literals, split_negation

_MAX_SAMPLING_SET_BYTES = 2**24
_DEFAULT_NAME = re.compile(r"\bx([1-9][0-9]{0,8})\b")
_LIST_ITEM = re.compile(r"""(?:"[^"\n]*"|[^,\n])+""")


def resolve_literal(literal: object, numbers_by_name: Mapping[str, int], source: str) -> int:
    """Return the signed variable number of `literal`: an integer, or a string such as `-3`, `auth` or `not auth`.

    Raises:
        InputError: `literal` has another type, or names no variable of `source`.
    """
    if isinstance(literal, Integral) and not isinstance(literal, bool):
        return int(literal)
    if not isinstance(literal, str):
        raise InputError(f"a literal is an integer or a name, not {literal!r:.40}")
    token = convert_integer_token(literal.strip())
    if isinstance(token, int):
        return token
    if token in numbers_by_name:
        return numbers_by_name[token]
    is_negated, operand = split_negation(token)
    number = convert_integer_token(operand)
    if isinstance(number, str):
        name = remove_quotes(operand)
        if name not in numbers_by_name:
            raise InputError(
                f"{source} has no unique variable named {name[:80]!r}.{_suggest_name(name, numbers_by_name)}"
            )
        number = numbers_by_name[name]
    return -number if is_negated else number


def expand_sampling_set(option: str, directory: Path = Path()) -> str:
    """Return the text of FILE, relative to `directory`, if `option` is `@FILE`, and otherwise `option`."""
    if not option.startswith("@"):
        return option
    path = directory / os.path.expanduser(option[1:])  # noqa: PTH111 - Path's raises on an unknown user
    return read_text(path, _MAX_SAMPLING_SET_BYTES).strip()


def resolve_sampling_set(option: str, source: str, variable_count: int, names: Mapping[int, str]) -> Literals:
    """Return the variables that the `sampling_set` option lists, in the order of first mention.

    Args:
        option: Names or numbers, separated by commas, line breaks or spaces, or `@FILE` for a file of them.
        source: The formula's display name.
        variable_count: The highest variable that may be listed.
        names: The formula's names, by variable.

    Raises:
        InputError: The list is empty or unreadable, or an item is not a variable.
    """
    text = expand_sampling_set(option)
    numbers_by_name = index_variable_names(names, map(int, _DEFAULT_NAME.findall(text)))
    tokens: list[int | str] = []
    for item in map(str.strip, _LIST_ITEM.findall(text)):
        tokens += [item] if item in numbers_by_name else split_literals(item)
    if tokens[-1:] == [0]:
        # The terminator of a DIMACS line.
        tokens.pop()
    if not tokens:
        raise InputError("--sampling-set lists no variable")
    variables = [resolve_literal(token, numbers_by_name, source) for token in tokens]
    for token, variable in zip(tokens, variables, strict=True):
        if not 1 <= variable <= variable_count:
            raise InputError(f"--sampling-set lists {token}, and the variables of {source} are 1 to {variable_count}")
    return np.array(list(dict.fromkeys(variables)), np.int32)


def _suggest_name(name: str, numbers_by_name: Mapping[str, int]) -> str:
    for candidate in numbers_by_name:
        if candidate.startswith(f"{name} "):
            return f" Quote a name that contains spaces: '\"{candidate}\"'."
    return suggest_close_match(name, list(numbers_by_name))
