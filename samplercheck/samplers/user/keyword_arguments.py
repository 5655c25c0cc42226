"""Converts the options of a `py:` spec to keyword arguments."""

import ast
import inspect
import math
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from samplercheck.core.boolean_parser import parse_boolean
from samplercheck.core.errors import InputError, suggest_close_match

Parameters = Mapping[str, inspect.Parameter]

_CONSTANTS = {"true": True, "false": False, "none": None, "null": None, "inf": math.inf}
_KEYWORD_KINDS = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)


class _NameReplacer(ast.NodeTransformer):
    def visit_Name(self, node: ast.Name) -> ast.Constant:
        return ast.Constant(_CONSTANTS.get(node.id.lower(), node.id))


def parse_literal(text: str) -> object:
    """Parse a Python literal in which `true`, `false`, `null` and `inf` are constants. Other text stays a string."""
    if re.fullmatch(r"[-+]?[0-9]{1,100}", text):
        return int(text)
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text, mode="eval")
        if isinstance(tree.body, ast.Tuple) and not text.startswith("("):
            return ast.literal_eval(tree)
        # A comment would silently truncate the value.
        if tree.body.end_col_offset != len(text.encode()):
            return text
        return ast.literal_eval(_NameReplacer().visit(tree))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return text


def get_keyword_parameters(function: Callable[..., Any]) -> Parameters:
    """Return the named parameters of `function`; none if it has no signature, as in some compiled extensions."""
    try:
        parameters = inspect.signature(function).parameters
    except (TypeError, ValueError):
        return {}
    return {name: parameter for name, parameter in parameters.items() if parameter.kind in _KEYWORD_KINDS}


def convert_options(options: Mapping[str, str], parameters: Parameters) -> dict[str, object]:
    """Convert each option to the type that its parameter declares. Raises InputError for an ambiguous value."""
    return {key: _convert_option(key, text, parameters.get(key)) for key, text in options.items()}


def check_call_signature(
    function: Callable[..., Any], name: str, argument_names: Sequence[str], options: Mapping[str, str]
) -> None:
    """Raise InputError unless `function` accepts `argument_names` by position and `options` as keywords."""
    try:
        signature = inspect.signature(function, follow_wrapped=False)
    except (TypeError, ValueError):
        return
    parameters = list(signature.parameters.values())
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
        option_names = [
            parameter.name for parameter in parameters[len(argument_names) :] if parameter.kind in _KEYWORD_KINDS
        ]
        for key in options:
            if key not in signature.parameters:
                hint = suggest_close_match(key, option_names)
                raise InputError(f"{name} has no option {key!r}.{hint} It takes: {', '.join(option_names) or 'none'}.")
    try:
        signature.bind(*argument_names, **options)
    except TypeError as error:
        raise InputError(f"cannot call {name} as {name}({', '.join(argument_names)}, **options): {error}") from None


def _get_declared_type(parameter: inspect.Parameter | None) -> type | None:
    """Return `bool` or `str` if the annotation declares that type, and `bool` for a Boolean default."""
    if parameter is None:
        return None
    for candidate in (bool, str):
        if parameter.annotation in (candidate, candidate | None, candidate.__name__, f"{candidate.__name__} | None"):
            return candidate
    if parameter.annotation is parameter.empty and isinstance(parameter.default, bool):
        return bool
    return None


def _convert_option(key: str, text: str, parameter: inspect.Parameter | None) -> object:
    value = parse_literal(text)
    boolean_value = parse_boolean(text)
    declared_type = _get_declared_type(parameter)
    is_quoted = isinstance(value, str) and text.endswith(("'", '"'))
    if is_quoted:
        return value
    if declared_type is str:
        return value if value is None else text
    if declared_type is bool:
        if boolean_value is not None:
            return boolean_value
        if value not in (True, False, None):
            raise InputError(f"the option {key} must be true or false, not {text!r}")
        return value if value is None else bool(value)
    if parameter and isinstance(parameter.default, str):
        # A default such as "auto" often has numeric alternatives, so only `none` and the like stay text.
        return text if text in ("none", "null") else value
    if isinstance(value, str) and boolean_value is not None:
        raise InputError(f"the option {key}={text} is ambiguous: write true or false, or {key}='{text}' for a string")
    return value
