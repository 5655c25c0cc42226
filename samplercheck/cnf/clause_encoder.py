"""Encodes Boolean expressions and cardinality constraints as clauses.

Each auxiliary variable is defined by an equivalence, so the encoding preserves the number of solutions, and a sampler
that ignores the sampling set has the same distribution. Small constraints get no auxiliary variable.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

_MAX_DISTRIBUTED_CLAUSES = 256
_MAX_BINOMIAL_LITERALS = 50_000

Clauses = list[list[int]]


@dataclass(frozen=True, eq=False)
class Operation:
    operator: Literal["not", "and", "or", "iff"]
    operands: Sequence["Expression"]


Expression = int | Operation
"""An integer is a literal."""


class ClauseEncoder:
    """Accumulates `clauses`, and in `labels` the label of the constraint that each one encodes."""

    def __init__(self, variable_count: int) -> None:
        self.variable_count = variable_count
        self.clauses: Clauses = []
        self.labels: list[str] = []
        self._clause_cache: dict[tuple[Operation, bool], Clauses] = {}

    def add_expression(self, expression: Expression, label: str) -> None:
        self._add_clauses(self._encode_expression(expression, is_positive=True), label)
        self._clause_cache.clear()

    def add_cardinality(self, condition: int, literals: list[int], minimum: int, maximum: int, label: str) -> None:
        """Require that, if `condition` is true, from `minimum` to `maximum` of `literals` are true."""
        clauses = self._encode_at_most([-literal for literal in literals], len(literals) - minimum)
        clauses += self._encode_at_most(literals, maximum)
        self._add_clauses([[-condition, *clause] for clause in clauses], label)

    def _add_clauses(self, clauses: Clauses, label: str) -> None:
        for clause in clauses:
            literals = dict.fromkeys(clause)
            if not any(-literal in literals for literal in literals):
                self.clauses.append(list(literals))
        # This also labels the definitions of the constraint's auxiliary variables.
        self.labels += [label] * (len(self.clauses) - len(self.labels))

    def _encode_expression(self, expression: Expression, *, is_positive: bool) -> Clauses:
        if isinstance(expression, int):
            return [[expression if is_positive else -expression]]
        # An equivalence visits its operands twice, so nested ones would take exponential time without the cache.
        key = (expression, is_positive)
        if key not in self._clause_cache:
            self._clause_cache[key] = self._encode_operation(expression, is_positive=is_positive)
        return self._clause_cache[key]

    def _encode_operation(self, operation: Operation, *, is_positive: bool) -> Clauses:
        if operation.operator == "not":
            return self._encode_expression(operation.operands[0], is_positive=not is_positive)
        if operation.operator == "iff":
            left, right = operation.operands
            clauses = []
            for left_value in (False, True):
                left_clauses = self._encode_expression(left, is_positive=left_value)
                right_clauses = self._encode_expression(right, is_positive=left_value != is_positive)
                clauses += self._encode_disjunction([left_clauses, right_clauses])
            return clauses
        operands = [self._encode_expression(operand, is_positive=is_positive) for operand in operation.operands]
        if (operation.operator == "and") == is_positive:
            return list(itertools.chain.from_iterable(operands))
        return self._encode_disjunction(operands)

    def _encode_disjunction(self, operands: list[Clauses]) -> Clauses:
        if math.prod(map(len, operands)) > _MAX_DISTRIBUTED_CLAUSES:
            return [[-self._define_or([-self._define_or(clause) for clause in clauses]) for clauses in operands]]
        return [list(itertools.chain.from_iterable(clauses)) for clauses in itertools.product(*operands)]

    def _encode_at_most(self, literals: list[int], maximum: int) -> Clauses:
        if maximum < 0:
            return [[]]
        if maximum >= len(literals):
            return []
        if maximum + 1 == len(literals) or math.comb(len(literals), maximum + 1) * maximum <= _MAX_BINOMIAL_LITERALS:
            return [[-literal for literal in subset] for subset in itertools.combinations(literals, maximum + 1)]
        if 2 * maximum < len(literals):
            return [[-self._define_at_least(literals, maximum + 1)]]
        return [[self._define_at_least([-literal for literal in literals], len(literals) - maximum)]]

    def _define_at_least(self, literals: list[int], minimum: int) -> int:
        """Return a literal that is true if and only if `minimum` or more of `literals` are: a sequential counter."""
        # counters[k] is true if more than k of the preceding literals are.
        counters: list[int] = []
        for literal in literals:
            carries = [literal, *(-self._define_or([-counter, -literal]) for counter in counters[: minimum - 1])]
            counters = [self._define_or([carry, *counters[k : k + 1]]) for k, carry in enumerate(carries)]
        return counters[minimum - 1]

    def _define_or(self, literals: list[int]) -> int:
        """Return a literal that is equivalent to the disjunction of `literals`."""
        if len(literals) == 1:
            return literals[0]
        self.variable_count += 1
        auxiliary = self.variable_count
        self.clauses += [[-auxiliary, *literals], *([auxiliary, -literal] for literal in literals)]
        return auxiliary
