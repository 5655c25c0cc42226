"""Finds a witness: a short subcube whose sampled proportion differs from its mass under the reference.

A beam search on the pilot selects candidates, and the holdout tests them.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from samplercheck.core.arrays import Float64Array, Int64Array, UInt64Array
from samplercheck.core.bit_planes import count_bits, pack_bit_planes
from samplercheck.core.call_store import CallStore
from samplercheck.core.jit import jit_kernel
from samplercheck.core.packed_rows import PackedRows, unpack_rows
from samplercheck.core.protocols import ExactDistribution
from samplercheck.core.subcube import Rows, Subcube
from samplercheck.stats.call_statistics import compute_call_frequencies, draw_exact_rows, match_packed_subcube
from samplercheck.stats.classifier import get_max_training_row_count
from samplercheck.stats.dependence.design_effect import estimate_frequency_design_effect
from samplercheck.stats.proportion import (
    ProportionTestResult,
    compute_effect_size,
    select_most_significant,
)
from samplercheck.stats.sample_split import SampleSplit

_MAX_COLUMN_COUNT = 1024
_MAX_CELL_COUNT = 2**26
_WORDS_PER_LENGTH = 10**9
_BEAM_WIDTHS = (2048, 2048, 64)
"""The beam width at each length. All pairs of up to 32 columns fit, so every triple of those is evaluated."""
_LENGTH_DISCOUNT = 0.8
_DEFICIT_DISCOUNT = 0.7
_ALTERNATIVE_ROW_COUNT = 32_768
_EXACT_DRAWS_PER_ROW = 3
MAX_SUBCUBE_LENGTH = len(_BEAM_WIDTHS) + 1


def search_subcubes(
    rows: Rows, ref_rows: Rows, effective_row_count: float, max_word_count: int = _WORDS_PER_LENGTH
) -> list[Subcube]:
    """Return for each length the subcube that best separates `rows` from `ref_rows`, by descending score.

    `effective_row_count` is the effective sample size of `rows`. The score is penalized by the selection noise of the
    beam search and discounted by `_LENGTH_DISCOUNT` for each literal, so that a witness has no irrelevant literals.
    `max_word_count` limits the words of 64 rows that are read for each length, and so the beam width.
    """
    planes, ref_planes = pack_bit_planes(rows), pack_bit_planes(ref_rows)
    columns = _select_columns(planes, ref_planes, len(rows), len(ref_rows))
    counters = [_create_counter(planes[columns], len(rows)), _create_counter(ref_planes[columns], len(ref_rows))]
    standard_error = math.sqrt(1 / effective_row_count + 1 / len(ref_rows))
    max_beam_width = max(8, max_word_count // max(1, sum(counter.planes.size for counter in counters)))
    beam: list[Subcube] = [()]
    candidates: list[tuple[float, Subcube]] = []
    for length, beam_width in enumerate((*_BEAM_WIDTHS, 1)[: len(columns)], 1):
        scores = _score_deviations(*(counter.compute_extension_proportions(beam) for counter in counters))
        beam = _select_best_extensions(beam, scores, min(beam_width, max_beam_width))
        penalized_score = scores.max() - standard_error * math.sqrt(2 * length * math.log(2 * len(columns)))
        literals = tuple(int(math.copysign(columns[abs(literal) - 1] + 1, literal)) for literal in beam[0])
        candidates.append(
            (penalized_score * _LENGTH_DISCOUNT**length if penalized_score > 0 else penalized_score, literals)
        )
    return [subcube for _, subcube in sorted(candidates, reverse=True)]


def find_witness(
    samples: SampleSplit,
    exact: ExactDistribution | None,
    dimensions: int,
    delta: float,
    seed: int,
    max_word_count: int = _WORDS_PER_LENGTH,
) -> ProportionTestResult[Subcube] | None:
    """Return the pilot's best subcube that the holdout confirms.

    `exact` is the reference unless `samples` has reference calls. A sampler with the reference's
    distribution gets a witness with probability at most `delta`.
    """
    generator = np.random.default_rng(seed)

    def select_rows(calls: PackedRows) -> Rows:
        return unpack_rows(
            CallStore((calls,)).select_random_rows(get_max_training_row_count(dimensions), generator), dimensions
        )

    rows = select_rows(samples.pilot)
    if samples.ref_pilot is None:
        assert exact is not None
        ref_rows = draw_exact_rows(
            exact, limit_search_row_count(_EXACT_DRAWS_PER_ROW * len(rows), dimensions), dimensions, generator
        )
    else:
        ref_rows = select_rows(samples.ref_pilot)
    call_frequencies = compute_call_frequencies(samples.pilot, dimensions)
    design_effect = estimate_frequency_design_effect(call_frequencies, samples.pilot.shape[1])
    subcubes = search_subcubes(rows, ref_rows, len(rows) / design_effect, max_word_count)
    for subcube in subcubes:
        proportion = measure_subcube(subcube, samples, exact, delta / len(subcubes))
        if proportion.is_significant:
            return proportion
    return None


def measure_subcube(
    subcube: Subcube, samples: SampleSplit, exact: ExactDistribution | None, delta: float
) -> ProportionTestResult[Subcube]:
    """Test `subcube` on the holdout, against the reference sampler if there is one and otherwise against `exact`."""
    if samples.ref_pilot is None:
        assert exact is not None
        expected = compute_subcube_mass(exact, subcube)
    else:
        pilot_members = match_packed_subcube(samples.ref_pilot, subcube)
        expected = float((pilot_members.sum() + 0.5) / (pilot_members.size + 1))
    return samples.measure_event(subcube, partial(match_packed_subcube, subcube=subcube), expected, delta)


def run_subcube_tests(
    subcubes: list[Subcube], samples: SampleSplit, exact: ExactDistribution, delta: float
) -> list[ProportionTestResult[Subcube]]:
    """Test each subcube on the holdout. The intervals hold simultaneously with probability 1 - `delta`."""
    return [measure_subcube(subcube, samples, exact, delta / len(subcubes)) for subcube in subcubes]


def compute_subcube_mass(exact: ExactDistribution, subcube: Subcube) -> float:
    return min(1.0, math.exp(exact.compute_log_mass(subcube)))


def limit_search_row_count(row_count: int, dimensions: int) -> int:
    return min(row_count, _MAX_CELL_COUNT // max(1, dimensions))


class AlternativeDistribution(NamedTuple):
    """The distribution caused by a known sampler bug, and the subcubes where it differs most from the reference."""

    subcubes: list[Subcube]
    masses: list[float]
    frequencies: Float64Array
    """The frequency of each column in draws from the alternative."""
    reference_frequencies: Float64Array


def build_alternative(
    exact: ExactDistribution, faulty: ExactDistribution, dimensions: int
) -> AlternativeDistribution | None:
    """Search for subcubes that separate the alternative `faulty` from the reference `exact`.

    Columns of `faulty` beyond `dimensions` are ignored. Returns None if no short subcube separates them.
    """
    row_count = limit_search_row_count(_ALTERNATIVE_ROW_COUNT, dimensions)
    generator = np.random.default_rng(0)
    alternative_rows, ref_rows = (
        draw_exact_rows(source, row_count, dimensions, generator) for source in (faulty, exact)
    )
    subcubes = [
        subcube
        for subcube in search_subcubes(alternative_rows, ref_rows, row_count)
        if abs(compute_subcube_mass(faulty, subcube) - compute_subcube_mass(exact, subcube)) > 1e-6
    ]
    if not subcubes:
        return None
    masses = [compute_subcube_mass(faulty, subcube) for subcube in subcubes]
    return AlternativeDistribution(subcubes, masses, alternative_rows.mean(axis=0), ref_rows.mean(axis=0))


class AlternativeTestResult(NamedTuple):
    proportion_test: ProportionTestResult[Subcube]
    alternative_mass: float
    """The mass of the tested subcube under the alternative."""
    position: float
    """The observed column and subcube frequencies, projected on the line from reference (0) to alternative (1)."""


def run_alternative_test(
    alternative: AlternativeDistribution,
    samples: SampleSplit,
    marginals: Float64Array,
    exact: ExactDistribution,
    delta: float,
) -> AlternativeTestResult:
    """Test the subcubes of `alternative` on all calls, whose column frequencies are `marginals`.

    The null hypothesis is `exact`, so an exact sampler is rejected with probability at most `delta`.
    """
    results = run_subcube_tests(alternative.subcubes, samples._replace(pilot_count=0), exact, delta)
    reference = np.append(alternative.reference_frequencies, [result.expected for result in results])
    deviation = np.append(marginals, [result.observed for result in results]) - reference
    direction = np.append(alternative.frequencies, alternative.masses) - reference
    position = float(deviation @ direction / (direction**2).sum())
    reported = next((result for result in results if result.is_significant), results[0])
    return AlternativeTestResult(
        reported._replace(p_value=select_most_significant(results).p_value),
        alternative.masses[results.index(reported)],
        position,
    )


def _score_deviations(observed: Float64Array, expected: Float64Array) -> Float64Array:
    """Return effect sizes, discounted for deficits.

    A deficit needs more calls to confirm than an excess, since one call with all rows in the subcube could offset it.
    """
    return compute_effect_size(observed, expected) * np.where(observed < expected, _DEFICIT_DISCOUNT, 1)


class _SubcubeCounter(NamedTuple):
    planes: UInt64Array
    row_mask: UInt64Array
    row_count: int

    def compute_extension_proportions(self, parents: list[Subcube]) -> Float64Array:
        """Return for each parent the proportions of rows in it with each column true, then with each false."""
        counts = np.empty((len(parents), 2, len(self.planes)), np.int64)
        _count_extensions(self.planes, self.row_mask, np.array(parents, np.int64), np.empty_like(self.row_mask), counts)
        return counts.reshape(len(parents), -1) / self.row_count


@jit_kernel(lambda planes, _, parents, *__: len(parents) * planes.size, allocates=False)
def _count_extensions(
    planes: UInt64Array, row_mask: UInt64Array, parents: Int64Array, parent_mask: UInt64Array, counts: Int64Array
) -> None:
    """Fill `counts`, which is indexed by [parent, is_negative, column]. `parent_mask` is scratch space."""
    for parent_index in range(len(parents)):
        member_count = 0
        for word_index in range(len(row_mask)):
            word = row_mask[word_index]
            for literal in parents[parent_index]:
                word &= planes[literal - 1, word_index] if literal > 0 else ~planes[-literal - 1, word_index]
            parent_mask[word_index] = word
            member_count += count_bits(word)
        for column in range(len(planes)):
            true_count = 0
            for word_index in range(len(row_mask)):
                true_count += count_bits(planes[column, word_index] & parent_mask[word_index])
            counts[parent_index, 0, column] = true_count
            counts[parent_index, 1, column] = member_count - true_count


def _create_counter(planes: UInt64Array, row_count: int) -> _SubcubeCounter:
    row_mask = pack_bit_planes(np.ones((row_count, 1), np.bool_))[0]
    return _SubcubeCounter(planes, row_mask, row_count)


def _select_columns(planes: UInt64Array, ref_planes: UInt64Array, row_count: int, ref_row_count: int) -> Int64Array:
    """Return distinct non-constant columns: at most `_MAX_COLUMN_COUNT`, ranked by marginal effect size."""
    observed = np.bitwise_count(planes).sum(axis=1) / row_count
    expected = np.bitwise_count(ref_planes).sum(axis=1) / ref_row_count
    first_columns = {
        plane.tobytes(): column for column, plane in reversed(list(enumerate(np.hstack([planes, ref_planes]))))
    }
    candidate_columns = np.array(
        [column for column in sorted(first_columns.values()) if 0 < observed[column] + expected[column] < 2], np.int64
    )
    effect_sizes = compute_effect_size(observed[candidate_columns], expected[candidate_columns])
    ranking = np.argsort(-effect_sizes, kind="stable")
    return np.sort(candidate_columns[ranking[:_MAX_COLUMN_COUNT]])


def _select_best_extensions(parents: list[Subcube], scores: Float64Array, beam_width: int) -> list[Subcube]:
    column_count = scores.shape[1] // 2
    extensions: dict[Subcube, None] = {}
    for parent_scores, parent in zip(scores, parents, strict=True):
        parent_scores.reshape(2, column_count)[:, [abs(literal) - 1 for literal in parent]] = -1
    # A subcube arises from at most MAX_SUBCUBE_LENGTH parents.
    candidate_count = min(int((scores >= 0).sum()), beam_width * MAX_SUBCUBE_LENGTH)
    top_indices = np.argpartition(-scores, candidate_count - 1, axis=None)[:candidate_count]
    for index in top_indices[np.argsort(-scores.ravel()[top_indices], kind="stable")].tolist():
        parent_index, literal_index = divmod(index, 2 * column_count)
        parent = parents[parent_index]
        is_negative, column = divmod(literal_index, column_count)
        extensions[tuple(sorted((*parent, -column - 1 if is_negative else column + 1), key=abs))] = None
    return list(extensions)[:beam_width]
