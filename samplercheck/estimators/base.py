"""The interface of a distance estimator: its precision target, and the bounds that it yields."""

from collections.abc import Generator, Iterable, Mapping
from typing import NamedTuple, Protocol

from samplercheck.session.comparison import Comparison
from samplercheck.session.session import Session

_MAX_THRESHOLD_HALF_WIDTH = 0.15
_REFINEMENT_FACTOR = 0.7


class WorstPair(NamedTuple):
    """Empirical values of a pair that was selected for its distance, which therefore overstates the true one."""

    columns: tuple[int, int]
    """From 0. They are equal if the problem has one column."""
    distance: float
    observed: tuple[float, ...]
    """The frequencies under P of the values 00, 01, 10 and 11; the first column is the left digit."""
    expected: tuple[float, ...]
    """The same under Q."""


class Bounds(NamedTuple):
    lower: float = 0.0
    upper: float = 1.0
    basis: str = "none"
    """What the upper bound rests on: `finite-sample`, `normal approximation`, `paper`, or `none` if there is none."""
    forecast_sample_count: float | None = None
    """The total number of samples that the target is forecast to need."""
    note: str = ""
    point_estimate: float | None = None
    """The most likely value, where the estimator has a better one than the midpoint."""
    residual_upper_bound: float = 0.0
    """The upper estimate minus its sampling error. It is no bound, but evidence that the distance is this large."""
    worst_pairs: tuple[WorstPair, ...] = ()
    """For the marginal distance: the most distant first."""
    is_byproduct: bool = False
    """The bounds come from the rows of another distance, and the run does not wait for them to converge."""

    @property
    def width(self) -> float:
        return self.upper - self.lower


BoundsGenerator = Generator[Bounds, None, str]
"""Yields ever narrower bounds on one distance, and returns the stop reason if it can go no further."""

NamedBoundsGenerator = Generator[Mapping[str, Bounds], None, str]
"""The same for several distances, by report key."""


class PrecisionTarget(NamedTuple):
    epsilon: float
    delta: float
    threshold: float | None = None
    """For a gate: only the side of this value on which the distance lies matters."""

    def get_target_half_width(self, bounds: Bounds, centre: float) -> float:
        """Return the half-width to plan for, if the distance is near `centre`.

        Once `bounds` meet `epsilon`, the target shrinks in steps, so that a caller can keep narrowing them.
        """
        half_width = self.epsilon
        if self.threshold is not None:
            return min(_MAX_THRESHOLD_HALF_WIDTH, max(half_width, abs(self.threshold - centre) / 2))
        while 1e-6 < bounds.width <= 2 * half_width:
            half_width *= _REFINEMENT_FACTOR
        return half_width

    def cap_lower_bound(self, lower: float) -> float:
        """Return `lower`, reduced if necessary so that the interval up to 1 does not meet `epsilon` and end the run."""
        return min(lower, max(0.0, 1 - 2.01 * self.epsilon))


class DistanceEstimator(Protocol):
    """Bounds one or more distances. `engine/methods.py` lists the estimators of each `--method`."""

    distance_names: tuple[str, ...]
    """The report keys that it fills."""

    def get_skip_reason(self, comparison: Comparison) -> str | None:
        """Return why it cannot run on `comparison`, or None. Draws no samples."""
        return None

    def estimate_bounds(self, session: Session, target: PrecisionTarget) -> NamedBoundsGenerator:
        """Yield bounds that all hold at once, so that the caller may stop at any of them."""

    def get_confidence(self, delta: float) -> float:
        """Return the probability with which the bounds hold."""
        return 1 - delta


def name_bounds(distance_names: Iterable[str], generator: BoundsGenerator) -> NamedBoundsGenerator:
    """Yield each of the generator's bounds under all `distance_names`, and return its stop reason."""
    while True:
        try:
            yield dict.fromkeys(distance_names, next(generator))
        except StopIteration as stop:
            return stop.value


def find_unconditionable_sampler(comparison: Comparison) -> str | None:
    """Return the skip reason of an estimator that needs unit clauses, or None."""
    if comparison.reference.kind == "mcmc":
        return "--ref mcmc has no conditional probabilities, so only --method output applies"
    for handle in comparison.sampler_handles:
        if not handle.supports_conditioning:
            return f"{handle.name} cannot be conditioned, so only --method output applies"
    return None


def describe_upper_bound_refusals(comparison: Comparison) -> str:
    """Return the note that says why the samplers' rows support no upper bound, or "" if they do."""
    reasons = [handle.upper_bound_refusal for handle in comparison.sampler_handles if handle.upper_bound_refusal]
    return " ".join(f"No upper bound is given: {reason}." for reason in reasons)
