"""Gauss-Jordan elimination on the XORs, so that each defines a variable of its own.

Otherwise a flip preserves k dense XORs with probability 2^-k. Afterwards the flip carries their pivots along.
"""

from dataclasses import replace

import numpy as np

from samplercheck.cnf.formula import CnfFormula

_MAX_XORS = 2000
_MAX_GROWTH = 4


def reduce_xors(formula: CnfFormula) -> CnfFormula:
    """An equivalent formula, whose XORs are in reduced echelon form unless they are too many or would grow too much."""
    if not 1 < len(formula.xors) <= _MAX_XORS:
        return formula
    # The highest bit becomes the pivot: a hidden variable if there is one, else the last to be chosen as an input.
    used = np.unique([abs(literal) for xor in formula.xors for literal in xor])
    variables = used[np.argsort(~np.isin(used, formula.sampling_set), kind="stable")].tolist()
    bit_indices = {variable: index for index, variable in enumerate(variables, 1)}
    # Bit 0 of an equation is the parity. The key is the pivot's bit.
    equations: dict[int, int] = {}
    for members, parity in formula.list_parity_constraints():
        equation = sum(1 << bit_indices[variable] for variable in members) | parity
        for pivot, other in equations.items():
            if equation & pivot:
                equation ^= other
        if equation == 1:
            return formula
        if equation:
            new_pivot = 1 << (equation.bit_length() - 1)
            equations = {pivot: other ^ equation if other & new_pivot else other for pivot, other in equations.items()}
            equations[new_pivot] = equation
    if sum(equation.bit_count() for equation in equations.values()) > _MAX_GROWTH * sum(map(len, formula.xors)):
        return formula
    return replace(formula, xors=tuple(_decode_equation(equation, variables) for equation in equations.values()))


def _decode_equation(equation: int, variables: list[int]) -> tuple[int, ...]:
    bits = np.unpackbits(
        np.frombuffer(equation.to_bytes(len(variables) // 8 + 1, "little"), np.uint8), bitorder="little"
    )
    first, *others = (variables[index] for index in np.flatnonzero(bits[1:]))
    return (first if bits[0] else -first, *others)
