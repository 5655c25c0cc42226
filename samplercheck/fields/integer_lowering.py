"""Rewrites integer arithmetic as bit-vector arithmetic that cannot overflow.

Z3's own tactics for this guess widths and so lose solutions. Here each integer term has an interval that contains its
value for every value of the fields, and a signed bit-vector that is wide enough for the interval.
"""

import itertools
import operator
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from functools import reduce
from typing import Any, NamedTuple

import z3

from samplercheck.core.errors import InputError
from samplercheck.fields.field_inference import DIVISION_KINDS, create_solver
from samplercheck.fields.z3_terms import Term, format_term, is_satisfiable, replace_arguments, transform_terms

_MAX_TERM_WIDTH = 4096
_COMPARISONS: dict[int, Callable[[Any, Any], Any]] = {
    z3.Z3_OP_LE: operator.le,
    z3.Z3_OP_LT: operator.lt,
    z3.Z3_OP_GE: operator.ge,
    z3.Z3_OP_GT: operator.gt,
    z3.Z3_OP_EQ: operator.eq,
}
_ARITHMETIC = {z3.Z3_OP_ADD: operator.add, z3.Z3_OP_SUB: operator.sub, z3.Z3_OP_MUL: operator.mul}
_CARDINALITIES = {z3.Z3_OP_PB_AT_MOST: operator.le, z3.Z3_OP_PB_AT_LEAST: operator.ge}
_WEIGHTED_SUMS = {z3.Z3_OP_PB_LE: operator.le, z3.Z3_OP_PB_GE: operator.ge, z3.Z3_OP_PB_EQ: operator.eq}


class BoundedInteger(NamedTuple):
    """`term` is a signed bit-vector whose value is from `lower` to `upper`."""

    term: Term
    lower: int
    upper: int

    @classmethod
    def from_bit_vector(cls, term: Term, *, is_signed: bool) -> "BoundedInteger":
        width = term.size()
        if is_signed:
            return cls(term, -(1 << width - 1), (1 << width - 1) - 1)
        return cls(z3.ZeroExt(1, term), 0, (1 << width) - 1)

    @classmethod
    def from_value(cls, value: int, context: Any) -> "BoundedInteger":
        return cls(z3.BitVecVal(value, _compute_width(value, value), context), value, value)

    def resize(self, width: int) -> Term:
        """Return the value modulo 2^width."""
        extra_width = width - self.term.size()
        return z3.SignExt(extra_width, self.term) if extra_width >= 0 else z3.Extract(width - 1, 0, self.term)


def lower_terms(roots: Sequence[Term], replacements: Mapping[int, Term | BoundedInteger]) -> list[Term]:
    """Return equivalent terms without integers. `replacements` has the value of each constant, by its id.

    A division by zero gives 0; see `require_defined_division`. Raises InputError for an unsupported operator.
    """

    def lower_term(term: Term, arguments: list[Any]) -> Term | BoundedInteger:
        if term.get_id() in replacements:
            return replacements[term.get_id()]
        kind = term.decl().kind()
        if kind in _CARDINALITIES or kind in _WEIGHTED_SUMS:
            return _lower_pseudo_boolean(term, arguments)
        if z3.is_int(term) or any(isinstance(argument, BoundedInteger) for argument in arguments):
            return _lower_integer_operator(term, arguments)
        return replace_arguments(term, arguments)

    return transform_terms(roots, lower_term)


def require_defined_division(assertions: Sequence[Term], weight_terms: Sequence[Term], timeout: float) -> None:
    """Raise InputError if the solutions or their weights depend on an integer division by zero.

    SMT-LIB leaves its result unspecified, so two copies of the constraints, with independent results, must agree.
    """
    divisions: list[Term] = []

    def free_division(term: Term, arguments: list[Term]) -> Term:
        result = replace_arguments(term, arguments)
        if term.decl().kind() not in DIVISION_KINDS or z3.is_false(z3.simplify(arguments[1] == 0)):
            return result
        divisions.append(term)
        return z3.If(arguments[1] == 0, z3.FreshInt(ctx=term.ctx), result)

    roots = [*assertions, *weight_terms]
    first_copy = transform_terms(roots, free_division)
    if not divisions:
        return
    second_copy = transform_terms(roots, free_division)
    solver = create_solver(roots[0].ctx, first_copy[: len(assertions)], timeout)
    solver.add(z3.Or([first != second for first, second in zip(first_copy, second_copy, strict=True)]))
    for division in divisions[: len(divisions) // 2]:
        text = format_term(division)
        if is_satisfiable(solver, division.arg(1) == 0, f"whether {text} divides by zero"):
            raise InputError(
                f"{text} can divide by zero, for which SMT-LIB specifies no result. Assert that the divisor is not 0"
            )


def _compute_width(lower: int, upper: int) -> int:
    width = max(max(upper, 0).bit_length(), max(~lower, 0).bit_length()) + 1
    if width > _MAX_TERM_WIDTH:
        raise InputError(f"an integer term can exceed the limit of 2^{_MAX_TERM_WIDTH - 1} in magnitude")
    return width


def _align_widths(operands: Sequence[BoundedInteger], extra_width: int = 0) -> list[Term]:
    width = max(operand.term.size() for operand in operands) + extra_width
    return [operand.resize(width) for operand in operands]


def _apply_arithmetic(
    function: Callable[[Any, Any], Any], left: BoundedInteger, right: BoundedInteger
) -> BoundedInteger:
    """Addition, subtraction and multiplication commute with reduction, so only the result must fit in the width."""
    corners = [function(*pair) for pair in itertools.product((left.lower, left.upper), (right.lower, right.upper))]
    width = _compute_width(min(corners), max(corners))
    return BoundedInteger(function(left.resize(width), right.resize(width)), min(corners), max(corners))


def _negate_integer(operand: BoundedInteger) -> BoundedInteger:
    return _apply_arithmetic(operator.sub, BoundedInteger.from_value(0, operand.term.ctx), operand)


def _select_integer(condition: Term, left: BoundedInteger, right: BoundedInteger) -> BoundedInteger:
    term = z3.If(condition, *_align_widths([left, right]))
    return BoundedInteger(term, min(left.lower, right.lower), max(left.upper, right.upper))


def _divide_integers(dividend: BoundedInteger, divisor: BoundedInteger) -> tuple[BoundedInteger, BoundedInteger]:
    """Return the Euclidean quotient and remainder, which is never negative."""
    left, right = _align_widths([dividend, divisor], extra_width=2)
    if divisor.lower == divisor.upper > 0 and divisor.upper.bit_count() == 1:
        quotient, remainder = left >> divisor.upper.bit_length() - 1, left & divisor.upper - 1
    else:
        # Z3's % on bit-vectors takes the sign of the divisor, and its / is signed.
        remainder = z3.If(right == 0, 0, left % z3.If(right < 0, -right, right))
        quotient = z3.If(right == 0, 0, (left - remainder) / right)
    max_quotient, max_remainder = (max(-operand.lower, operand.upper) for operand in (dividend, divisor))
    return BoundedInteger(quotient, -max_quotient, max_quotient), BoundedInteger(remainder, 0, max_remainder)


def _lower_pseudo_boolean(term: Term, arguments: Sequence[Term]) -> Term:
    kind = term.decl().kind()
    bound, *coefficients = (BoundedInteger.from_value(int(value), term.ctx) for value in term.decl().params())
    zero, one = (BoundedInteger.from_value(value, term.ctx) for value in (0, 1))
    total = zero
    for argument, coefficient in zip(arguments, coefficients or [one] * len(arguments), strict=True):
        total = _apply_arithmetic(operator.add, total, _select_integer(argument, coefficient, zero))
    return (_CARDINALITIES | _WEIGHTED_SUMS)[kind](*_align_widths([total, bound]))


def _lower_integer_operator(term: Term, arguments: list[Any]) -> Term | BoundedInteger:
    kind, name = term.decl().kind(), term.decl().name()
    if z3.is_int_value(term):
        # `as_long` raises ValueError for more than 4,300 digits, before the width is checked.
        return BoundedInteger.from_value(int(Decimal(term.as_string())), term.ctx)
    if kind in _COMPARISONS:
        return z3.And([_COMPARISONS[kind](*pair) for pair in itertools.pairwise(_align_widths(arguments))])
    if kind == z3.Z3_OP_DISTINCT:
        return z3.Distinct(_align_widths(arguments))
    if kind in _ARITHMETIC:
        return reduce(lambda left, right: _apply_arithmetic(_ARITHMETIC[kind], left, right), arguments)
    if kind == z3.Z3_OP_UMINUS:
        return _negate_integer(arguments[0])
    if kind == z3.Z3_OP_ITE:
        return _select_integer(*arguments)
    if name == "abs":
        return _select_integer(arguments[0].term < 0, _negate_integer(arguments[0]), arguments[0])
    if kind in DIVISION_KINDS:
        quotient, remainder = _divide_integers(*arguments)
        if kind == z3.Z3_OP_REM:
            return _select_integer(arguments[1].term < 0, _negate_integer(remainder), remainder)
        return quotient if kind == z3.Z3_OP_IDIV else remainder
    if kind == z3.Z3_OP_BV2INT or name == "sbv_to_int":
        return BoundedInteger.from_bit_vector(arguments[0], is_signed=name == "sbv_to_int")
    if kind == z3.Z3_OP_INT2BV:
        return arguments[0].resize(term.size())
    raise InputError(f"the operator {name} is not supported: {format_term(term)}")
