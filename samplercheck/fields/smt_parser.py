"""Parses the terms of a script with Z3, and converts Z3 constraints to a script."""

import re
from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import Any, NamedTuple

import z3

from samplercheck.core.errors import InputError
from samplercheck.fields.smt_script import MAX_TOTAL_WIDTH, SmtScript
from samplercheck.fields.z3_terms import (
    Term,
    count_subterms,
    format_term,
    iterate_subterms,
    list_constants,
    split_conjunction,
)

MAX_WIDTH = 1024
MAX_TERM_COUNT = 100_000
_SUPPORTED_SORTS = "Bool, (_ BitVec N) and bounded Int"
_SORT_KINDS = (z3.Z3_BOOL_SORT, z3.Z3_BV_SORT, z3.Z3_INT_SORT)
_PARSER_ERROR = re.compile(r'\(error "line (\d+) column \d+: (.*?)"\)', re.DOTALL)


class ParsedScript(NamedTuple):
    constants: dict[str, Term]
    """Every declared field, by name."""
    assertions: list[Term]
    weight_terms: list[Term]
    """One for each of the script's weights."""
    extra_terms: list[Term]


def parse_script(script: SmtScript, context: Any, extra_terms: Sequence[str] = ()) -> ParsedScript:
    """Parse `script` and the Boolean `extra_terms` in the Z3 `context`; None is the global one.

    Raises:
        InputError: Z3 rejects the script, or a field has an unsupported sort.
    """
    for declaration in script.declarations:
        if declaration.has_arguments:
            raise InputError(
                f"{script.path}, line {declaration.line}: {declaration.name} is a function; "
                f"the supported fields are {_SUPPORTED_SORTS}"
            )
    # Z3 returns only assertions, so each further term is asserted, on a line of its own.
    probes = [(f"line {item.line}", f"(= {item.symbol} {item.symbol})") for item in script.declarations]
    probes += [(f"line {weight.line}", weight.term) for weight in script.weights]
    probes += [(f"in {term}", term) for term in extra_terms]
    text = "\n".join([script.constraint_text, *(f"(assert {term})" for _, term in probes)])
    try:
        terms = iter(z3.parse_smt2_string(text, ctx=context))
    except z3.Z3Exception as error:
        message = error.value.decode(errors="replace") if isinstance(error.value, bytes) else str(error.value)
        raise _create_parser_error(message, script, probes) from None
    assertions = [next(terms) for _ in script.assertion_lines]
    constants = {declaration.name: next(terms).arg(0) for declaration in script.declarations}
    for declaration in script.declarations:
        constant, location = constants[declaration.name], f"{script.path}, line {declaration.line}"
        if constant.sort_kind() not in _SORT_KINDS:
            raise InputError(
                f"{location}: the field {declaration.name} has the sort {constant.sort().sexpr()}; "
                f"the supported sorts are {_SUPPORTED_SORTS}"
            )
        if z3.is_bv(constant) and constant.size() > MAX_WIDTH:
            raise InputError(
                f"{location}: the field {declaration.name} has the width {constant.size():,}; "
                f"the limit is {MAX_WIDTH:,}"
            )
    return ParsedScript(constants, assertions, [next(terms) for _ in script.weights], list(terms))


def require_supported_terms(terms: Sequence[Term]) -> None:
    """Raise InputError if `terms` contain a quantifier, a subterm of an unsupported sort, or exceed a limit."""
    if (term_count := count_subterms(terms)) > MAX_TERM_COUNT:
        raise InputError(f"it has {term_count:,} distinct terms; the limit is {MAX_TERM_COUNT:,}")
    for term in iterate_subterms(terms):
        if not z3.is_app(term):
            raise InputError(f"quantifiers are not supported: {format_term(term)}")
        if term.sort_kind() not in _SORT_KINDS:
            raise InputError(
                f"{format_term(term)} has the sort {term.sort().sexpr()}; the supported sorts are {_SUPPORTED_SORTS}"
            )
        if z3.is_bv(term) and term.size() > MAX_TOTAL_WIDTH:
            raise InputError(f"it has a term of width {term.size():,}; the limit is {MAX_TOTAL_WIDTH:,}")


def render_constraints(constraints: Sequence[Term]) -> str:
    """Return a script that asserts the Z3 `constraints`. Raises InputError if one is not Boolean."""
    for index, constraint in enumerate(constraints):
        if not isinstance(constraint, bool | z3.BoolRef):
            raise InputError(f"constraint {index} is {constraint!r:.60}; expected a Boolean Z3 expression")
    terms = [constraint for constraint in constraints if not isinstance(constraint, bool)]
    lines = list(dict.fromkeys(constant.decl().sexpr() for constant in list_constants(terms)))
    lines += [f"(assert {str(item).lower() if isinstance(item, bool) else item.sexpr()})" for item in constraints]
    return "\n".join(lines) + "\n"


def find_violated_term(script: SmtScript, values: Mapping[str, int]) -> str | None:
    """Describe a constraint of `script` that `values` make false, whatever the other fields are; or return None."""
    context = z3.Context()
    parsed = parse_script(script, context)
    pairs = []
    for name, value in values.items():
        constant = parsed.constants[name]
        pairs.append((constant, constant.sort().cast(bool(value) if z3.is_bool(constant) else value)))
    candidates = [
        (term, "", term, line)
        for assertion, line in zip(parsed.assertions, script.assertion_lines, strict=True)
        for term in split_conjunction(assertion)
    ]
    candidates += [
        (z3.Not(term), "the weight 0 of ", term, comment.line)
        for term, comment in zip(parsed.weight_terms, script.weights, strict=True)
        if not comment.weight
    ]
    if not candidates:
        return None
    # One substitution serves all terms.
    substituted = z3.substitute(z3.And([constraint for constraint, *_ in candidates]), *pairs).children()
    for (_, prefix, term, line), result in zip(candidates, substituted, strict=True):
        if z3.is_false(z3.simplify(result)):
            # The script of Z3 expressions has no lines that the user has seen.
            location = "" if script.path.startswith("<") else f" on line {line} of {PurePath(script.path).name}"
            return f"{prefix}{format_term(term)}{location}"
    return None


def _create_parser_error(message: str, script: SmtScript, probes: Sequence[tuple[str, str]]) -> InputError:
    match = _PARSER_ERROR.search(message)
    if not match:
        return InputError(f"Z3 cannot read {script.path}: {message.strip()[:300]}")
    probe_index = int(match[1]) - script.constraint_text.count("\n") - 2
    location = probes[min(probe_index, len(probes) - 1)][0] if probe_index >= 0 else f"line {match[1]}"
    return InputError(f"{script.path}, {location}: {' '.join(match[2].split())[:300]}")
