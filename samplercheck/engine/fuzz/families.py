"""Generators of formulas that are known to bias samplers, and random mutations of a formula.

A generator takes a random generator and a variable count of at least `MIN_VARIABLE_COUNT`. Its result can be
unsatisfiable.
"""

import itertools
import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from samplercheck.engine.fuzz.candidate import Candidate, list_reductions, normalize_constraints

MIN_VARIABLE_COUNT = 4
MAX_VARIABLE_COUNT = 24

_MAX_UNSTRUCTURED_VARIABLE_COUNT = 12
_MAX_FREE_VARIABLE_COUNT = 11
_WEIGHTS = (0.125, 0.25, 0.75, 0.875)
"""Exact in binary, and at least 0.1, below which the CMSGen program misreads a weight."""


def generate_random_cnf(generator: Generator, variable_count: int) -> Candidate:
    variable_count = min(variable_count, _MAX_UNSTRUCTURED_VARIABLE_COUNT)
    widths = generator.integers(2, 4, generator.integers(variable_count // 2, 2 * variable_count + 1))
    return _build_candidate(variable_count, [_draw_literals(generator, variable_count, width) for width in widths])


def generate_clusters(generator: Generator, variable_count: int) -> Candidate:
    """Each value of one or two selector variables fixes a different number of the other variables."""
    selector_count = int(generator.integers(1, 3))
    variable_count = min(variable_count, selector_count + _MAX_FREE_VARIABLE_COUNT)
    clauses = []
    for signs in itertools.product((1, -1), repeat=selector_count):
        guard = [sign * selector for selector, sign in enumerate(signs, 1)]
        other_count = variable_count - selector_count
        fixed_count = generator.choice([0, other_count, int(generator.integers(other_count + 1))])
        for literal in _draw_literals(generator, other_count, fixed_count):
            clauses.append([*guard, literal + int(math.copysign(selector_count, literal))])
    return _build_candidate(variable_count, clauses)


def generate_late_branches(generator: Generator, variable_count: int) -> Candidate:
    """Variable 1 frees an early block of variables, or else a late one. The other block is false."""
    early_variables, late_variables = _split_variables(generator, variable_count)
    clauses = [[1, -variable] for variable in early_variables] + [[-1, -variable] for variable in late_variables]
    return _build_candidate(late_variables[-1], clauses)


def generate_chain_formulas(generator: Generator, variable_count: int) -> Candidate:
    """Variable 1 selects one of two chain formulas, which have arbitrary solution counts, as in Barbarik's kernel."""
    early_variables, late_variables = _split_variables(generator, variable_count)
    clauses = []
    for guard, block, other_block in ((-1, early_variables, late_variables), (1, late_variables, early_variables)):
        # x1 op (x2 op (... xn)), where each operator is AND or OR.
        disjuncts: list[int] = []
        for variable in block:
            if variable == block[-1] or generator.random() < 0.3:
                clauses.append([guard, *disjuncts, variable])
            else:
                disjuncts.append(variable)
        clauses += [[guard, -variable] for variable in other_block]
    return _build_candidate(late_variables[-1], clauses)


def generate_parity_clauses(generator: Generator, variable_count: int) -> Candidate:
    """XORs as clauses, so that every sampler accepts them. They hold only if variable 1 is true."""
    variable_count = min(variable_count, _MAX_UNSTRUCTURED_VARIABLE_COUNT)
    clauses = []
    for _ in range(generator.integers(1, variable_count - 1)):
        literals = generator.choice(np.arange(2, variable_count + 1), generator.integers(2, 4), replace=False)
        literals[0] *= generator.choice([1, -1])
        for signs in itertools.product((1, -1), repeat=len(literals)):
            if math.prod(signs) == 1:
                clauses.append([-1, *(literals * signs)])
    return _build_candidate(variable_count, clauses)


def generate_unit_clauses(generator: Generator, variable_count: int) -> Candidate:
    """Unit clauses at the end of the file, where conditioning appends them."""
    base = _generate_base(generator, variable_count)
    units = [[literal] for literal in _draw_literals(generator, base.variable_count, generator.integers(1, 3))]
    return _build_candidate(base.variable_count, [*base.clauses, *units])


def generate_xors(generator: Generator, variable_count: int) -> Candidate:
    base = _generate_base(generator, variable_count)
    widths = generator.integers(2, MIN_VARIABLE_COUNT + 1, generator.integers(1, 4))
    xors = [_draw_literals(generator, base.variable_count, width) for width in widths]
    return replace(base, xors=normalize_constraints(xors))


def generate_projection(generator: Generator, variable_count: int) -> Candidate:
    """The last variables are not sampled, so the rows have unequal numbers of extensions."""
    base = _generate_base(generator, variable_count)
    sampled_count = generator.integers(1, base.variable_count)
    return replace(base, unsampled_variables=frozenset(range(sampled_count + 1, base.variable_count + 1)))


def generate_weights(generator: Generator, variable_count: int) -> Candidate:
    base = _generate_base(generator, variable_count)
    literals = _draw_literals(generator, base.variable_count, generator.integers(1, base.variable_count + 1))
    return replace(base, weights=tuple((abs(literal), float(generator.choice(_WEIGHTS))) for literal in literals))


class Family(NamedTuple):
    generate: Callable[[Generator, int], Candidate]
    required_feature: str | None = None


FAMILIES = {
    "clusters": Family(generate_clusters),
    "late branches": Family(generate_late_branches),
    "chain formulas": Family(generate_chain_formulas),
    "parity clauses": Family(generate_parity_clauses),
    "random clauses": Family(generate_random_cnf),
    "unit clauses": Family(generate_unit_clauses),
    "xors": Family(generate_xors, "xors"),
    "projection": Family(generate_projection, "projection"),
    "weights": Family(generate_weights, "weights"),
}


def list_family_names(features: Collection[str]) -> list[str]:
    """Return the families whose formulas need nothing beyond clauses and `features`."""
    return [name for name, family in FAMILIES.items() if family.required_feature in (None, *features)]


def generate_candidate(generator: Generator, family_name: str, max_variable_count: int) -> Candidate:
    """Return a formula of the family. Half are renamed at random, because solvers prefer an order and a polarity."""
    # The larger of two draws, because most biases grow with the size.
    variable_count = int(generator.integers(MIN_VARIABLE_COUNT, max_variable_count + 1, 2).max())
    candidate = replace(FAMILIES[family_name].generate(generator, variable_count), family=family_name)
    if generator.random() < 0.5:
        return candidate
    new_literals = _draw_literals(generator, candidate.variable_count, candidate.variable_count)
    return candidate.map_literals(dict(enumerate(new_literals, 1)))


def mutate_candidate(generator: Generator, candidate: Candidate, max_variable_count: int) -> Candidate:
    """Return `candidate` after one random edit, which adds no feature to it."""
    variable_count, clauses = candidate.variable_count, candidate.clauses
    literals = _draw_literals(generator, variable_count, min(variable_count, int(generator.integers(2, 4))))
    match generator.choice(["delete", "add clause", "add variable", "rename"]):
        case "delete" if reductions := list_reductions(candidate):
            return reductions[generator.integers(len(reductions))]
        case "add variable" if variable_count < max_variable_count:
            new_clause = [literals[0], -(variable_count + 1)]
            return replace(
                candidate, variable_count=variable_count + 1, clauses=normalize_constraints([*clauses, new_clause])
            )
        case "rename":
            identity = {variable: variable for variable in range(1, variable_count + 1)}
            return candidate.map_literals(identity | dict(zip(sorted(map(abs, literals)), literals, strict=True)))
        case _:
            return replace(candidate, clauses=normalize_constraints([*clauses, literals]))


def _generate_base(generator: Generator, variable_count: int) -> Candidate:
    generators = (generate_random_cnf, generate_clusters, generate_late_branches)
    return generators[generator.integers(len(generators))](generator, variable_count)


def _split_variables(generator: Generator, variable_count: int) -> tuple[range, range]:
    """Return two consecutive, non-empty blocks of the variables from 2."""
    early_count = int(generator.integers(1, min(variable_count - 2, _MAX_FREE_VARIABLE_COUNT) + 1))
    late_count = min(variable_count - 1 - early_count, _MAX_FREE_VARIABLE_COUNT)
    return range(2, 2 + early_count), range(2 + early_count, 2 + early_count + late_count)


def _draw_literals(generator: Generator, variable_count: int, literal_count: int | np.integer) -> list[int]:
    """Return literals of distinct variables, in random order."""
    variables = generator.choice(variable_count, literal_count, replace=False) + 1
    return (variables * generator.choice([1, -1], literal_count)).tolist()


def _build_candidate(variable_count: int, clauses: Sequence[Sequence[int]]) -> Candidate:
    return Candidate(variable_count, normalize_constraints(clauses))
