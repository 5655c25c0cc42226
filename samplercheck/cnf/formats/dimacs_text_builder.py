"""Renders Python objects as DIMACS text in memory, so that one parser validates files and objects."""

import hashlib
from collections.abc import Iterable, Mapping
from numbers import Integral, Number
from typing import Any

import numpy as np

from samplercheck.cnf.formats.dimacs_reader import DimacsParser, VariableSelector
from samplercheck.cnf.formats.dimacs_weights import DimacsLineError
from samplercheck.cnf.formula import CnfFormula
from samplercheck.core.errors import InputError
from samplercheck.core.integer_parser import IntegerParseError

_MAX_LITERAL = 2**31 - 1


class DimacsTextBuilder:
    """Accumulates DIMACS lines, each with the location in the arguments that an error in it cites."""

    def __init__(self) -> None:
        self._lines = ["p cnf 0 0"]
        self._locations = ["variables"]
        self._max_variable = 0

    def add_line(self, line: str, location: str) -> None:
        self._lines.append(line)
        self._locations.append(location)

    def add_literal_line(self, prefix: str, literals: Any, location: str) -> None:
        numbers = [self._register_literal(literal, location) for literal in convert_to_list(literals, location)]
        self.add_line(prefix + " ".join(map(str, [*numbers, 0])), location)

    def add_constraints(self, prefix: str, constraints: Any, argument: str) -> None:
        for index, literals in enumerate(convert_to_list(constraints, argument)):
            self.add_literal_line(prefix, literals, f"{argument}[{index}]")

    def add_weights(self, weights: Any) -> None:
        if not isinstance(weights, Mapping):
            raise InputError(f"weights must map literals to numbers, got {type(weights).__name__}")
        for literal, weight in weights.items():
            number = self._register_literal(literal, "weights")
            if not isinstance(weight, Number):
                raise InputError(f"weights[{number}] must be a number, got {weight!r:.40}")
            self.add_line(f"c p weight {number} {weight!s} 0", f"weights[{number}]")

    def add_names(self, names: Any) -> dict[int, str]:
        """Add a name line for each of `names`, and return them by variable."""
        pairs = names.items() if isinstance(names, Mapping) else enumerate(convert_to_list(names, "names"), 1)
        names_by_variable = {}
        for key, name in pairs:
            variable = self._register_literal(key, "names")
            if variable < 0 or not (isinstance(name, str) and name.strip() and name.isprintable()):
                raise InputError(f"names must map variables to printable strings, got {variable}: {name!r:.40}")
            self.add_line(f"c {variable} {name}", "names")
            names_by_variable[variable] = name
        return names_by_variable

    def set_variable_count(self, variable_count: Any) -> None:
        """Set the header, after the last line is added. None selects the highest variable in the lines."""
        if variable_count is None:
            variable_count = self._max_variable
        if not _is_integer(variable_count) or variable_count < 0:
            raise InputError(f"variables must be the number of variables, got {variable_count!r:.40}")
        if variable_count < self._max_variable:
            raise InputError(f"variable {self._max_variable} is above the {variable_count} that the formula declares")
        self._lines[0] = f"p cnf {variable_count} 0"

    def parse_formula(self, select_variables: VariableSelector | None) -> CnfFormula:
        try:
            return DimacsParser().parse_text("\n".join(self._lines), select_variables)
        except DimacsLineError as error:
            raise InputError(f"{self._locations[error.line_number - 1]}: {error.reason}") from None
        except IntegerParseError as error:
            raise InputError(f"the formula in DIMACS form, {error}") from None

    def compute_digest(self) -> str:
        return hashlib.sha256("\n".join(self._lines).encode(errors="replace")).hexdigest()

    def _register_literal(self, literal: Any, location: str) -> int:
        if not _is_integer(literal) or not 0 < abs(int(literal)) <= _MAX_LITERAL:
            raise InputError(f"{location}: expected a nonzero 32-bit integer, found {literal!r:.40}")
        self._max_variable = max(self._max_variable, abs(int(literal)))
        return int(literal)


def _is_integer(value: object) -> bool:
    return type(value) is int or (isinstance(value, Integral) and not isinstance(value, bool))


def convert_to_list(values: Any, location: str) -> list[Any]:
    values = values.tolist() if isinstance(values, np.ndarray) else values
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        raise InputError(f"{location} must be a list, got {type(values).__name__}")
    return list(values)
