"""Estimates the output distance: the TV distance between a sampler's unconditioned output and the reference."""

import itertools
import math
from collections.abc import Generator

import numpy as np

from samplercheck.core.call_store import CallStore
from samplercheck.estimators.base import (
    Bounds,
    BoundsGenerator,
    DistanceEstimator,
    NamedBoundsGenerator,
    PrecisionTarget,
    describe_upper_bound_refusals,
    name_bounds,
)
from samplercheck.estimators.output.ratio_model import DensityEstimates, RatioModel, fit_ratio_model
from samplercheck.estimators.output.scoring import (
    ScoredCalls,
    draw_scored_calls,
    monitor_calls,
    score_packed_rows,
)
from samplercheck.estimators.output.upper_bounds import (
    EmpiricalUpperBound,
    QuadraticUpperBound,
    RepeatedOutcomes,
    select_upper_bound,
)
from samplercheck.session.session import Session
from samplercheck.stats.alpha_spending import compute_delta_fraction
from samplercheck.stats.betting import BettingLowerBound, compute_predictable_bets
from samplercheck.stats.classifier import Classifier, get_max_training_row_count
from samplercheck.stats.collision_bound import UpperLimit

_PILOT_ROW_COUNT = 2048
_MIN_PILOT_CALL_COUNT = 12
_MIN_ROUND_CALL_COUNT = 48
_TRAINING_GROWTH_FACTOR = 3
_LOOK_GROWTH_FACTOR = 1.3
_LOWER_DELTA_FRACTION = 0.25
"""Fraction of delta for the lower bound. The upper bound needs more samples and receives the remainder."""
_FIRST_LOOK_FRACTION = 0.7
"""Fraction of the forecast call count at the first look. Forecasts are conservative, and a look spends little delta."""
_CHUNK_ROW_COUNT = 2**19
_TRAINING_FRACTION = 0.1
"""The number of training calls, as a fraction of the calls that the upper bound needs."""
_MAX_TRAINING_ROW_COUNT = 200_000
_MIN_CONVERGED_ROW_COUNT = 16_000
_MAX_FEASIBLE_SAMPLE_COUNT = 1e12
_MAX_OFFSET = 20.0
"""Below the logit at which densities are clipped."""


class OutputDistanceEstimator(DistanceEstimator):
    distance_names = ("output",)

    def estimate_bounds(self, session: Session, target: PrecisionTarget) -> NamedBoundsGenerator:
        return name_bounds(self.distance_names, estimate_output_distance(session, target))


def estimate_output_distance(session: Session, target: PrecisionTarget) -> BoundsGenerator:
    """Bound the output distance in rounds. Each trains on earlier calls, fixes its parameters, and scores new calls.

    Guarantee: all yielded bounds hold simultaneously with probability at least 1 - delta. The lower bound,
    P(A) - Q(A) on the learned set A, holds in finite samples. The upper bound does too if its basis is
    `finite-sample`; otherwise it is a guarded normal approximation. It needs about sqrt(solution count) samples,
    and remains 1 with fewer. Assumes only that calls are independent.

    Args:
        session: Draws the calls and tracks the budget. Its monitors receive every call.
        target: The precision and the error probability.

    Returns:
        A generator of bounds, whose return value is the stop reason: "budget", "out of reach" or "no progress".

    Raises:
        DependentCallsError: During iteration, if a monitor detects dependence between calls.
    """
    return _OutputRounds(session, target).iterate_bounds()


class _OutputRounds:
    def __init__(self, session: Session, target: PrecisionTarget) -> None:
        self._session = session
        self._target = target
        self._comparison = session.comparison
        self._refusal_note = describe_upper_bound_refusals(session.comparison)
        self._bounds = Bounds(note=self._refusal_note)
        self._is_beyond_any_budget = False
        self._lower_round_count = self._upper_round_count = 0
        self._distance_estimate = 0.0
        """The latest estimate of P(A) - Q(A)."""
        self._model_gap = math.inf
        """The excess of the latest upper estimate over `_distance_estimate`. Only a better model reduces it."""

    def iterate_bounds(self) -> BoundsGenerator:
        session, batch_size = self._session, self._comparison.test.batch_size
        pilot_call_count = min(
            max(_MIN_PILOT_CALL_COUNT, _PILOT_ROW_COUNT // batch_size), session.count_remaining_calls() // 4
        )
        if not pilot_call_count:
            return "budget"
        training_stores = [CallStore((packed,)) for packed in self._draw_calls(pilot_call_count, []).packed]
        while remaining_call_count := session.count_remaining_calls():
            training_call_count = training_stores[0].call_count
            previous_estimate = self._distance_estimate
            previous_gap = self._model_gap
            model = fit_ratio_model(session, training_stores)
            upper_bound, call_count, is_feasible = self._plan_round(model, training_call_count, remaining_call_count)
            round_stores = yield from self._run_round(model, upper_bound, call_count, training_call_count)
            if upper_bound is None:
                is_final = not is_feasible and self._has_lower_bound_converged(training_call_count, previous_estimate)
                yield self._bounds if is_feasible or is_final else self._defer_convergence()
                if is_final:
                    return "out of reach"
            training_stores = [
                training_store.append_chunks(*round_store.chunks)
                for training_store, round_store in zip(training_stores, round_stores, strict=True)
            ]
            if upper_bound and self._has_stalled(model, previous_gap):
                return "no progress"
        return "out of reach" if self._is_beyond_any_budget and not self._comparison.has_recording else "budget"

    def _defer_convergence(self) -> Bounds:
        """Keep a loose lower bound of the first round from ending the run: the second is cheap, and raises it."""
        bounds, epsilon = self._bounds, self._target.epsilon
        is_loose = self._lower_round_count == 1 and self._distance_estimate - bounds.lower > epsilon / 2
        if is_loose and self._target.threshold is None and self._session.count_remaining_calls():
            return bounds._replace(lower=self._target.cap_lower_bound(bounds.lower))
        return bounds

    def _draw_calls(self, call_count: int, classifiers: list[Classifier], base_row_count: int = 0) -> ScoredCalls:
        scored_calls = draw_scored_calls(self._session, call_count, classifiers, base_row_count)
        monitor_calls(self._session, scored_calls)
        return scored_calls

    def _get_half_width(self) -> float:
        return self._target.get_target_half_width(self._bounds, self._distance_estimate)

    def _plan_round(
        self, model: RatioModel, training_call_count: int, remaining_call_count: int
    ) -> tuple[EmpiricalUpperBound | QuadraticUpperBound | None, int, bool]:
        """Return the upper bound (None in a training round), the first call count, and whether a bound is feasible."""
        training_round_size = max(_MIN_ROUND_CALL_COUNT, (_TRAINING_GROWTH_FACTOR - 1) * training_call_count)
        if remaining_call_count < 1.5 * training_round_size:
            training_round_size = remaining_call_count
        if model.base_outcomes is None or self._refusal_note:
            return None, training_round_size, False
        target_width = 1.8 * self._get_half_width()
        upper_bound, forecast = select_upper_bound(
            self._comparison, model.estimate_densities(model.base_outcomes), target_width
        )
        forecast_sample_count = (
            self._session.counters.sample_count
            + forecast.call_count * (1 + _TRAINING_FRACTION) * self._comparison.rows_per_call
        )
        self._is_beyond_any_budget = forecast_sample_count > _MAX_FEASIBLE_SAMPLE_COUNT
        self._bounds = self._bounds._replace(
            forecast_sample_count=forecast_sample_count if math.isfinite(forecast_sample_count) else None
        )
        if forecast.min_call_count > remaining_call_count:
            return None, training_round_size, False
        call_count = min(forecast.call_count, remaining_call_count)
        target_training_count = min(
            _TRAINING_FRACTION * call_count, _MAX_TRAINING_ROW_COUNT / self._comparison.test.batch_size
        )
        threshold = self._target.threshold
        # The lower bound needs far fewer calls, and alone can fail a gate or meet epsilon at a distance near 1.
        is_lower_bound_first = (
            self._distance_estimate > (1 - target_width if threshold is None else threshold)
            or not self._lower_round_count
        )
        needs_training = 1.5 * training_call_count < target_training_count or (
            is_lower_bound_first and training_call_count < call_count
        )
        if needs_training and training_round_size + forecast.min_call_count < remaining_call_count:
            return None, training_round_size, True
        first_look_count = math.ceil(
            max(training_call_count, _FIRST_LOOK_FRACTION * call_count, forecast.min_call_count)
        )
        return upper_bound, min(remaining_call_count, first_look_count), True

    def _run_round(
        self,
        model: RatioModel,
        upper_bound: EmpiricalUpperBound | QuadraticUpperBound | None,
        call_count: int,
        training_call_count: int,
    ) -> Generator[Bounds, None, list[CallStore]]:
        """Yield bounds at geometrically growing call counts, and return the round's calls.

        A round without `upper_bound` has one look, whose bounds the caller yields.

        The call count and the fraction of delta of every look are fixed before the first call is drawn.
        """
        session, comparison = self._session, self._comparison
        self._lower_round_count += 1
        if upper_bound is not None:
            self._upper_round_count += 1
        lower_delta = (
            self._target.delta * _LOWER_DELTA_FRACTION * compute_delta_fraction(self._lower_round_count, offset=2)
        )
        upper_delta = (
            self._target.delta
            * (1 - _LOWER_DELTA_FRACTION)
            * compute_delta_fraction(max(1, self._upper_round_count), offset=0.4)
        )
        lower = BettingLowerBound(lower_delta)
        base_row_count = min(comparison.test.batch_size, math.ceil(400 / self._get_half_width() ** 2 / call_count))
        max_call_count = session.count_remaining_calls()
        chunk_call_count = max(1, _CHUNK_ROW_COUNT // comparison.rows_per_call)
        round_stores = [CallStore() for _ in comparison.sampler_handles]
        scores = np.empty(0)
        call_terms = []
        for look_number in itertools.count(1):
            scored_count = len(scores)
            look_call_count = min(max_call_count, math.ceil(call_count * _LOOK_GROWTH_FACTOR ** (look_number - 1)))
            for start in range(scored_count, look_call_count, chunk_call_count):
                scored_calls = self._draw_calls(
                    min(chunk_call_count, look_call_count - start), model.classifiers, base_row_count
                )
                estimates = [model.estimate_densities(scored) for scored in scored_calls.scored]
                test_fractions, ref_fractions = (
                    self._find_oversampled(model, estimate).mean(axis=1) for estimate in estimates[:2]
                )
                scores = np.append(scores, test_fractions - ref_fractions)
                if upper_bound:
                    call_terms.append(upper_bound.compute_call_terms(estimates))
                round_stores = [
                    store.append_chunks(packed) for store, packed in zip(round_stores, scored_calls.packed, strict=True)
                ]
            lower.add_scores(scores[scored_count:], compute_predictable_bets(scores, lower_delta)[scored_count:])
            self._distance_estimate = float(scores.mean())
            self._bounds = self._bounds._replace(
                lower=max(self._bounds.lower, lower.value), point_estimate=self._distance_estimate
            )
            if upper_bound:
                repeated_outcomes = self._score_repeated_outcomes(
                    model, round_stores, repeated_only=upper_bound.uses_collisions
                )
                delta = upper_delta * compute_delta_fraction(look_number, offset=2)
                limit = upper_bound.compute_limit(np.concatenate(call_terms), repeated_outcomes, delta)
                self._update_upper_bound(limit, upper_bound.basis)
            if upper_bound is None:
                break
            yield self._bounds
            is_model_limited = (
                limit is not None
                and self._model_gap > 1.2 * self._get_half_width()
                and look_call_count >= training_call_count
            )
            is_budget_exhausted = not session.count_remaining_calls() or look_call_count == max_call_count
            if is_model_limited or is_budget_exhausted or look_call_count > 40 * training_call_count:
                break
        return round_stores

    def _find_oversampled(self, model: RatioModel, estimates: DensityEstimates) -> np.ndarray:
        """Return a mask of the set A.

        With very many solutions, the exact draws that normalize the density can miss all of a far sampler's mass. The
        density is then too high by its offset, and A would include typical outcomes of the reference.
        """
        if self._is_beyond_any_budget and len(model.densities) == 1:
            offset = min(_MAX_OFFSET, max(0.0, model.densities[0].offset))
            estimates = estimates._replace(ref=estimates.ref * math.exp(offset))
        return estimates.find_oversampled()

    def _score_repeated_outcomes(
        self, model: RatioModel, call_stores: list[CallStore], *, repeated_only: bool
    ) -> RepeatedOutcomes:
        merged_store = CallStore(tuple(chunk for store in call_stores for chunk in store.chunks))
        keys = merged_store.find_keys(repeated_only=repeated_only)
        outcomes = model.estimate_densities(
            score_packed_rows(self._session, model.classifiers, merged_store.find_rows_by_key(keys))
        )
        return RepeatedOutcomes(call_stores, keys, outcomes, self._comparison.is_builtin)

    def _update_upper_bound(self, limit: UpperLimit | None, basis: str) -> None:
        if limit:
            self._model_gap = limit.point_estimate - limit.sampling_error / 3 - self._distance_estimate
            self._bounds = self._bounds._replace(residual_upper_bound=limit.point_estimate - limit.sampling_error)
            if limit.upper < self._bounds.upper:
                self._bounds = self._bounds._replace(upper=max(0.0, limit.upper), basis=basis)

    def _has_lower_bound_converged(self, training_call_count: int, previous_estimate: float) -> bool:
        half_width = self._get_half_width()
        training_row_count = training_call_count * self._comparison.test.batch_size
        is_tight = (
            self._distance_estimate - self._bounds.lower < half_width / 2
            and self._distance_estimate - previous_estimate < half_width / 4
        )
        # Beyond the classifier's row limit, a further round would fit no better a model.
        max_row_count = min(_MAX_TRAINING_ROW_COUNT, get_max_training_row_count(self._comparison.column_count))
        return (training_row_count >= _MIN_CONVERGED_ROW_COUNT and is_tight) or training_row_count >= max_row_count

    def _has_stalled(self, model: RatioModel, previous_gap: float) -> bool:
        """Return whether more training left the model gap unchanged, and the budget is too small to use counts."""
        assert model.base_outcomes is not None
        remaining_row_count = self._session.count_remaining_calls() * self._comparison.test.batch_size
        has_informative_counts = (
            math.log(remaining_row_count + 1) + float(np.median(model.base_outcomes.base_log_probabilities)) > 0
        )
        return (
            not has_informative_counts
            and 2 * self._get_half_width() < self._model_gap < math.inf
            and 0.9 < self._model_gap / previous_gap < 1.1
        )
