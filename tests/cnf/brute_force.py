"""Random small formulas, and their distributions by brute force."""

import itertools

import numpy as np

from samplercheck.cnf.formula import CnfFormula


def generate_random_formula(generator):
    variable_count = int(generator.integers(1, 10))

    def draw_literals(literal_count, *, has_repeats):
        variables = (
            generator.choice(
                variable_count,
                literal_count if has_repeats else min(literal_count, variable_count),
                replace=has_repeats,
            )
            + 1
        )
        return (variables * generator.choice([-1, 1], len(variables))).tolist()

    clauses = [
        draw_literals(generator.choice([1, 2, 3, 4], p=[0.1, 0.3, 0.3, 0.3]), has_repeats=True)
        for _ in range(generator.integers(2 * variable_count))
    ]
    xors = tuple(
        tuple(draw_literals(generator.integers(1, 5), has_repeats=False)) for _ in range(generator.integers(3))
    )
    sampling_set = (
        generator.permutation(variable_count)[: generator.integers(1, variable_count + 1)].astype(np.int32) + 1
    )
    true_weights = generator.choice([0.0, 0.125, 0.5, 0.75, 1.0], len(sampling_set), p=[0.05, 0.3, 0.3, 0.3, 0.05])
    weights = (
        np.column_stack([1 - true_weights, true_weights])
        if generator.random() < 0.6 and (true_weights != 0.5).any()
        else None
    )
    flat_clauses = np.array([literal for clause in clauses for literal in (*clause, 0)], np.int32)
    return CnfFormula(variable_count, flat_clauses, sampling_set, xors, weights)


def enumerate_rows(column_count):
    return np.array(list(itertools.product([False, True], repeat=column_count)), bool).reshape(
        2**column_count, column_count
    )


def enumerate_solutions(formula):
    """Return, for each row of `enumerate_rows(formula.dimensions)`, whether it extends to a model, and its weight."""
    assignments = enumerate_rows(formula.variable_count)
    is_model = np.ones(len(assignments), bool)
    for clause in formula.list_clauses():
        is_model &= np.any([assignments[:, abs(literal) - 1] == (literal > 0) for literal in clause], axis=0)
    for xor in formula.xors:
        is_model &= np.sum([assignments[:, abs(literal) - 1] == (literal > 0) for literal in xor], axis=0) % 2 == 1
    rows = enumerate_rows(formula.dimensions)
    is_solution = np.zeros(len(rows), bool)
    is_solution[compute_row_indices(assignments[is_model][:, formula.sampling_set - 1])] = True
    weights = np.full((formula.dimensions, 2), 0.5) if formula.weights is None else formula.weights
    return is_solution, is_solution * np.where(rows, weights[:, 1], weights[:, 0]).prod(axis=1)


def compute_row_indices(rows):
    return rows @ (1 << np.arange(rows.shape[1]))[::-1]
