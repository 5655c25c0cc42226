"""Remove the variables that are constant, and merge literals that binary clauses make equivalent."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from samplercheck.cnf.formula import CnfFormula, Literals
from samplercheck.cnf.mcmc.backbone import find_backbone
from samplercheck.cnf.mcmc.xor_elimination import reduce_xors
from samplercheck.cnf.propagation import UnitPropagator
from samplercheck.core.arrays import Float64Array, Int32Array

_MAX_ROUNDS = 8


class MergedFormula(NamedTuple):
    """A formula without XORs or weights, whose projected solutions correspond one to one to the original's."""

    formula: CnfFormula
    column_literals: Literals
    """For each original column, the literal of `formula` that has its value."""
    log_odds: Float64Array
    """log(weight of true / weight of false), indexed by variable; 0 for hidden variables."""


def merge_equivalent_literals(original: CnfFormula) -> MergedFormula:
    """Simplify `original`. A literal of weight 0 is excluded by a unit clause, so all log odds are finite."""
    weights = np.ones((original.dimensions, 2)) if original.weights is None else original.weights
    columns, values = np.nonzero(weights == 0)
    formula = reduce_xors(original).condition_on_subcube(tuple(((columns + 1) * (1 - 2 * values)).tolist()))
    formula, column_literals = _merge_until_stable(formula, original.sampling_set)
    backbone = find_backbone(formula)
    if len(backbone):
        units = np.column_stack([backbone, np.zeros_like(backbone)]).ravel()
        formula = replace(formula, clauses=np.append(formula.clauses, units))
        formula, column_literals = _merge_until_stable(formula, column_literals)
    log_weights = np.log(np.where(weights.all(axis=1, keepdims=True), weights, 1.0))
    column_log_odds = (log_weights[:, 1] - log_weights[:, 0]) * np.sign(column_literals)
    log_odds = np.bincount(np.abs(column_literals), column_log_odds, formula.variable_count + 1).astype(np.float64)
    return MergedFormula(formula, column_literals, log_odds)


def get_literal_indices(literals: NDArray[np.integer]) -> Int32Array:
    """2 v for the literal -v and 2 v + 1 for the literal v, so that `index ^ 1` is the negation."""
    return (2 * np.abs(literals) + (literals > 0)).astype(np.int32)


def _merge_until_stable(formula: CnfFormula, column_literals: Literals) -> tuple[CnfFormula, Literals]:
    for _ in range(_MAX_ROUNDS):
        remainder = UnitPropagator(formula).build_residual_formula()
        renumbered = np.zeros(formula.variable_count + 1, np.int32)
        renumbered[formula.sampling_set] = remainder.sampling_set
        representatives = _find_representatives(remainder)
        column_literals = _substitute(_substitute(column_literals, renumbered), representatives)
        clauses = _normalize_clauses(_substitute(remainder.clauses, representatives))
        is_stable = len(clauses) == len(remainder.clauses)
        formula = CnfFormula(remainder.variable_count, clauses, np.unique(np.abs(column_literals)))
        if is_stable:
            break
    return formula, column_literals


def _substitute(literals: Literals, replacements: Literals) -> Literals:
    return (replacements[np.abs(literals)] * np.sign(literals)).astype(np.int32)


def _find_representatives(formula: CnfFormula) -> Literals:
    """For each variable, the lowest literal in its strongly connected component of the implication graph."""
    ends = np.flatnonzero(formula.clauses == 0)
    binary_ends = ends[np.diff(ends, prepend=-1) == 3]
    first, second = (get_literal_indices(formula.clauses[binary_ends - offset]) for offset in (1, 2))
    node_count = 2 * formula.variable_count + 2
    edges = (np.append(first ^ 1, second ^ 1), np.append(second, first))
    graph = coo_array((np.ones(2 * len(first), np.bool_), edges), shape=(node_count, node_count))
    components = connected_components(graph, connection="strong")[1]
    lowest = np.unique(components, return_index=True)[1][components[1::2]]
    return ((lowest >> 1) * (2 * (lowest & 1) - 1)).astype(np.int32)


def _normalize_clauses(clauses: Literals) -> Literals:
    """Remove repeated literals, tautologies and repeated clauses."""
    literals, ends = clauses.tolist(), np.flatnonzero(clauses == 0).tolist()
    distinct = dict.fromkeys(
        tuple(sorted(set(literals[start + 1 : end]))) for start, end in zip([-1, *ends], ends, strict=False)
    )
    kept = (clause for clause in distinct if len(set(map(abs, clause))) == len(clause))
    return np.array([literal for clause in kept for literal in (*clause, 0)], np.int32)
