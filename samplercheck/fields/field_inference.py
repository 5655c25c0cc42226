"""Infers how each field is stored and displayed: the width of an integer, and the sign of a bit-vector."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from typing import Any

import z3

from samplercheck.core.errors import InputError
from samplercheck.core.field_layout import Field
from samplercheck.fields.z3_terms import Term, is_satisfiable, iterate_subterms, split_conjunction

MAX_INTEGER_WIDTH = 128
DIVISION_KINDS = (z3.Z3_OP_IDIV, z3.Z3_OP_MOD, z3.Z3_OP_REM)
_SIGNED_OPERATORS = {"bvslt", "bvsle", "bvsgt", "bvsge", "bvsdiv", "bvsrem", "bvsmod", "sign_extend"}
_UNSIGNED_OPERATORS = {"bvult", "bvule", "bvugt", "bvuge", "bvudiv", "bvurem"}
_ARITHMETIC_OPERATORS = {"bvadd", "bvsub", "bvneg", "bvmul"}


def infer_fields(
    constants: Mapping[str, Term], assertions: Sequence[Term], weight_terms: Sequence[Term], timeout: float
) -> list[Field]:
    """Return a field for each of `constants`, which holds its value in every solution of `assertions`.

    Raises:
        InputError: An integer is unbounded, or Z3 does not decide that within `timeout` seconds.
    """
    signed_ids, unsigned_ids = _find_sign_evidence([*assertions, *weight_terms])
    solvers = _create_bound_solvers(constants, assertions, timeout)
    fields = []
    for name, constant in constants.items():
        if z3.is_bool(constant):
            fields.append(Field(name, "Bool", 1))
        elif z3.is_bv(constant):
            is_signed, is_unsigned = constant.get_id() in signed_ids, constant.get_id() in unsigned_ids
            fields.append(
                Field(name, "BitVec", constant.size(), is_signed, has_fixed_sign=is_unsigned and not is_signed)
            )
        else:
            fields.append(_infer_integer_field(name, constant, solvers))
    return fields


def create_solver(context: Any, assertions: Sequence[Term], timeout: float) -> Any:
    solver = z3.Solver(ctx=context)
    solver.set(timeout=max(1, int(min(timeout, 10**6) * 1000)))
    solver.add(*assertions)
    return solver


def _find_sign_evidence(terms: Sequence[Term]) -> tuple[set[int], set[int]]:
    """Return the ids of the operands of signed operators, also inside sums and products, and of unsigned ones.

    An unsigned comparison of a sum is no evidence, because that is also how a signed range is tested.
    """
    signed_ids: set[int] = set()
    unsigned_ids: set[int] = set()
    for term in iterate_subterms(terms):
        operator = term.decl().name()
        if operator in _UNSIGNED_OPERATORS:
            unsigned_ids.update(operand.get_id() for operand in term.children())
        stack = term.children() if operator in _SIGNED_OPERATORS else []
        while stack:
            operand = stack.pop()
            if operand.get_id() not in signed_ids and operand.decl().name() in _ARITHMETIC_OPERATORS:
                stack += operand.children()
            signed_ids.add(operand.get_id())
    return signed_ids, unsigned_ids


def _create_bound_solvers(constants: Mapping[str, Term], assertions: Sequence[Term], timeout: float) -> list[Any]:
    """Return a solver of the linear constraints, which is fast and usually suffices, and one of all constraints."""
    integers = [constant for constant in constants.values() if z3.is_int(constant)]
    if not integers:
        return []
    conjuncts = [term for assertion in assertions for term in split_conjunction(assertion)]
    linear_conjuncts = [term for term in conjuncts if all(map(_is_linear, iterate_subterms([term])))]
    subsets = [linear_conjuncts] if len(linear_conjuncts) == len(conjuncts) else [linear_conjuncts, conjuncts]
    return [create_solver(integers[0].ctx, subset, timeout) for subset in subsets]


def _is_linear(term: Term) -> bool:
    kind = term.decl().kind()
    if kind == z3.Z3_OP_MUL:
        return sum(not z3.is_int_value(z3.simplify(factor)) for factor in term.children()) <= 1
    return kind not in (*DIVISION_KINDS, z3.Z3_OP_POWER) and not z3.is_bv(term)


def _infer_integer_field(name: str, constant: Term, solvers: Sequence[Any]) -> Field:
    subject = f"the bounds of the integer {name}, which two plain comparisons would give,"

    def holds_all_values(solver: Any, field: Field) -> bool:
        return not is_satisfiable(solver, z3.Or(constant < field.minimum, constant > field.maximum), subject)

    widest = Field(name, "Int", MAX_INTEGER_WIDTH, is_signed=True)
    solver = next((solver for solver in solvers if holds_all_values(solver, widest)), None)
    if solver is None:
        raise InputError(
            f"the integer {name} is unbounded, or exceeds the limit of 2^{MAX_INTEGER_WIDTH - 1} in magnitude. "
            f"Bound it, as (assert (<= 0 {name} 255)) does"
        )
    is_signed = is_satisfiable(solver, constant < 0, subject)
    candidates = [Field(name, "Int", width, is_signed) for width in range(1, MAX_INTEGER_WIDTH + 1)]
    return candidates[bisect_left(candidates, True, key=lambda field: holds_all_values(solver, field))]
