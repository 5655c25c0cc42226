"""The support of an uncompiled formula, decided by unit propagation and a SAT solver."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from samplercheck.cnf.formula import CnfFormula
from samplercheck.cnf.propagation import UnitPropagator
from samplercheck.cnf.sat_solvers import create_satisfiability_oracle
from samplercheck.core.bit_planes import unpack_bit_planes
from samplercheck.core.subcube import Rows, Subcube, match_subcube, row_to_subcube


class SolverSupport:
    def __init__(self, formula: CnfFormula) -> None:
        self._formula = formula

    def __reduce__(self) -> tuple[Any, ...]:
        return SolverSupport, (self._formula,)

    @cached_property
    def _is_satisfiable(self) -> Callable[[list[int]], bool]:
        return create_satisfiability_oracle(self._formula)

    @cached_property
    def propagator(self) -> UnitPropagator:
        return UnitPropagator(self._formula)

    def intersects_subcube(self, subcube: Subcube) -> bool:
        return self._is_satisfiable(self._formula.get_unit_literals(subcube))

    def contains_rows(self, rows: Rows, subcube: Subcube = ()) -> Rows:
        propagation = self.propagator.propagate_rows(rows)
        is_contained = match_subcube(rows, subcube) & ~unpack_bit_planes(propagation.refuted, len(rows))
        suffix_literals = tuple(literal for literal in subcube if abs(literal) > rows.shape[1])
        is_undecided = (
            is_contained.copy()
            if suffix_literals
            else is_contained & ~unpack_bit_planes(propagation.satisfied, len(rows))
        )
        if is_undecided.any():
            unique_rows, inverse_indices = np.unique(rows[is_undecided], axis=0, return_inverse=True)
            is_extendable = np.array(
                [self.intersects_subcube(row_to_subcube(row) + suffix_literals) for row in unique_rows]
            )
            is_contained[is_undecided] = is_extendable[inverse_indices.ravel()]
        return is_contained

    def compute_features(self, rows: Rows) -> np.ndarray:
        """Return the propagation planes of `rows` as bytes: features for learning a SAT solver's bias."""
        return np.vstack(self.propagator.propagate_rows(rows, features=True)).view(np.uint8)
