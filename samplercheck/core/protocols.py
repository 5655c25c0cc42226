"""The SUBCOND interfaces: the operations that an estimator or a check may request from a distribution."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from samplercheck.core.subcube import Rows, Subcube, match_subcube


class Sampler(Protocol):
    def draw(self, subcube: Subcube, count: int, seed: int) -> Rows:
        """Return at least `count` rows conditioned on `subcube`, as a pure function of the arguments if possible."""


class ExactDistribution(Sampler, Protocol):
    """A distribution with computable probabilities. `draw` returns exactly `count` independent rows."""

    def compute_log_probabilities(self, rows: Rows) -> NDArray[np.float64]:
        """Return the natural logarithm of each row's probability, which is -inf outside the support."""

    def compute_log_mass(self, subcube: Subcube) -> float:
        """Return the natural logarithm of the probability of `subcube`."""

    def compute_marginals(self) -> NDArray[np.float64] | None:
        """Return the probability that each column is true, or None if that is too expensive."""

    def find_open_columns(self) -> Rows:
        """Return a mask of the columns that take both values with positive probability."""

    def compute_hamming_distribution(self) -> NDArray[np.float64] | None:
        """Return the probability of each Hamming weight from 0 to the column count, or None if too expensive."""

    def enumerate_outcomes(self, max_count: float) -> Rows | None:
        """Return all solutions, or None if there are more than `max_count` or enumeration is too expensive."""


class MarkovKernel(Protocol):
    """A Markov kernel that leaves the target distribution exactly invariant."""

    def apply_transition(self, rows: Rows, seed: int, *, reverse: bool) -> Rows:
        """Return each row after one transition, or one of the time reversal. An invalid row stays as it is."""

    def find_valid_rows(self, rows: Rows) -> Rows:
        """Which rows have positive probability."""

    def compute_log_weights(self, rows: Rows) -> NDArray[np.float64]:
        """The log probability of each valid row, up to a constant. It is finite for every row."""

    def estimate_row_cost(self) -> int:
        """Return the approximate nanoseconds of a transition for each row, from operation counts alone."""


class Support(Protocol):
    """The set of outcomes that a sampler may return."""

    def intersects_subcube(self, subcube: Subcube) -> bool:
        """Return whether any outcome is in `subcube`."""

    def contains_rows(self, rows: Rows, subcube: Subcube = ()) -> Rows:
        """Return a mask of the rows that are outcomes in `subcube`. A shorter row is tested as a prefix."""


FeatureFunction = Callable[[Rows], NDArray[np.uint8]]
"""Maps rows to Boolean features, with shape (features, ceil(rows / 8)), packed in little-endian bit order."""


class PositiveMassSupport(NamedTuple):
    """The outcomes with positive probability. An exact sampler cannot be conditioned on a subcube of mass zero."""

    distribution: ExactDistribution

    def intersects_subcube(self, subcube: Subcube) -> bool:
        return self.distribution.compute_log_mass(subcube) > -np.inf

    def contains_rows(self, rows: Rows, subcube: Subcube = ()) -> Rows:
        return (self.distribution.compute_log_probabilities(rows) > -np.inf) & match_subcube(rows, subcube)
