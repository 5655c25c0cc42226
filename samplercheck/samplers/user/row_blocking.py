"""Arranges a recording's rows so that blocks of consecutive rows can be scored as independent calls.

Positive dependence between blocks makes both bounds wrong, so blocks must contain it or the recording is refused.
Negative dependence (sampling without replacement) removes collisions, which lowers the upper bound only: it is
contained in blocks where possible, and otherwise the upper bound is refused.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from samplercheck.core.subcube import Rows
from samplercheck.stats.dependence import serial_dependence
from samplercheck.stats.dependence.autocorrelation import Collisions, FeatureAutocovariance
from samplercheck.stats.dependence.serial_dependence import BLOCK_MARGIN, MIN_TESTED_BLOCKS, RowLabels

_MIN_BLOCK_COUNT = 16
_MAX_DEINTERLEAVE_COUNT = 3
_MIN_REPLICATED_OUTCOMES = 24
"""The counts of this many outcomes have a common divisor by chance with probability about 2^-24."""
_OVERLAP_TRIPLE_DEFICIT = 0.75
"""Two runs without replacement lack all their triples, and three runs lack half."""
_ENUMERATION_SIZES = range(4, 1000)
_COLLISION_DEFICIT_REASON = "rows repeat less often than independent samples do, as in sampling without replacement"
_REPLAY_REASON = "the recording repeats a sequence of its own rows"


class DependentRowsError(Exception):
    """No arrangement of the rows gives independent blocks."""


class Arrangement(NamedTuple):
    """The selection, order and block constraints under which a recording is scored."""

    indices: RowLabels
    """The rows to score, in order."""
    block_length: int
    """Blocks must be at least this long."""
    alignment: int
    """Block lengths must be multiples of this, or the blocks would split a chain or a permutation."""
    notes: list[str]
    upper_bound_refusal: str


class Arranger:
    """Holds the current selection and order of the rows. Call one of the two `arrange` methods, once."""

    def __init__(self, rows: Rows, labels: RowLabels, is_valid: Rows, solution_count: float) -> None:
        self._rows = rows
        self._labels = labels
        self._is_valid = is_valid
        self._solution_count = solution_count
        self._indices = np.arange(len(rows))
        self._notes: list[str] = []
        self._upper_bound_refusal = ""

    def arrange_shuffled(self, generator: np.random.Generator) -> Arrangement:
        """Shuffle rows whose sampling order is unknown. Only their multiplicities can be tested."""
        self._notes.append("It was shuffled first, as its order is by value; that assumes independent rows.")
        self._indices = generator.permutation(self._indices)
        self._check_multiplicities(Collisions(self._labels), generator)
        return self._build_arrangement(1, 1)

    def arrange_in_order(
        self, round_length: int, get_features: Callable[[Rows], Rows], generator: np.random.Generator
    ) -> Arrangement:
        """Find a block length for rows that are in sampling order.

        Args:
            round_length: The number of rows in one independent round of the sampler, or 1.
            get_features: Maps rows to the features whose autocovariance is tested.
            generator: Shuffles the remaining rows if duplicated runs are removed.

        Raises:
            DependentRowsError: No block length contains the positive dependence.
        """
        alignment = self._find_permutation_length()
        if alignment == 1 and round_length == 1:
            self._remove_enumeration_prefix()
        for _ in range(_MAX_DEINTERLEAVE_COUNT + 1):
            rows, labels = self._rows[self._indices], self._labels[self._indices]
            if len(rows) < MIN_TESTED_BLOCKS * alignment:
                alignment = 1
            block_length = serial_dependence.find_independent_length(rows, labels, get_features, alignment)
            collisions = Collisions(labels)
            features = FeatureAutocovariance(rows, labels, get_features)
            known_radius = max(alignment - 1, (block_length or 0) // BLOCK_MARGIN)
            radius = _extend_radius(known_radius, len(rows), [collisions.score_excess, features.score_excess])
            is_contained = block_length is not None and _fits_blocks(radius, known_radius, len(rows), _MIN_BLOCK_COUNT)
            spikes = [
                statistic.find_spike(radius if is_contained else alignment - 1) for statistic in (features, collisions)
            ]
            lags = [spike.lag for spike in spikes if spike and (is_contained or spike.is_isolated)]
            if lags:
                alignment = self._deinterleave_chains(min(lags))
                round_length = 1
                continue
            if block_length is None or not is_contained:
                break
            radius = self._check_collision_deficit(collisions, radius, generator)
            if radius > known_radius:
                block_length = max(block_length, BLOCK_MARGIN * radius)
            length_multiple = max(alignment, round_length)
            block_length = min(len(self._indices), length_multiple * math.ceil(block_length / length_multiple))
            return self._build_arrangement(block_length, alignment)
        raise DependentRowsError

    def _build_arrangement(self, block_length: int, alignment: int) -> Arrangement:
        if self._upper_bound_refusal == _COLLISION_DEFICIT_REASON:
            self._notes.append("It has too few repeats, so it is assumed to be drawn without replacement.")
        return Arrangement(self._indices, block_length, alignment, self._notes, self._upper_bound_refusal)

    def _find_permutation_length(self) -> int:
        """Return the number of outcomes if the rows are successive permutations of them; otherwise 1."""
        outcome_count = int(self._labels.max()) + 1
        permutation_count = len(self._labels) // outcome_count
        table = self._labels[: permutation_count * outcome_count].reshape(permutation_count, outcome_count)
        if permutation_count < 2 or (np.sort(table, axis=1) != np.arange(outcome_count)).any():
            return 1
        return outcome_count

    def _remove_enumeration_prefix(self) -> None:
        """Drop a prefix that enumerates all solutions. For independent rows, dropping a chance match adds no bias."""
        if self._solution_count not in _ENUMERATION_SIZES or self._solution_count >= len(self._labels):
            return
        count = int(self._solution_count)
        if self._is_valid[:count].all() and len(np.unique(self._labels[:count])) == count:
            self._notes.append(f"Its first {count} rows list every solution, as UniGen's do, and are left out.")
            self._indices = self._indices[count:]

    def _deinterleave_chains(self, lag: int) -> int:
        """Reorder the rows as `lag` consecutive chains, and return the chain length."""
        labels = self._labels[self._indices]
        step_count = len(self._indices) // lag
        if step_count == 1 or np.array_equal(labels[lag:], labels[:-lag]):
            # Whether the sampler or the user repeated the rows is unknown. A lower bound from one copy holds for both.
            self._notes.append(f"Its rows recur at lag {lag:,}, so only {lag:,} rows are scored.")
            self._indices = self._indices[:lag]
            self._upper_bound_refusal = _REPLAY_REASON
            return 1
        if MIN_TESTED_BLOCKS * (len(labels) % lag) > len(labels):
            self._upper_bound_refusal = (
                f"its last {len(labels) % lag:,} rows are an incomplete step of {lag:,} interleaved chains"
            )
        self._notes.append(f"Its rows correlate at lag {lag:,}, so they were regrouped as {lag:,} interleaved chains.")
        self._indices = self._indices[: step_count * lag].reshape(step_count, lag).T.ravel()
        return step_count

    def _check_collision_deficit(self, collisions: Collisions, radius: int, generator: np.random.Generator) -> int:
        """Return a radius that contains the collision deficit, or refuse the upper bound and return `radius`."""
        row_count = len(self._indices)
        deficit_radius = _extend_radius(radius, row_count, [collisions.score_deficit])
        if _fits_blocks(deficit_radius, radius, row_count, MIN_TESTED_BLOCKS):
            radius = deficit_radius
        else:
            self._upper_bound_refusal = self._upper_bound_refusal or _COLLISION_DEFICIT_REASON
        if radius:
            self._check_birthday_minimum(collisions, radius)
            return radius
        if collisions.has_periodic_deficit():
            self._upper_bound_refusal = self._upper_bound_refusal or _COLLISION_DEFICIT_REASON
        self._check_multiplicities(collisions, generator)
        return radius

    def _check_birthday_minimum(self, collisions: Collisions, radius: int) -> None:
        if collisions.is_below_birthday_minimum(radius, int(self._is_valid[self._indices].sum()), self._solution_count):
            self._upper_bound_refusal = self._upper_bound_refusal or _COLLISION_DEFICIT_REASON

    def _check_multiplicities(self, collisions: Collisions, generator: np.random.Generator) -> None:
        """Test the multiplicities of rows that are scored as independent of each other, whether shuffled or not."""
        self._check_birthday_minimum(collisions, 0)
        labels = self._labels[self._indices]
        counts = np.bincount(labels)
        copy_count = int(np.gcd.reduce(counts))
        triple_deficit = collisions.measure_triple_deficit()
        if triple_deficit or self._has_deficit_among_rare_rows(labels):
            self._upper_bound_refusal = self._upper_bound_refusal or _COLLISION_DEFICIT_REASON
        if copy_count > 1 and np.count_nonzero(counts) >= _MIN_REPLICATED_OUTCOMES:
            self._notes.append(f"Every row count is a multiple of {copy_count:,}, so one copy of the rows is scored.")
            self._indices = generator.permutation(self._indices[np.argsort(labels)][::copy_count])
            self._upper_bound_refusal = _REPLAY_REASON
        elif triple_deficit > _OVERLAP_TRIPLE_DEFICIT:
            # Two overlapping copies of one run look like two runs without replacement, but their repeats show no bias.
            self._notes.append("Its rows occur twice but hardly ever three times, so each is scored once.")
            self._indices = generator.permutation(self._indices[np.unique(labels, return_index=True)[1]])

    def _has_deficit_among_rare_rows(self, labels: RowLabels) -> bool:
        """A few frequent outcomes can have most of the collisions, and hide a deficit among the others."""
        uniform_count = len(labels) / self._solution_count
        is_rare = np.bincount(labels)[labels] <= uniform_count + 6 * math.sqrt(uniform_count) + 8
        if is_rare.all() or not is_rare.any():
            return False
        collisions = Collisions(labels[is_rare])
        valid_count = int(self._is_valid[self._indices][is_rare].sum())
        if collisions.is_below_birthday_minimum(0, valid_count, self._solution_count):
            return True
        return _extend_radius(0, int(is_rare.sum()), [collisions.score_deficit]) > 0


def _extend_radius(radius: int, row_count: int, scorers: list[Callable[[int, int], float]]) -> int:
    """Grow `radius` to the most significant band of lags beyond it, until no band scores above 1."""
    max_lags = (
        [row_count >> shift for shift in range(1, row_count.bit_length())] if row_count >= _MIN_BLOCK_COUNT else []
    )
    while True:
        bands = [(score(radius, lag), lag) for lag in max_lags if lag > radius for score in scorers]
        best_score, best_lag = max(bands, default=(0.0, 0))
        if best_score <= 1:
            return radius
        radius = best_lag


def _fits_blocks(radius: int, accepted_radius: int, row_count: int, min_block_count: int) -> bool:
    return radius == accepted_radius or BLOCK_MARGIN * radius * min_block_count <= row_count
