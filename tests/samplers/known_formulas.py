"""Small formulas and their solutions, enumerated by brute force."""

import itertools
from collections import Counter

import numpy as np

CLAUSES = [[1, 2, 3], [-1, -2], [2, -3, 4], [-4, 5]]
_BODY = "".join(" ".join(map(str, [*clause, 0])) + "\n" for clause in CLAUSES)
FORMULAS = {
    "plain": "p cnf 5 4\n" + _BODY,
    "projected": "p cnf 5 4\nc ind 4 1 3 0\n" + _BODY,
    "free": "p cnf 5 2\n1 3 0\n-4 0\n",
    "weighted": "p cnf 3 2\nw 1 0.8\nw 2 0.25\n1 2 0\n-2 3 0\n",
    "small_weight": "p cnf 2 1\nw 1 0.05\n1 2 0\n",
    "xor": "p cnf 3 1\nx1 2 -3 0\n",
    "pair": "p cnf 2 1\n1 2 0\n",
}


def enumerate_solutions(variable_count, clauses):
    rows = np.array(list(itertools.product([False, True], repeat=variable_count)))
    is_satisfied = [
        np.any([rows[:, abs(literal) - 1] == (literal > 0) for literal in clause], axis=0) for clause in clauses
    ]
    return rows[np.all(is_satisfied, axis=0)]


SOLUTIONS = {
    "plain": enumerate_solutions(5, CLAUSES),
    "projected": np.unique(enumerate_solutions(5, CLAUSES)[:, [3, 0, 2]], axis=0),
    "free": enumerate_solutions(5, [[1, 3], [-4]]),
    "weighted": enumerate_solutions(3, [[1, 2], [-2, 3]]),
    "pair": enumerate_solutions(2, [[1, 2]]),
}


def compute_frequencies(rows, outcomes):
    """Return the relative frequency of each outcome. Asserts that every row is one of `outcomes`."""
    counts = Counter(map(bytes, np.ascontiguousarray(rows)))
    outcome_counts = np.array([counts[bytes(outcome)] for outcome in np.ascontiguousarray(outcomes)])
    assert outcome_counts.sum() == len(rows)
    return outcome_counts / len(rows)


def compute_distance_to_uniform(rows, outcomes):
    return np.abs(compute_frequencies(rows, outcomes) - 1 / len(outcomes)).sum() / 2


def format_literal_lines(rows):
    literal_rows = ([variable if bit else -variable for variable, bit in enumerate(row, 1)] for row in rows.tolist())
    return "".join(" ".join(map(str, literals)) + " 0\n" for literals in literal_rows)
