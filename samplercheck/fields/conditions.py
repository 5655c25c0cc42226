"""Conditions on fields, such as `level = 16` or `a < b`: their text, their rows, their subcubes and their terms."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from samplercheck.core.field_layout import Field, FieldLayout
from samplercheck.core.subcube import Rows, Subcube

PLAIN_NAME = re.compile(r"(?!(?:and|not|mod|true|false)\b)[^\W\d][\w.$\[\]]*")
_RELATIONS = {(0, 0): "=", (None, -1): "<", (None, 0): "<=", (1, None): ">", (0, None): ">="}


@dataclass(frozen=True)
class Condition:
    """`lower <= quantity <= upper`, where the quantity is `field`, `field - subtrahend` or `field mod modulus`.

    A bound of None is absent. The arithmetic is that of integers, and a remainder is never negative.
    """

    field: Field
    lower: int | None
    upper: int | None
    subtrahend: Field | None = None
    modulus: int | None = None
    is_negated: bool = False

    def negate(self) -> "Condition":
        """Return the complement, without a negation where it is one range."""
        if self.is_negated:
            return replace(self, is_negated=False)
        if self.lower is None and self.upper is not None:
            return replace(self, lower=self.upper + 1, upper=None)
        if self.upper is None and self.lower is not None:
            return replace(self, lower=None, upper=self.lower - 1)
        is_binary = self.modulus == 2 or (self.field.sort == "Bool" and not self.subtrahend)
        if is_binary and self.lower == self.upper and self.lower in (0, 1):
            return replace(self, lower=1 - self.lower, upper=1 - self.lower)
        return replace(self, is_negated=True)

    def __str__(self) -> str:
        quantity, lower, upper = _quote_name(self.field.name), self.lower, self.upper
        equality = "!=" if self.is_negated else "="
        if self.subtrahend:
            if relation := _RELATIONS.get((lower, upper)):
                return f"{quantity} {equality if relation == '=' else relation} {_quote_name(self.subtrahend.name)}"
            quantity += f" - {_quote_name(self.subtrahend.name)}"
        if self.modulus:
            quantity += f" mod {self.modulus}"
        if lower is not None and lower == upper:
            return (
                f"{quantity} {equality} {lower if self.subtrahend or self.modulus else self.field.format_value(lower)}"
            )
        if lower is None or upper is None:
            return f"{quantity} <= {upper}" if lower is None else f"{quantity} >= {lower}"
        return f"{'not ' if self.is_negated else ''}{lower} <= {quantity} <= {upper}"

    def match_values(self, values: "FieldValues") -> Rows:
        quantity = values[self.field]
        if self.subtrahend:
            quantity = quantity - values[self.subtrahend]
        if self.modulus:
            quantity = (quantity if self.modulus < 2**63 else quantity.astype(object)) % self.modulus
        is_match = np.ones(len(quantity), np.bool_)
        if self.lower is not None:
            is_match &= quantity >= self.lower
        if self.upper is not None:
            is_match &= quantity <= self.upper
        return ~is_match if self.is_negated else is_match

    def list_subcubes(self, layout: FieldLayout) -> list[Subcube] | None:
        """Return disjoint subcubes whose union is the condition, or None if their number can be exponential."""
        width, offset = self.field.width, self.field.minimum
        if self.subtrahend:
            return None
        if self.modulus:
            if self.modulus.bit_count() > 1 or offset % self.modulus or self.modulus > 1 << width:
                return None
            width, offset = self.modulus.bit_length() - 1, 0
        size = 1 << width
        start = 0 if self.lower is None else min(max(self.lower - offset, 0), size)
        stop = size if self.upper is None else min(max(self.upper - offset + 1, start), size)
        first_column = layout.get_columns(self.field).stop - width + 1
        return [
            tuple(first_column + index if digit == "1" else -first_column - index for index, digit in enumerate(prefix))
            for interval in ([(0, start), (stop, size)] if self.is_negated else [(start, stop)])
            for prefix in _iterate_prefixes(*interval, width)
        ]

    def render_term(self) -> str:
        """Return the condition in SMT-LIB, in the theory of its fields."""
        field = self.field
        if field.sort == "Int" and (self.subtrahend or field).sort == "Int":
            term = self._render_integer_term()
        elif field.sort == "Bool" and not self.subtrahend and not self.modulus and self.lower == self.upper in (0, 1):
            term = f"|{field.name}|" if self.lower else f"(not |{field.name}|)"
        else:
            term = self._render_bit_vector_term()
        return f"(not {term})" if self.is_negated else term

    def _render_integer_term(self) -> str:
        quantity = f"(- |{self.field.name}| |{self.subtrahend.name}|)" if self.subtrahend else f"|{self.field.name}|"
        if self.modulus:
            quantity = f"(mod {quantity} {self.modulus})"
        bounds = {"<=": self.lower, ">=": self.upper}
        return _join_terms(
            [
                f"({relation} {bound if bound >= 0 else f'(- {-bound})'} {quantity})"
                for relation, bound in bounds.items()
                if bound is not None
            ]
        )

    def _render_bit_vector_term(self) -> str:
        fields = [self.field, self.subtrahend] if self.subtrahend else [self.field]
        numbers = [number for number in (self.lower, self.upper, self.modulus) if number is not None]
        # Neither a difference nor a bound overflows a signed bit-vector of this width.
        width = 2 + max([*(field.width for field in fields), *(number.bit_length() for number in numbers)])
        operands = [_render_extended_field(field, width) for field in fields]
        quantity = f"(bvsub {' '.join(operands)})" if self.subtrahend else operands[0]
        if self.modulus and self.modulus.bit_count() == 1:
            quantity = f"(bvand {quantity} (_ bv{self.modulus - 1} {width}))"
        elif self.modulus:
            quantity = f"(bvsmod {quantity} (_ bv{self.modulus} {width}))"
        bounds = {"bvsle": self.lower, "bvsge": self.upper}
        return _join_terms(
            [
                f"({relation} (_ bv{bound % (1 << width)} {width}) {quantity})"
                for relation, bound in bounds.items()
                if bound is not None
            ]
        )


Event = tuple[Condition, ...]
"""A conjunction. A row with a range error is in no event."""


class FieldValues(dict[Field, np.ndarray]):
    """The values of each field in `rows`, which are decoded on first use."""

    def __init__(self, layout: FieldLayout, rows: Rows) -> None:
        self._layout, self._rows = layout, rows
        self.is_in_range = layout.decode_range_errors(rows) < 0

    def __missing__(self, field: Field) -> np.ndarray:
        self[field] = self._layout.decode_field(self._rows, field)
        return self[field]

    def match_event(self, event: Sequence[Condition]) -> Rows:
        return np.logical_and.reduce([self.is_in_range, *(condition.match_values(self) for condition in event)])


def build_column_condition(field: Field, index: int) -> Condition:
    """Return the condition under which the column `index` of `field` is true."""
    significance = 1 << field.width - index - 1
    if field.width == 1:
        return Condition(field, field.maximum, field.maximum)
    if index == 0:
        return Condition(field, field.minimum + significance, None)
    return Condition(field, significance, 1 if significance == 1 else None, modulus=2 * significance)


def merge_conditions(conditions: Sequence[Condition]) -> Event:
    """Return the same conjunction, in which conditions that amount to one range of a quantity are joined."""
    merged: list[Condition] = []
    for condition in sorted(conditions, key=lambda item: -(item.modulus or math.inf)):
        for index, earlier in enumerate(merged):
            if intersection := _intersect_conditions(earlier, condition):
                merged[index] = intersection
                break
        else:
            merged.append(condition)
    return tuple(merged)


def _intersect_conditions(outer: Condition, inner: Condition) -> Condition | None:
    """Return the conjunction as a range of the quantity of `outer`, or None if it may not be one."""
    if outer.is_negated or inner.is_negated or (outer.field, outer.subtrahend) != (inner.field, inner.subtrahend):
        return None
    base = 0
    if inner.modulus != outer.modulus:
        if not inner.modulus or (outer.modulus or 0) % inner.modulus:
            return None
        minimum, maximum = (0, outer.modulus - 1) if outer.modulus else (outer.field.minimum, outer.field.maximum)
        base = (minimum if outer.lower is None else outer.lower) // inner.modulus * inner.modulus
        if (maximum if outer.upper is None else outer.upper) >= base + inner.modulus:
            return None
    lowers = [offset + item.lower for item, offset in ((outer, 0), (inner, base)) if item.lower is not None]
    uppers = [offset + item.upper for item, offset in ((outer, 0), (inner, base)) if item.upper is not None]
    return replace(outer, lower=max(lowers, default=None), upper=min(uppers, default=None))


def _quote_name(name: str) -> str:
    return name if PLAIN_NAME.fullmatch(name) else f"|{name}|"


def _join_terms(terms: Sequence[str]) -> str:
    return terms[0] if len(terms) == 1 else f"(and {' '.join(terms)})"


def _render_extended_field(field: Field, width: int) -> str:
    if field.sort == "Bool":
        return f"(ite |{field.name}| (_ bv1 {width}) (_ bv0 {width}))"
    if field.sort == "Int":
        return f"((_ int2bv {width}) |{field.name}|)"
    return f"((_ {'sign' if field.is_signed else 'zero'}_extend {width - field.width}) |{field.name}|)"


def _iterate_prefixes(start: int, stop: int, width: int) -> Iterator[str]:
    """Yield the fewest binary prefixes that cover the numbers of `width` digits in range(start, stop)."""
    while start < stop:
        free_width = min((start & -start or 1 << width), stop - start).bit_length() - 1
        yield f"{start:0{width}b}"[: width - free_width]
        start += 1 << free_width
