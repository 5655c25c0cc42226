"""Small formulas that need each kind of move."""

import itertools

import numpy as np

from samplercheck.cnf.formula import CnfFormula
from tests.cnf.brute_force import enumerate_rows, enumerate_solutions


def build_formula(variable_count, clauses, sampling_set=None, xors=(), true_weights=None):
    literals = np.array([literal for clause in clauses for literal in (*clause, 0)], np.int32)
    sampled = np.array(sampling_set or range(1, variable_count + 1), np.int32)
    weights = None if true_weights is None else np.column_stack([1 - np.array(true_weights), true_weights])
    return CnfFormula(variable_count, literals, sampled, xors, weights)


def encode_exactly_one(variables):
    return [list(variables), *([-first, -second] for first, second in itertools.combinations(variables, 2))]


def encode_conjunction(output, literals):
    return [[output, *(-literal for literal in literals)], *([-output, literal] for literal in literals)]


def generate_structured_formula(generator):
    """Gates, an exactly-one group, an equivalence, clauses and XORs, with random weights and sampling set."""
    variable_count = 11

    def draw_literals(count, limit=variable_count):
        return ((generator.permutation(limit)[:count] + 1) * generator.choice([-1, 1], count)).tolist()

    first, second = draw_literals(2)
    clauses = [[first, second], [-first, -second], *encode_exactly_one(draw_literals(3))]
    for output in 10, 11:
        clauses += encode_conjunction(output, draw_literals(generator.integers(2, 6), output - 1))
    clauses += [draw_literals(generator.integers(2, 8)) for _ in range(generator.integers(5))]
    xors = tuple(tuple(draw_literals(generator.integers(3, 6))) for _ in range(generator.integers(1, 3)))
    sampling_set = (generator.permutation(variable_count)[: generator.integers(5, 12)] + 1).tolist()
    return build_formula(variable_count, clauses, sampling_set, xors, generator.uniform(0.1, 0.9, len(sampling_set)))


def enumerate_distribution(formula):
    """The rows of positive probability, and their probabilities."""
    weights = enumerate_solutions(formula)[1]
    return enumerate_rows(formula.dimensions)[weights > 0], weights[weights > 0] / weights.sum()


# Feature 1 is optional, with the alternatives 2, 3 and 4; feature 5 is an optional child of 2.
FEATURE_MODEL = build_formula(
    5,
    [[-1, 2, 3, 4], [1, -2], [1, -3], [1, -4], [-2, -3], [-2, -4], [-3, -4], [2, -5]],
    true_weights=[0.3, 0.6, 0.5, 0.2, 0.7],
)
# Variables 1, 2 and 3 are equal, by clauses that are too long to show it. Only a block of three moves them.
IMPLICIT_EQUALITY = build_formula(
    5,
    [[-a, b, 4 * s, 5 * t] for a, b in [(1, 2), (2, 3), (3, 1)] for s in (-1, 1) for t in (-1, 1)],
    true_weights=[0.3, 0.6, 0.5, 0.2, 0.7],
)
# Variables 5, 6 and 7 are hidden and not determined, and propagation does not refute the rows with 1 and 2 true.
UNDETERMINED = build_formula(
    7,
    [[-1, -2, 5 * s, 6 * t] for s in (-1, 1) for t in (-1, 1)] + [[3, 5, 7], [-7, 1, 6], [3, 4]],
    [4, 1, 2, 3],
    true_weights=[0.3, 0.6, 0.8, 0.4],
)
WEIGHTED_XORS = build_formula(
    6, [[1, 2, -6]], [1, 2, 3, 4, 5], ((1, -2, 3), (3, 4, 5, 6)), true_weights=[0.3, 0.6, 0.5, 0.2, 0.7]
)
NAMED_FORMULAS = {
    "feature_model": FEATURE_MODEL,
    "implicit_equality": IMPLICIT_EQUALITY,
    "undetermined": UNDETERMINED,
    "weighted_xors": WEIGHTED_XORS,
}
