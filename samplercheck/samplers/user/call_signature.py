"""Tells a sampler of `(problem, count, seed)` from one of `(count, seed)`, which holds its own model."""

import ast
import inspect
from collections.abc import Sequence
from typing import Any

_POSITIONAL_KINDS = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
_PROBLEM_NAMES = ("cnf", "formula", "problem", "model", "clauses", "bqm", "constraints")


def has_own_model(sampler: Any) -> bool:
    """Return whether `sampler`, or an instance if it is a class, is called as `(count, seed)`."""
    is_class = isinstance(sampler, type)
    try:
        parameters = list(inspect.signature(sampler.__call__ if is_class else sampler).parameters.values())
    except (TypeError, ValueError):
        return False
    positional = [parameter for parameter in parameters if parameter.kind in _POSITIONAL_KINDS]
    names = [parameter.name for parameter in positional]
    return _is_count_and_seed(names[1:] if is_class else names)


def declares_own_model(source: bytes, name: str) -> bool:
    """As `has_own_model` for the function or class `name` of a module, from its `source` and without running it."""
    try:
        definitions = {getattr(node, "name", None): node for node in ast.parse(source).body}
    except (SyntaxError, ValueError):
        return False
    definition, skipped_count = definitions.get(name), 0
    if isinstance(definition, ast.ClassDef):
        definition, skipped_count = {getattr(node, "name", None): node for node in definition.body}.get("__call__"), 1
    if not isinstance(definition, ast.FunctionDef):
        return False
    names = [argument.arg for argument in (*definition.args.posonlyargs, *definition.args.args)]
    return _is_count_and_seed(names[skipped_count:])


def _is_count_and_seed(names: Sequence[str]) -> bool:
    """`(count, seed, option=1)` accepts three arguments too, so the parameters' names decide."""
    if len(names) < 2 or names[0].lower() in _PROBLEM_NAMES:
        return False
    return "seed" in names[1].lower() or (len(names) == 2 and names[1] != "count")
