"""STS's rounds on a circuit, against the definition of a round."""

import itertools

import numpy as np
import pytest

from samplercheck.cnf.ddnnf.compiler import compile_formula
from samplercheck.cnf.formula import CnfFormula
from samplercheck.core.subcube import match_subcube

COLUMN_COUNT = 9
ROUND_COUNT = 1500
BIT_VALUES = 2 ** np.arange(COLUMN_COUNT)


def simulate_round(solution_codes, pool_size, generator):
    pool = np.array([0])
    for bit_value in BIT_VALUES:
        children = np.intersect1d(np.append(pool, pool + bit_value), solution_codes % (2 * bit_value))
        pool = generator.permutation(children)[:pool_size]
    return pool


@pytest.mark.parametrize(("seed", "pool_size"), list(enumerate([1, 2, 3, 5, 50, 64])))
def test_each_solution_is_as_frequent_as_in_simulated_rounds(seed, pool_size):
    generator = np.random.default_rng(seed)
    clauses = [(generator.choice(COLUMN_COUNT, 3, replace=False) + 1) * generator.choice([-1, 1], 3) for _ in range(8)]
    literals = np.array([[*clause, 0] for clause in clauses], np.int32).ravel()
    formula = CnfFormula(COLUMN_COUNT, literals, np.arange(1, COLUMN_COUNT + 1, dtype=np.int32))
    distribution = compile_formula(formula, 60)
    subcube = (4, -7)[: seed % 3]
    rows = np.array(list(itertools.product([False, True], repeat=COLUMN_COUNT)))
    solution_codes = rows[distribution.contains_rows(rows) & match_subcube(rows, subcube)] @ BIT_VALUES

    pools = distribution.draw_prefix_pools(subcube, pool_size, ROUND_COUNT, seed) @ BIT_VALUES
    simulated_pools = np.array([simulate_round(solution_codes, pool_size, generator) for _ in range(ROUND_COUNT)])

    assert pools.shape == simulated_pools.shape and np.isin(pools, solution_codes).all()
    assert (np.diff(np.sort(pools, axis=1), axis=1) > 0).all()
    observed, expected = (np.bincount(codes.ravel(), minlength=len(rows)) for codes in (pools, simulated_pools))
    variances = (observed + expected) * (1 - (observed + expected) / (2 * ROUND_COUNT))
    assert (abs(observed - expected) <= 4.5 * np.sqrt(variances)).all()
