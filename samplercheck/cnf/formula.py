"""A CNF formula with the sampling set and weights that define its distribution."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from samplercheck.core.subcube import Subcube

Literals = NDArray[np.int32]


@dataclass(frozen=True, eq=False)
class CnfFormula:
    variable_count: int
    clauses: Literals
    """All clauses in one array, each terminated by 0."""
    sampling_set: Literals
    """The variable of each column, in the order of the file."""
    xors: tuple[tuple[int, ...], ...] = ()
    """In each, an odd number of the literals is true. No variable repeats."""
    weights: NDArray[np.float64] | None = None
    """For each column, the weights of false and true, which sum to 1. None if the formula is unweighted."""
    names: Mapping[int, str] = field(default_factory=dict)
    clause_labels: tuple[str, ...] = ()
    """For each clause, the source constraint that it encodes. Empty if the source consists of clauses."""

    @property
    def dimensions(self) -> int:
        return len(self.sampling_set)

    @property
    def is_projected(self) -> bool:
        return self.dimensions < self.variable_count

    def get_unit_literals(self, subcube: Subcube) -> list[int]:
        """Return the literals of `subcube`, translated from columns to the formula's variables."""
        variables = self._sampling_list
        return [variables[literal - 1] if literal > 0 else -variables[-literal - 1] for literal in subcube]

    def build_unit_clauses(self, subcube: Subcube) -> Literals:
        clauses = np.zeros(2 * len(subcube), np.int32)
        clauses[::2] = self.get_unit_literals(subcube)
        return clauses

    def condition_on_subcube(self, subcube: Subcube) -> "CnfFormula":
        return replace(self, clauses=np.concatenate([self.clauses, self.build_unit_clauses(subcube)]))

    def list_clauses(self) -> list[list[int]]:
        literals = self.clauses.tolist()
        ends = np.flatnonzero(self.clauses == 0).tolist()
        return [literals[start + 1 : end] for start, end in zip([-1, *ends], ends, strict=False)]

    def list_parity_constraints(self) -> list[tuple[list[int], bool]]:
        """Return each XOR as `(variables, right-hand side)`, the form that solvers accept."""
        return [([abs(literal) for literal in xor], sum(literal < 0 for literal in xor) % 2 == 0) for xor in self.xors]

    def encode_xors_as_clauses(self) -> "CnfFormula":
        """Return a formula without XORs and with the same distribution, by Tseitin encoding.

        The original variables determine the auxiliary ones.
        """
        variable_count = self.variable_count
        new_clauses = []
        for *literals, parity in self.xors:
            for literal in literals:
                variable_count += 1
                auxiliary = variable_count
                new_clauses += [-parity, -literal, -auxiliary, 0, parity, literal, -auxiliary, 0]
                new_clauses += [parity, -literal, auxiliary, 0, -parity, literal, auxiliary, 0]
                parity = auxiliary
            new_clauses += [parity, 0]
        return replace(
            self,
            variable_count=variable_count,
            clauses=np.append(self.clauses, np.array(new_clauses, np.int32)),
            xors=(),
        )

    def remove_unused_variables(self) -> tuple["CnfFormula", NDArray[np.intp]]:
        """Return the constraints alone, renumbered without the variables that occur in none, and the kept columns."""
        is_used = np.zeros(self.variable_count + 1, np.bool_)
        is_used[np.abs(self.clauses)] = True
        is_used[[abs(literal) for xor in self.xors for literal in xor]] = True
        is_used[0] = False
        new_variables = np.cumsum(is_used, dtype=np.int32)

        def renumber_literals(literals: ArrayLike) -> Literals:
            return new_variables[np.abs(literals)] * np.sign(literals)

        columns = np.flatnonzero(is_used[self.sampling_set])
        clauses, sampling_set = renumber_literals(self.clauses), new_variables[self.sampling_set[columns]]
        xors = tuple(tuple(renumber_literals(xor).tolist()) for xor in self.xors)
        return CnfFormula(int(new_variables[-1]), clauses, sampling_set, xors), columns

    @cached_property
    def _sampling_list(self) -> list[int]:
        return self.sampling_set.tolist()
