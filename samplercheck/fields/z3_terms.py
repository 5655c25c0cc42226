"""Traversals of Z3 terms. They are iterative, because generated constraints can be deeply nested."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import z3

from samplercheck.core.errors import InputError

Term = Any
Result = TypeVar("Result")

_MAX_EXCERPT_LENGTH = 160


def iterate_subterms(roots: Iterable[Term]) -> Iterator[Term]:
    """Yield each distinct subterm once, in preorder. The body of a quantifier is skipped."""
    visited_ids, stack = set(), list(roots)[::-1]
    while stack:
        term = stack.pop()
        if (term_id := term.get_id()) not in visited_ids:
            visited_ids.add(term_id)
            yield term
            if z3.is_app(term):
                stack += term.children()[::-1]


def count_subterms(roots: Sequence[Term]) -> int:
    """Return about how many distinct subterms the Boolean `roots` have. Z3 counts them much faster than Python."""
    if not roots:
        return 0
    goal = z3.Goal(ctx=roots[0].ctx)
    goal.add(*roots)
    return int(z3.Probe("num-exprs", goal.ctx)(goal))


def list_constants(roots: Iterable[Term]) -> list[Term]:
    """Return the uninterpreted constants in `roots`, in the order of first occurrence."""
    return [term for term in iterate_subterms(roots) if z3.is_app_of(term, z3.Z3_OP_UNINTERPRETED)]


def transform_terms(roots: Sequence[Term], convert_term: Callable[[Term, list[Result]], Result]) -> list[Result]:
    """Return the result for each root, where `convert_term` receives a subterm and the results of its arguments."""
    results: dict[int, Result] = {}
    stack: list[tuple[Term, list[Term] | None]] = [(root, None) for root in roots]
    while stack:
        term, arguments = stack.pop()
        if arguments is not None:
            results[term.get_id()] = convert_term(term, [results[argument.get_id()] for argument in arguments])
        elif term.get_id() not in results:
            arguments = term.children()
            stack += [(term, arguments), *((argument, None) for argument in arguments)]
    return [results[root.get_id()] for root in roots]


def replace_arguments(term: Term, arguments: Sequence[Term]) -> Term:
    """Return the operator of `term` applied to `arguments`, which have the sorts of its own."""
    if not arguments:
        return term
    array = (z3.Ast * len(arguments))(*(argument.as_ast() for argument in arguments))
    return type(term)(z3.Z3_update_term(term.ctx_ref(), term.as_ast(), len(arguments), array), term.ctx)


def split_conjunction(root: Term) -> Iterator[Term]:
    """Yield the operands of nested conjunctions, or `root` itself."""
    visited_ids, stack = set(), [root]
    while stack:
        term = stack.pop()
        if term.get_id() in visited_ids:
            continue
        visited_ids.add(term.get_id())
        if z3.is_and(term):
            stack += term.children()[::-1]
        else:
            yield term


def format_term(term: Term) -> str:
    """Return the start of `term` on one line."""
    text = " ".join(term.sexpr().split())
    return text if len(text) <= _MAX_EXCERPT_LENGTH else f"{text[:_MAX_EXCERPT_LENGTH]}…"


def is_satisfiable(solver: Any, condition: Term, subject: str) -> bool:
    """Return whether `solver` has a model of `condition`. Raises InputError, which names `subject`, if Z3 gives up."""
    solver.push()
    solver.add(condition)
    result = solver.check()
    solver.pop()
    if result == z3.unknown:
        raise InputError(f"Z3 could not decide {subject} within --compile-timeout")
    return bool(result == z3.sat)
