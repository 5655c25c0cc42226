"""Converts Boolean and bit-vector terms to clauses, with the same number of solutions.

Z3 applies only rewrites that preserve equivalence, so no field is eliminated or merged. Each auxiliary variable is
then defined by an equivalence, which Z3's own CNF conversion does not promise.
"""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import z3

from samplercheck.core.errors import InputError
from samplercheck.fields.z3_terms import Term, count_subterms, format_term, iterate_subterms

MAX_GATE_COUNT = 500_000
_QUADRATIC_OPERATORS = {
    *("bvmul", "bvudiv", "bvurem", "bvsdiv", "bvsrem", "bvsmod"),
    *("bvumul_noovfl", "bvsmul_noovfl", "bvsmul_noudfl", "bvumulo", "bvsmulo"),
}
_MAX_SQUARED_WIDTH = 2**17


def require_affordable_terms(terms: Sequence[Term]) -> None:
    """Raise InputError for multipliers, dividers or `distinct` terms whose expansion alone would take minutes."""
    cost = 0
    for term in iterate_subterms(terms):
        if z3.is_distinct(term):
            cost += term.num_args() ** 2 // 2
        elif term.decl().name() in _QUADRATIC_OPERATORS:
            cost += term.arg(0).size() ** 2 * (term.num_args() - 1)
    if cost > _MAX_SQUARED_WIDTH:
        raise InputError(
            f"the squared widths of its products and quotients, and the pairs under distinct, sum to {cost:,}; "
            f"the limit is {_MAX_SQUARED_WIDTH:,}"
        )


class BitBlaster:
    """Accumulates `clauses`, each terminated by 0, over the variables 1 to `variable_count`."""

    def __init__(self, context: Any, timeout: float) -> None:
        self.variable_count = 0
        self.clauses: list[int] = []
        self._context = context
        simplify = z3.With(z3.Tactic("simplify", context), blast_distinct=True, hi_div0=True)
        tactic = z3.Then(simplify, z3.Tactic("bit-blast", context), simplify, ctx=context)
        self._tactic = z3.TryFor(tactic, max(1, int(min(timeout, 10**6) * 1000)), context)
        self._literals: dict[int, int] = {}
        # Z3 reuses the id of a term that is no longer referenced.
        self._referenced_terms: list[Term] = []
        self._gate_count = 0

    def create_variable(self) -> int:
        self.variable_count += 1
        return self.variable_count

    def create_input(self, variable: int) -> Term:
        """Return a new Boolean constant that stands for `variable`."""
        constant = z3.FreshBool(ctx=self._context)
        self._literals[constant.get_id()] = variable
        self._referenced_terms.append(constant)
        return constant

    def add_clause(self, *literals: int) -> None:
        distinct_literals = dict.fromkeys(literals)
        if not any(-literal in distinct_literals for literal in literals):
            self.clauses += [*distinct_literals, 0]

    def assert_terms(self, terms: Sequence[Term]) -> None:
        for conjunct in self._blast_terms(terms):
            self.add_clause(*map(self._encode_term, conjunct.children() if z3.is_or(conjunct) else [conjunct]))

    def define_variable(self, variable: int, term: Term) -> None:
        """Make `variable` equivalent to `term`."""
        literal = self._define_or([-self._encode_term(conjunct) for conjunct in self._blast_terms([term])])
        self.add_clause(variable, literal)
        self.add_clause(-variable, -literal)

    def _blast_terms(self, terms: Sequence[Term]) -> list[Term]:
        goal = z3.Goal(ctx=self._context)
        goal.add(*terms)
        try:
            [result] = self._tactic(goal)
        except z3.Z3Exception as error:
            raise InputError(f"Z3 could not convert it to clauses within --compile-timeout: {error}") from None
        conjuncts = list(result)
        self._referenced_terms += conjuncts
        self._gate_count += count_subterms(conjuncts)
        if self._gate_count > MAX_GATE_COUNT:
            raise InputError(f"its circuit exceeds the limit of {MAX_GATE_COUNT:,} gates")
        return conjuncts

    def _encode_term(self, root: Term) -> int:
        """Return a literal that is equivalent to `root`. Z3's C functions are many times faster than its classes."""
        context, literals = self._context.ref(), self._literals
        stack: list[tuple[Any, int, list[int] | None]] = [(root.as_ast(), root.get_id(), None)]
        while stack:
            node, node_id, argument_ids = stack.pop()
            if argument_ids is not None:
                literals[node_id] = self._encode_gate(node, [literals[argument] for argument in argument_ids])
            elif node_id not in literals:
                argument_count = z3.Z3_get_app_num_args(context, node)
                arguments = [z3.Z3_get_app_arg(context, node, index) for index in range(argument_count)]
                argument_ids = [z3.Z3_get_ast_id(context, argument) for argument in arguments]
                stack.append((node, node_id, argument_ids))
                stack += [(*pair, None) for pair in zip(arguments, argument_ids, strict=True)]
        return literals[root.get_id()]

    def _encode_gate(self, node: Any, operands: list[int]) -> int:
        context = self._context.ref()
        kind = z3.Z3_get_decl_kind(context, z3.Z3_get_app_decl(context, node))
        if kind == z3.Z3_OP_NOT:
            return -operands[0]
        if kind in (z3.Z3_OP_OR, z3.Z3_OP_FALSE):
            return self._define_or(operands)
        if kind in (z3.Z3_OP_AND, z3.Z3_OP_TRUE):
            return -self._define_or([-operand for operand in operands])
        if kind == z3.Z3_OP_XOR:
            return reduce(lambda left, right: self._define_selection(left, -right, right), operands)
        if kind == z3.Z3_OP_EQ and len(operands) == 2:
            return self._define_selection(operands[0], operands[1], -operands[1])
        if kind == z3.Z3_OP_ITE:
            return self._define_selection(*operands)
        raise InputError(f"Z3 cannot convert {format_term(z3.ExprRef(node, self._context))} to clauses")

    def _define_or(self, operands: list[int]) -> int:
        if len(operands) == 1:
            return operands[0]
        output = self.create_variable()
        self.add_clause(-output, *operands)
        for operand in operands:
            self.add_clause(output, -operand)
        return output

    def _define_selection(self, condition: int, if_true: int, if_false: int) -> int:
        output = self.create_variable()
        for guard, operand in ((-condition, if_true), (condition, if_false)):
            self.add_clause(guard, -operand, output)
            self.add_clause(guard, operand, -output)
        return output
