"""Tests whether the sampler satisfies unit clauses. One solution that violates them proves the fault."""

from typing import NamedTuple

import numpy as np

from samplercheck.core.packed_rows import PackedRows, flatten_calls, unpack_rows
from samplercheck.core.subcube import Rows, Subcube, row_to_subcube
from samplercheck.session.client import SamplerClient
from samplercheck.session.packed_calls import draw_packed_calls
from samplercheck.session.session import Session
from samplercheck.stats.call_statistics import match_packed_subcube

_EXAMPLE_COUNT = 256
_UNCONDITIONED_CALL_COUNT = 4


class UnitClauseResult(NamedTuple):
    unit_violation_count: int
    """The number of solutions that violate their unit clauses. Rows that violate the formula are not counted."""
    row_count: int
    example_subcube: Subcube


def check_unit_clauses(session: Session, call_count: int) -> UnitClauseResult | None:
    """Make `call_count` calls, fixing from one to all of the non-constant columns to their values in a solution.

    Returns None if no solution is known.
    """
    comparison = session.comparison
    sampler = comparison.test
    generator = session.generator
    unconditioned_seeds = session.generate_call_seeds(sampler, _UNCONDITIONED_CALL_COUNT)
    unconditioned_calls = draw_packed_calls(session, [((), seed) for seed in unconditioned_seeds])
    seed = session.generate_task_seed() if comparison.exact_distribution else None
    [solutions] = session.map_tasks(_find_example_solutions, [(unconditioned_calls, seed)])
    if len(solutions) == 0:
        return None
    columns = np.flatnonzero(solutions.any(axis=0) & ~solutions.all(axis=0))
    if len(columns) == 0:
        columns = np.arange(comparison.column_count)

    subcubes = []
    for literal_count in np.geomspace(1, len(columns), call_count - _UNCONDITIONED_CALL_COUNT).round().astype(int):
        literals = row_to_subcube(generator.choice(solutions))
        fixed_columns = np.sort(generator.choice(columns, literal_count, replace=False))
        subcubes.append(tuple(literals[column] for column in fixed_columns))
    seeds = session.generate_call_seeds(sampler, len(subcubes))
    calls = draw_packed_calls(session, list(zip(subcubes, seeds, strict=True)))

    violation_counts = np.zeros(len(subcubes), int)
    for index, subcube in enumerate(subcubes):
        violating_rows = calls[index][~match_packed_subcube(calls[index], subcube)]
        if len(violating_rows) > 0:
            is_solution = sampler.support.contains_rows(unpack_rows(violating_rows, comparison.column_count))
            violation_counts[index] = is_solution.sum()
    first_violated_index = int(np.argmax(violation_counts > 0))
    return UnitClauseResult(
        int(violation_counts.sum()), calls.shape[0] * calls.shape[1], subcubes[first_violated_index]
    )


def _find_example_solutions(client: SamplerClient, calls: PackedRows, seed: int | None) -> Rows:
    """Return exact draws with `seed`, or without one the valid rows of `calls`."""
    comparison = client.comparison
    if seed is None:
        rows = unpack_rows(flatten_calls(calls), comparison.column_count)
    else:
        rows = comparison.required_distribution.draw((), _EXAMPLE_COUNT, seed)
    return rows[comparison.test.support.contains_rows(rows)]
