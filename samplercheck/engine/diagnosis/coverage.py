"""Pairwise coverage: the fraction of the feasible pairs of literals that the first k rows satisfy."""

from collections.abc import Iterable

import numpy as np

from samplercheck.checks.context import CheckContext
from samplercheck.core.arrays import Int64Array
from samplercheck.core.bit_planes import BitPlanes, count_trailing_zeros, pack_bit_planes
from samplercheck.core.jit import jit_kernel
from samplercheck.core.packed_rows import PackedRows, flatten_calls, unpack_rows
from samplercheck.core.protocols import Support
from samplercheck.core.seeds import derive_seed
from samplercheck.core.subcube import Rows
from samplercheck.problems.feasible_pairs import compute_feasible_pairs
from samplercheck.records.explain import Coverage
from samplercheck.session.client import SamplerClient

_MAX_ROW_COUNT = 100_000
_BLOCK_ROW_COUNT = 2048


def measure_coverage(context: CheckContext, recorded_rows: PackedRows | None) -> Coverage | str | None:
    """Return the coverage of the unconditioned rows and of as many rows of the reference, or why there is none.

    For a recording, `recorded_rows` has the order of the file, which its shuffled blocks lack.
    An invalid row covers nothing. A Markov kernel has no rows of its own, so `ref` is then None.
    Returns None for a problem without constraints.
    """
    is_feasible = compute_feasible_pairs(context.problem, context.runner)
    if is_feasible is None or isinstance(is_feasible, str):
        return is_feasible
    samples, comparison = context.samples, context.comparison
    rows = (flatten_calls(samples.calls) if recorded_rows is None else recorded_rows)[:_MAX_ROW_COUNT]
    ref_rows = (
        flatten_calls(samples.ref_calls)[: len(rows)] if comparison.ref and samples.ref_calls is not None else None
    )
    seed = derive_seed(context.seed, "coverage")
    [coverage] = context.open_session("coverage", 0).map_tasks(_compute_coverage, [(is_feasible, rows, ref_rows, seed)])
    return coverage


def _compute_coverage(
    client: SamplerClient, is_feasible: Rows, rows: PackedRows, ref_rows: PackedRows | None, seed: int
) -> Coverage:
    comparison = client.comparison
    columns = np.arange(len(is_feasible)) // 2
    is_pair = is_feasible & (columns[:, None] < columns)
    row_counts = _list_row_counts(len(rows) if ref_rows is None else min(len(rows), len(ref_rows)))

    def compute_curve(blocks: Iterable[Rows]) -> list[float]:
        return _compute_curve(blocks, is_pair, comparison.test.support, row_counts)

    starts = range(0, row_counts[-1], _BLOCK_ROW_COUNT)
    test = compute_curve(unpack_rows(rows[start : start + _BLOCK_ROW_COUNT], len(columns) // 2) for start in starts)
    ref = None
    if ref_rows is not None:
        ref = compute_curve(
            unpack_rows(ref_rows[start : start + _BLOCK_ROW_COUNT], len(columns) // 2) for start in starts
        )
    elif exact := comparison.exact_distribution:
        ref = compute_curve(exact.draw((), _BLOCK_ROW_COUNT, derive_seed(seed, start)) for start in starts)
    return Coverage(row_counts, test, ref, int(is_pair.sum()))


def _list_row_counts(row_count: int) -> list[int]:
    """Return 1, 2, 5, 10, 20 and so on, and last `row_count`."""
    counts = [factor * 10**exponent for exponent in range(len(str(row_count))) for factor in (1, 2, 5)]
    return [*(count for count in counts if count < row_count), row_count]


def _compute_curve(blocks: Iterable[Rows], is_pair: Rows, support: Support, row_counts: list[int]) -> list[float]:
    is_uncovered, new_pair_counts = is_pair.copy(), []
    for block in blocks:
        planes, valid_plane = pack_bit_planes(block), pack_bit_planes(support.contains_rows(block)[:, None])
        literal_planes = np.stack([~planes, planes], axis=1).reshape(len(is_pair), -1) & valid_plane
        new_pair_counts.append(np.zeros(len(block), np.int64))
        _cover_pairs(literal_planes, is_uncovered, new_pair_counts[-1])
    covered_counts = np.cumsum(np.concatenate(new_pair_counts))
    return (covered_counts[np.array(row_counts) - 1] / is_pair.sum()).tolist()


@jit_kernel(allocates=False)
def _cover_pairs(literal_planes: BitPlanes, is_uncovered: Rows, new_pair_counts: Int64Array) -> None:
    """Clear the covered pairs in `is_uncovered`, and count each in `new_pair_counts` at its first covering row."""
    literal_count, word_count = literal_planes.shape
    for first in range(literal_count):
        for second in range(first + 1, literal_count):
            if not is_uncovered[first, second]:
                continue
            for word_index in range(word_count):
                word = literal_planes[first, word_index] & literal_planes[second, word_index]
                if word:
                    new_pair_counts[64 * word_index + count_trailing_zeros(word)] += 1
                    is_uncovered[first, second] = False
                    break
