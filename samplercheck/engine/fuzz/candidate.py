"""A small formula as an immutable value, and the edits that make it smaller."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from samplercheck.cnf.formula import CnfFormula

Constraints = tuple[tuple[int, ...], ...]


@dataclass(frozen=True)
class Candidate:
    variable_count: int
    clauses: Constraints
    xors: Constraints = ()
    unsampled_variables: frozenset[int] = frozenset()
    weights: tuple[tuple[int, float], ...] = ()
    """(sampled variable, weight of true). The weight of false is 1 minus that."""
    family: str = field(default="", compare=False)
    """The generator of this formula, or of the one from which it was derived."""

    @property
    def sampling_set(self) -> list[int]:
        return [variable for variable in range(1, self.variable_count + 1) if variable not in self.unsampled_variables]

    @property
    def constraint_count(self) -> int:
        return len(self.clauses) + len(self.xors)

    @property
    def is_well_formed(self) -> bool:
        """False for the degenerate inputs that samplers need not accept: no constraint, or no sampled variable."""
        return bool(self.sampling_set and self.constraint_count) and all(self.clauses) and all(self.xors)

    def build_formula(self) -> CnfFormula:
        weights = None
        if self.weights:
            true_weights = np.array([dict(self.weights).get(variable, 0.5) for variable in self.sampling_set])
            weights = np.column_stack([1 - true_weights, true_weights])
        literals = np.array([literal for clause in self.clauses for literal in (*clause, 0)], np.int32)
        return CnfFormula(self.variable_count, literals, np.array(self.sampling_set, np.int32), self.xors, weights)

    def map_literals(self, new_literals: dict[int, int]) -> "Candidate":
        """Replace each variable by its literal in `new_literals`. A variable without an entry is deleted."""

        def map_constraints(constraints: Constraints) -> Constraints:
            return normalize_constraints(
                [new_literals[abs(literal)] * (1 if literal > 0 else -1) for literal in constraint if is_kept(literal)]
                for constraint in constraints
            )

        def is_kept(literal: int) -> bool:
            return abs(literal) in new_literals

        return Candidate(
            len(new_literals),
            map_constraints(self.clauses),
            map_constraints(self.xors),
            frozenset(abs(new_literals[variable]) for variable in self.unsampled_variables if is_kept(variable)),
            tuple((abs(new_literals[variable]), weight) for variable, weight in self.weights if is_kept(variable)),
            self.family,
        )


def normalize_constraints(constraints: Iterable[Iterable[int]]) -> Constraints:
    """Sort the literals of each constraint by variable, and drop duplicate constraints."""
    return tuple(dict.fromkeys(tuple(sorted(map(int, constraint), key=abs)) for constraint in constraints))


def list_reductions(candidate: Candidate) -> list[Candidate]:
    """Return the well-formed formulas that are one deletion smaller, the largest deletions first."""
    reductions = dict.fromkeys(_generate_reductions(candidate))
    return [reduction for reduction in reductions if reduction.is_well_formed and reduction != candidate]


def _generate_reductions(candidate: Candidate) -> Iterator[Candidate]:
    yield replace(candidate, weights=())
    yield replace(candidate, xors=())
    yield replace(candidate, unsampled_variables=frozenset())
    for variable in range(candidate.variable_count, 0, -1):
        for satisfied_literals in ({variable}, {-variable}, {variable, -variable}):
            yield _delete_variable(candidate, variable, satisfied_literals)
    for weight in candidate.weights:
        yield replace(candidate, weights=tuple(other for other in candidate.weights if other != weight))
    for clauses in _generate_deletions(candidate.clauses):
        yield replace(candidate, clauses=clauses)
    for xors in _generate_deletions(candidate.xors):
        yield replace(candidate, xors=xors)


def _delete_variable(candidate: Candidate, variable: int, satisfied_literals: set[int]) -> Candidate:
    """Delete the clauses that have one of `satisfied_literals`, and `variable` from the other constraints."""
    clauses = tuple(clause for clause in candidate.clauses if satisfied_literals.isdisjoint(clause))
    kept_variables = [other for other in range(1, candidate.variable_count + 1) if other != variable]
    return replace(candidate, clauses=clauses).map_literals({old: new for new, old in enumerate(kept_variables, 1)})


def _generate_deletions(constraints: Constraints) -> Iterator[Constraints]:
    """Yield `constraints` without each constraint, and then without each literal."""
    for index in range(len(constraints)):
        yield constraints[:index] + constraints[index + 1 :]
    for index, constraint in enumerate(constraints):
        for literal in constraint:
            shortened = [other for other in constraint if other != literal]
            yield normalize_constraints([*constraints[:index], shortened, *constraints[index + 1 :]])
