"""The table of every variable's frequency, with simultaneous intervals and groups of equivalent variables."""

import numpy as np

from samplercheck.checks.context import CheckContext
from samplercheck.core.bit_planes import pack_bit_planes
from samplercheck.core.packed_rows import PackedRows, flatten_calls, pack_rows, unpack_rows
from samplercheck.core.protocols import ExactDistribution
from samplercheck.core.seeds import derive_seed
from samplercheck.records.explain import VariableFrequency
from samplercheck.records.tv import Marginal
from samplercheck.stats.call_statistics import compute_call_frequencies, draw_exact_rows
from samplercheck.stats.frequency_intervals import compute_frequency_intervals
from samplercheck.stats.sample_split import SampleSplit
from samplercheck.stats.subcube_search import limit_search_row_count

_EXACT_ROW_COUNT = 4096
_BLOCK_CELL_COUNT = 2**24
_PROBABILITY_DIGITS = 9


def build_variable_table(context: CheckContext, marginals: list[Marginal], delta: float) -> list[VariableFrequency]:
    """Add an interval and a group to each of `marginals`, which has one entry for each column, and keep their order.

    The intervals hold simultaneously with probability 1 - `delta`. A group consists of the variables that are equal
    or opposite in every row of the sampler and of the reference, and in their expected frequencies.
    """
    if not marginals:
        return []
    comparison = context.comparison
    seed = derive_seed(context.seed, "variable groups")
    lower, upper, labels = context.analysis_runner.run_task(
        _analyse_columns, context.samples, comparison.exact_distribution, comparison.column_count, delta, seed
    )
    column_by_number = {number: column for column, number in enumerate(context.problem.literal_numbers)}
    first_literals: dict[tuple[int, float], int] = {}
    table = []
    for marginal in marginals:
        column = column_by_number[marginal.variable]
        sign = 1 if labels[column] > 0 else -1
        expected = marginal.expected if sign > 0 else 1 - marginal.expected
        key = abs(labels[column]), round(expected, _PROBABILITY_DIGITS)
        literal = sign * first_literals.setdefault(key, sign * marginal.variable)
        table.append(
            VariableFrequency(
                **vars(marginal),
                lower=lower[column],
                upper=upper[column],
                equivalent_to=None if literal == marginal.variable else literal,
            )
        )
    return table


def _analyse_columns(
    samples: SampleSplit, exact: ExactDistribution | None, column_count: int, delta: float, seed: int
) -> tuple[list[float], list[float], list[int]]:
    lower, upper = compute_frequency_intervals(compute_call_frequencies(samples.calls, column_count), delta)
    if samples.ref_calls is None:
        assert exact is not None
        row_count = limit_search_row_count(_EXACT_ROW_COUNT, column_count)
        ref_rows = pack_rows(draw_exact_rows(exact, row_count, column_count, np.random.default_rng(seed)))
    else:
        ref_rows = flatten_calls(samples.ref_calls)
    labels = _label_equal_columns(np.concatenate([flatten_calls(samples.calls), ref_rows]), column_count)
    return lower.tolist(), upper.tolist(), labels


def _label_equal_columns(rows: PackedRows, column_count: int) -> list[int]:
    """Return a non-zero label for each column. Equal columns have equal labels, and opposite ones opposite labels."""
    labels, block_row_count = [0] * column_count, max(64, _BLOCK_CELL_COUNT // column_count)
    for start in range(0, len(rows), block_row_count):
        # The XOR with the first row makes opposite columns equal.
        planes = pack_bit_planes(unpack_rows(rows[start : start + block_row_count] ^ rows[0], column_count))
        classes: dict[tuple[int, bytes], int] = {}
        labels = [
            classes.setdefault((label, plane.tobytes()), len(classes) + 1)
            for label, plane in zip(labels, planes, strict=True)
        ]
    return np.where(unpack_rows(rows[0], column_count), labels, np.negative(labels)).tolist()
