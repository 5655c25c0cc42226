"""Split a formula into inputs, gates that the inputs define, constraints on both, and residual clauses."""

from collections import defaultdict, deque
from functools import cache
from typing import NamedTuple

from samplercheck.cnf.formula import CnfFormula

Clause = list[int]

_MAX_TRUTH_TABLE_VARIABLES = 10
# Once the tests have read this many clauses for each of the formula's, a new forcing clause causes a test only if its
# length is in proportion to the number of clauses to read. So the total time is linear.
_TEST_COST_FACTOR = 16


class Gate(NamedTuple):
    """In every model, `literal` is true if and only if all literals of one of the `terms` are true."""

    literal: int
    terms: list[list[int]]


class Definitions(NamedTuple):
    """The formula is equivalent to the conjunction of its gates, constraints and residual clauses."""

    inputs: list[int]
    """The sampled variables that no gate defines."""
    gates: list[Gate]
    """In topological order. A gate may define a sampled or a hidden variable."""
    constraints: list[Clause]
    """Clauses over inputs and gates."""
    residual_clauses: list[Clause]
    """Clauses with a hidden variable that no gate defines."""


def find_definitions(formula: CnfFormula) -> Definitions:
    """Define as many variables as a greedy search can. No clause of `formula` may repeat a variable."""
    clauses = formula.list_clauses()
    search = _DefinitionSearch(formula.variable_count, clauses)
    conjunctions = _find_conjunction_outputs(clauses)
    inputs = []
    search.define_pending_variables()
    for variable in sorted(formula.sampling_set.tolist(), key=lambda variable: (variable in conjunctions, variable)):
        if not search.is_known[variable]:
            inputs.append(variable)
            search.mark_known(variable)
            search.define_pending_variables()
    remaining = [
        (clause, search.unknown_counts[index]) for index, clause in enumerate(clauses) if index not in search.implied
    ]
    return Definitions(
        inputs,
        search.gates,
        [clause for clause, unknown_count in remaining if not unknown_count],
        [clause for clause, unknown_count in remaining if unknown_count],
    )


class _DefinitionSearch:
    """A variable is defined once the clauses in which it is the only unknown force it for all values of the rest."""

    def __init__(self, variable_count: int, clauses: list[Clause]) -> None:
        self.gates: list[Gate] = []
        self.implied: set[int] = set()
        self.is_known = [False] * (variable_count + 1)
        self.unknown_counts = [len(clause) for clause in clauses]
        self._clauses = clauses
        self._test_budget = _TEST_COST_FACTOR * len(clauses)
        self._occurrences: list[list[int]] = [[] for _ in self.is_known]
        self._forcing_clauses: dict[int, list[int]] = defaultdict(list)
        self._pending: deque[int] = deque()
        self._pending_set: set[int] = set()
        for index, clause in enumerate(clauses):
            for literal in clause:
                self._occurrences[abs(literal)].append(index)
            if len(clause) == 1:
                self._add_forcing_clause(index)

    def mark_known(self, variable: int) -> None:
        self.is_known[variable] = True
        for index in self._occurrences[variable]:
            self.unknown_counts[index] -= 1
            if self.unknown_counts[index] == 1:
                self._add_forcing_clause(index)

    def define_pending_variables(self) -> None:
        while self._pending:
            variable = self._pending.popleft()
            self._pending_set.remove(variable)
            if self._define_variable(variable):
                self.mark_known(variable)

    def _add_forcing_clause(self, index: int) -> None:
        literal = next(literal for literal in self._clauses[index] if not self.is_known[abs(literal)])
        same, opposite = self._forcing_clauses[literal], self._forcing_clauses[-literal]
        same.append(index)
        length = len(self._clauses[index])
        is_affordable = self._test_budget > 0 or len(same) + len(opposite) <= _TEST_COST_FACTOR * length
        is_candidate = length == 1 or (bool(opposite) and is_affordable)
        if is_candidate and abs(literal) not in self._pending_set:
            self._pending_set.add(abs(literal))
            self._pending.append(abs(literal))

    def _define_variable(self, variable: int) -> bool:
        literal = min(variable, -variable, key=lambda literal: len(self._forcing_clauses[literal]))
        indices, opposite_indices = self._forcing_clauses[literal], self._forcing_clauses[-literal]
        terms, opposite_terms = self._get_terms(indices, variable), self._get_terms(opposite_indices, variable)
        self._test_budget -= len(terms) + len(opposite_terms)
        is_total, is_consistent = _compare_terms(terms, opposite_terms)
        if is_total:
            self.gates.append(Gate(literal, terms))
            self.implied.update(indices)
            if is_consistent:
                self.implied.update(opposite_indices)
        return is_total

    def _get_terms(self, indices: list[int], variable: int) -> list[list[int]]:
        """For each clause, the conjunction under which it forces `variable`."""
        return [[-literal for literal in self._clauses[index] if abs(literal) != variable] for index in indices]


def _compare_terms(first: list[list[int]], second: list[list[int]]) -> tuple[bool, bool]:
    """Whether it is proven that some term always holds, and that terms of both lists never hold together."""
    variables = {abs(literal) for term in first + second for literal in term}
    if len(variables) > _MAX_TRUTH_TABLE_VARIABLES:
        negated_units = {-term[0] for term in first + second if len(term) == 1}
        is_total = any(negated_units.issuperset(term) for term in first + second)
        conjuncts = set(first[0]) if len(first) == 1 else set()
        return is_total, all(len(term) == 1 and -term[0] in conjuncts for term in second)
    all_true, columns = _build_truth_table(len(variables))
    tables = dict(zip(variables, columns, strict=True))
    unions = []
    for terms in first, second:
        union = 0
        for term in terms:
            table = all_true
            for literal in term:
                table &= tables[literal] if literal > 0 else ~tables[-literal]
            union |= table
        unions.append(union)
    return unions[0] | unions[1] == all_true, unions[0] & unions[1] == 0


@cache
def _build_truth_table(variable_count: int) -> tuple[int, list[int]]:
    """The constant true and each variable, as integers with one bit for each assignment."""
    assignments = range(1 << variable_count)
    columns = [sum(1 << row for row in assignments if row >> variable & 1) for variable in range(variable_count)]
    return (1 << len(assignments)) - 1, columns


def _find_conjunction_outputs(clauses: list[Clause]) -> set[int]:
    """The variables that occur as the output of an AND or OR gate, and are therefore poor choices of input."""
    binary = {(clause[0], clause[1]) for clause in clauses if len(clause) == 2}
    binary |= {(second, first) for first, second in binary}
    return {
        abs(output)
        for clause in clauses
        if len(clause) > 2
        for output in clause
        if all(literal == output or (-output, -literal) in binary for literal in clause)
    }
