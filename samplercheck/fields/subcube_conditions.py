"""Expresses subcubes of a `FieldLayout` as conditions on the fields."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from samplercheck.cnf.sat_solvers import create_pysat_solver
from samplercheck.core.field_layout import Field
from samplercheck.fields.conditions import Condition, build_column_condition
from samplercheck.fields.encoded_constraints import EncodedConstraints

_CONFLICT_LIMIT = 2000


def convert_subcube(encoded: EncodedConstraints, subcube: Sequence[int]) -> list[Condition | str]:
    """Return conditions and SMT-LIB terms whose conjunction is `subcube`, among the rows without a range error."""
    layout, values = encoded.layout, {abs(literal) - 1: literal > 0 for literal in subcube}
    conditions: list[Condition | str] = []
    for field in layout.fields:
        start, prefix_length, prefix = layout.get_columns(field).start, 0, 0
        while prefix_length < field.width and start + prefix_length in values:
            prefix, prefix_length = 2 * prefix + values[start + prefix_length], prefix_length + 1
        if prefix_length:
            size = 1 << field.width - prefix_length
            conditions.append(Condition(field, field.minimum + prefix * size, field.minimum + (prefix + 1) * size - 1))
        for index in range(prefix_length, field.width):
            if start + index in values:
                condition = build_column_condition(field, index)
                conditions.append(condition if values[start + index] else condition.negate())
    for column, term in enumerate(encoded.terms, layout.term_columns.start):
        if column in values:
            conditions.append(term.expansion if values[column] else f"(not {term.expansion})")
    return conditions


class SubcubeDescriber:
    """Words conditions as simply as the solutions allow: `level = 16` for `level mod 32 >= 16` if `level <= 16`."""

    def __init__(self, encoded: EncodedConstraints) -> None:
        self._encoded = encoded
        self._bounds: dict[Field, tuple[int, int]] = {}

    def describe_subcube(self, subcube: Sequence[int]) -> list[str]:
        labels: dict[str, str] = {}
        for term in self._encoded.terms:
            labels |= {term.expansion: term.label, f"(not {term.expansion})": f"(not {term.label})"}
        texts = [
            labels[condition] if isinstance(condition, str) else str(self._simplify_condition(condition))
            for condition in convert_subcube(self._encoded, subcube)
        ]
        if any(literal > self._encoded.layout.range_error_columns.start for literal in subcube):
            texts.append("a value out of range")
        return texts or ["all values in range"]

    def find_bounds(self, field: Field) -> tuple[int, int]:
        """Return bounds on `field` in all solutions. They are tight unless the solver reaches its conflict limit."""
        if field not in self._bounds:
            self._bounds[field] = self._find_extreme_value(field, -1), self._find_extreme_value(field, 1)
        return self._bounds[field]

    @cached_property
    def _solver(self) -> Any:
        return create_pysat_solver(self._encoded.formula)

    def _find_extreme_value(self, field: Field, direction: int) -> int:
        columns, assumptions, offset = self._encoded.layout.get_columns(field), [], 0
        for variable in range(columns.start + 1, columns.stop + 1):
            assumptions.append(direction * variable)
            self._solver.conf_budget(_CONFLICT_LIMIT)
            if self._solver.solve_limited(assumptions) is False:
                assumptions[-1] *= -1
            offset = 2 * offset + (assumptions[-1] > 0)
        return field.minimum + offset

    def _simplify_condition(self, condition: Condition) -> Condition:
        field, modulus = condition.field, condition.modulus
        if field.width == 1:
            return condition
        lowest, highest = self.find_bounds(field)
        if modulus and lowest // modulus != highest // modulus:
            return condition
        base = lowest // modulus * modulus if modulus else 0
        lower = max(lowest, base + (condition.lower or 0))
        upper = highest if condition.upper is None else min(highest, base + condition.upper)
        if lower > upper or (lower, upper) == (lowest, highest):
            # Only an invalid row is on one side of this condition, and its value may be outside the bounds.
            return condition
        if lower == upper:
            return Condition(field, lower, upper)
        return Condition(field, None if lower == lowest else lower, None if upper == highest else upper)
