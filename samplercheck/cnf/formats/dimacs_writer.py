"""Writes canonical DIMACS: one header with exact counts, one sampling set line, one clause per line."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from samplercheck.cnf.formula import CnfFormula
from samplercheck.core.subcube import Subcube

WeightWriter = Callable[[int, float, float], str]
"""Maps `(variable, false_weight, true_weight)` to weight lines."""


def format_literal_weights(variable: int, false_weight: float, true_weight: float) -> str:
    return f"w {variable} {true_weight!r}\nw -{variable} {false_weight!r}\n"


def append_true_variable(formula: CnfFormula, *, sampled: bool) -> CnfFormula:
    """Return `formula` with a new variable that a unit clause sets to true, which some programs require.

    The distribution is unchanged. If `sampled` is true, the variable is appended to the sampling set.
    """
    new_variable = formula.variable_count + 1
    formula = replace(
        formula, variable_count=new_variable, clauses=np.append(formula.clauses, np.array([new_variable, 0], np.int32))
    )
    if not sampled:
        return formula
    weights = None if formula.weights is None else np.vstack([formula.weights, [0.5, 0.5]])
    return replace(formula, sampling_set=np.append(formula.sampling_set, np.int32(new_variable)), weights=weights)


class DimacsWriter:
    """Renders `formula` once, so that rendering it under a subcube only appends unit clauses.

    Args:
        formula: The formula to render.
        sampling_line: The keyword of the sampling set line, or None to omit the line.
        weight_lines: Formats each variable whose two weights differ.
    """

    def __init__(
        self,
        formula: CnfFormula,
        *,
        sampling_line: str | None = "c ind",
        weight_lines: WeightWriter = format_literal_weights,
    ) -> None:
        self.formula = formula
        self._clause_count = int(np.count_nonzero(formula.clauses == 0)) + len(formula.xors)
        variables = formula.sampling_set.tolist()
        parts = [_format_line(f"{sampling_line} ", variables)] if sampling_line else []
        if formula.weights is not None:
            variable_weights = zip(variables, formula.weights.tolist(), strict=True)
            parts += [
                weight_lines(variable, false_weight, true_weight)
                for variable, (false_weight, true_weight) in variable_weights
                if false_weight != true_weight
            ]
        parts.append((" ".join(map(str, formula.clauses.tolist())) + " ").replace(" 0 ", " 0\n").rstrip(" "))
        parts += [_format_line("x", xor) for xor in formula.xors]
        self._body = "".join(parts).encode()

    def render_bytes(self, subcube: Subcube = ()) -> bytes:
        header = f"p cnf {self.formula.variable_count} {self._clause_count + len(subcube)}\n"
        unit_clauses = "".join(f"{literal} 0\n" for literal in self.formula.get_unit_literals(subcube))
        return header.encode() + self._body + unit_clauses.encode()


def _format_line(prefix: str, numbers: Iterable[int]) -> str:
    return prefix + " ".join(map(str, [*numbers, 0])) + "\n"
