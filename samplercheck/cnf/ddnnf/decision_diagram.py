"""Compiles and counts with OxiDD's binary decision diagrams, where d4solver or pyganak is not installed.

Variables are numbered from 1, and the first `column_count` are sampled. The diagram represents the projection on
them. It is canonical for its variable order, so the result does not depend on `max_memory_bytes`; if the nodes do not
fit, OxiDD raises a MemoryError.
"""

import heapq
import itertools
import operator
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import reduce
from typing import Any, NamedTuple

from oxidd.bcdd import BCDDManager
from oxidd.bdd import BDDManager
from oxidd.util import BooleanOperator

from samplercheck.cnf.ddnnf.elimination_tree import ROOT, Clauses, build_elimination_tree, list_in_preorder

_BYTES_PER_NODE = 128
"""Includes the unique table, the operation cache and the interpreter's share of the memory limit."""
_MAX_NODE_COUNT = 2**30
_MAX_CACHE_ENTRY_COUNT = 2**20


def generate_nnf_lines(clauses: Clauses, column_count: int, max_memory_bytes: int) -> Iterator[str]:
    """Yield the diagram of the projection of `clauses` as a circuit in d4's format."""
    builder = _DiagramBuilder(BDDManager, clauses, column_count, max_memory_bytes)
    root = builder.build_projection()
    node_ids, pending_nodes = {root: 1}, [root]
    while pending_nodes:
        node = pending_nodes.pop()
        node_id = node_ids[node]
        yield f"{'t' if node.valid() else 'o'} {node_id} 0\n"
        if not (cofactors := node.cofactors()):
            continue
        variable = builder.variables[node.node_var()]
        for child, literal in zip(cofactors, (variable, -variable), strict=True):
            if not child.satisfiable():
                continue
            if child not in node_ids:
                node_ids[child] = len(node_ids) + 1
                pending_nodes.append(child)
            yield f"{node_id} {node_ids[child]} {literal} 0\n"


def count_projected_models(clauses: Clauses, column_count: int, max_memory_bytes: int) -> int:
    """Return the number of assignments to the sampled variables that extend to a model of `clauses`.

    This uses diagrams with complement edges, which OxiDD implements separately from those of `generate_nnf_lines`.
    """
    builder = _DiagramBuilder(BCDDManager, clauses, column_count, max_memory_bytes)
    level_count = len(builder.variables)
    return builder.build_projection().sat_count(level_count) << column_count >> level_count


class _Factor(NamedTuple):
    """One conjunct of the formula."""

    diagram: Any
    variables: set[int]
    """A superset of the support of `diagram`."""
    node_count: int


class _DiagramBuilder:
    def __init__(self, manager_class: Any, clauses: Clauses, column_count: int, max_memory_bytes: int) -> None:
        self._column_count = column_count
        self._clauses = _propagate_units(clauses)
        self._tree = build_elimination_tree(self._clauses)
        self.variables = list_in_preorder(self._tree)
        """The variable of each level."""
        self._levels = {variable: level for level, variable in enumerate(self.variables)}
        node_capacity = min(max_memory_bytes // _BYTES_PER_NODE, _MAX_NODE_COUNT)
        self._manager = manager_class(node_capacity, min(node_capacity, _MAX_CACHE_ENTRY_COUNT), 1)
        self._manager.add_vars(len(self.variables))

    def build_projection(self) -> Any:
        """Return the diagram of the clauses with the unsampled variables existentially quantified."""
        buckets = defaultdict(list)
        for factor in self._eliminate_unsampled_variables(map(self._build_clause_factor, self._clauses)):
            buckets[max(factor.variables, key=self._levels.__getitem__, default=ROOT)].append(factor.diagram)
        # Conjoining along the tree keeps independent parts of the formula in separate diagrams for as long as possible.
        for variable, parent in self._tree.items():
            buckets[parent].append(self._conjoin_diagrams(buckets.pop(variable, [])))
        return self._conjoin_diagrams(buckets[ROOT])

    def _build_clause_factor(self, clause: list[int]) -> _Factor:
        diagram = self._manager.false()
        for literal in sorted(clause, key=lambda literal: self._levels[abs(literal)], reverse=True):
            level = self._levels[abs(literal)]
            diagram |= self._manager.var(level) if literal > 0 else self._manager.not_var(level)
        return _Factor(diagram, set(map(abs, clause)), diagram.node_count())

    def _conjoin_diagrams(self, diagrams: list[Any]) -> Any:
        # Starting at the deepest diagram avoids rebuilding the levels above it.
        ordered = sorted(diagrams, key=lambda diagram: diagram.node_level() or 0, reverse=True)
        return reduce(operator.and_, ordered, self._manager.true())

    def _eliminate_unsampled_variables(self, initial_factors: Iterable[_Factor]) -> Iterable[_Factor]:
        """Return factors over the sampled variables. Each step quantifies the variable with the smallest factors."""
        factors: dict[int, _Factor] = {}
        factor_ids = itertools.count()
        occurrences: dict[int, set[int]] = {
            variable: set() for variable in self.variables if variable > self._column_count
        }
        costs = dict.fromkeys(occurrences, 0)
        heap: list[tuple[int, int]] = []

        def add_factor(factor: _Factor) -> None:
            factor_id = next(factor_ids)
            factors[factor_id] = factor
            for variable in occurrences.keys() & factor.variables:
                occurrences[variable].add(factor_id)
                costs[variable] += factor.node_count
                heapq.heappush(heap, (costs[variable], variable))

        def remove_factor(factor_id: int) -> _Factor:
            factor = factors.pop(factor_id)
            for variable in occurrences.keys() & factor.variables:
                occurrences[variable].remove(factor_id)
                costs[variable] -= factor.node_count
            return factor

        for factor in initial_factors:
            add_factor(factor)
        while occurrences:
            cost, variable = heapq.heappop(heap)
            if variable not in occurrences or cost != costs[variable]:
                continue
            bucket = sorted(map(remove_factor, sorted(occurrences.pop(variable))), key=lambda item: item.node_count)
            conjunction = reduce(operator.and_, (factor.diagram for factor in bucket[:-1]), self._manager.true())
            quantified = self._manager.var(self._levels[variable])
            diagram = conjunction.apply_exists(BooleanOperator.AND, bucket[-1].diagram, quantified)
            variables = set().union(*(factor.variables for factor in bucket)) - {variable}
            add_factor(_Factor(diagram, variables, diagram.node_count()))
        return factors.values()


def _propagate_units(clauses: Clauses) -> Clauses:
    """Return equivalent clauses, in which a variable that unit propagation assigns occurs only in its unit clause."""
    remaining = dict(enumerate(map(set, clauses)))
    clause_indices = defaultdict(list)
    for index, clause in remaining.items():
        for literal in clause:
            clause_indices[literal].append(index)
    true_literals = set()
    unit_indices = [index for index, clause in remaining.items() if len(clause) == 1]
    while unit_indices:
        unit_clause = remaining.get(unit_indices.pop())
        if not unit_clause:
            continue
        (literal,) = unit_clause
        true_literals.add(literal)
        for index in clause_indices[literal]:
            remaining.pop(index, None)
        for index in remaining.keys() & clause_indices[-literal]:
            remaining[index].remove(-literal)
            if len(remaining[index]) == 1:
                unit_indices.append(index)
    return [sorted(clause) for clause in remaining.values()] + [[literal] for literal in sorted(true_literals)]
