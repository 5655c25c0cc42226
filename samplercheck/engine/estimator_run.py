"""Advances an estimator and keeps its latest valid bounds; runs several concurrently."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait

from samplercheck.estimators.base import Bounds, DistanceEstimator, PrecisionTarget, WorstPair
from samplercheck.records.progress import Progress, ProgressCallback
from samplercheck.records.tv import Distance
from samplercheck.runtime.task_runner import Deadline, RunStopped
from samplercheck.session.session import Session

_PROGRESS_INTERVAL_SECONDS = 0.1


class EstimatorRun:
    """One estimator on one session. Whenever and however it stops, its bounds are valid."""

    def __init__(
        self, distance_name: str, estimator: DistanceEstimator, session: Session, target: PrecisionTarget
    ) -> None:
        """`distance_name` is the distance that `bounds` refers to."""
        self.distance_name = distance_name
        self.display_name = distance_name
        self.estimator = estimator
        self.session = session
        self.target = target
        self.stop_reason: str | None = None
        self._confidence = estimator.get_confidence(target.delta)
        self._generator = estimator.estimate_bounds(session, target)
        self._bounds = dict.fromkeys(estimator.distance_names, Bounds())
        self._histories: dict[str, list[tuple[int, float, float]]] = {name: [] for name in estimator.distance_names}
        self._step_start_time: float | None = None
        self._finished_seconds = 0.0

    @property
    def bounds(self) -> Bounds:
        return self._bounds[self.distance_name]

    @property
    def worst_pairs(self) -> list[WorstPair]:
        return [pair for bounds in self._bounds.values() for pair in bounds.worst_pairs]

    def update_bounds(self) -> None:
        """Advance the estimator by one step, or set `stop_reason`."""
        self._step_start_time = time.monotonic()
        try:
            bounds = next(self._generator)
        except StopIteration as stop:
            self.stop_reason = stop.value
        except RunStopped as stop:
            self.stop_reason = str(stop)
        else:
            self._store_bounds(bounds)
        finally:
            self._finished_seconds = self._get_elapsed_seconds()
            self._step_start_time = None

    def run_until_stopped(self) -> None:
        while not self.stop_reason:
            self.update_bounds()
            if not self.stop_reason and all(
                bounds.is_byproduct or self._has_converged(bounds) for bounds in self._bounds.values()
            ):
                self.stop_reason = "precision"

    def discard_bounds(self, note: str) -> None:
        """Discard all bounds, because an assumption behind them has failed."""
        self._bounds = dict.fromkeys(self._bounds, Bounds(note=note))
        self._histories = {name: [] for name in self._histories}
        self.stop_reason = "inconsistent"

    def build_distances(self) -> dict[str, Distance]:
        """Return the record of each distance, by report key."""
        return {name: self._build_distance(name) for name in self._bounds}

    def get_progress(self) -> Progress:
        bounds, sample_count, seconds = self.bounds, self.session.counters.sample_count, self._get_elapsed_seconds()
        forecast_count, sample_budget = bounds.forecast_sample_count or 0, self.session.sample_budget
        required_count = min(forecast_count, sample_budget)
        remaining_seconds = None
        if required_count > sample_count > 0 and not self.stop_reason:
            remaining_seconds = seconds * (required_count / sample_count - 1)
        return Progress(
            self.display_name,
            *_clip_interval(bounds),
            sample_count,
            seconds,
            remaining_seconds,
            self.stop_reason,
            may_stop_early=forecast_count > sample_budget,
        )

    def _build_distance(self, name: str) -> Distance:
        bounds, counters, sample_budget = self._bounds[name], self.session.counters, self.session.sample_budget
        has_converged = self._has_converged(bounds) and self.stop_reason != "inconsistent"
        required_count = None
        if self.stop_reason not in ("precision", "decided") and bounds.forecast_sample_count is not None:
            required_count = float(round(bounds.forecast_sample_count))
        stop_reason = self.stop_reason or "interrupted"
        if bounds.is_byproduct and stop_reason != "inconsistent":
            stop_reason = "precision" if has_converged else "byproduct"
        lower, upper = _clip_interval(bounds)
        return Distance(
            estimate=self._get_point_estimate(bounds) if has_converged else None,
            lower=lower,
            upper=upper,
            converged=has_converged,
            stopped=stop_reason,
            samples=counters.sample_count,
            calls=counters.call_count,
            seconds=round(self._finished_seconds, 3),
            basis=bounds.basis,
            confidence=self._confidence,
            sampler_seconds=round(counters.sampler_seconds, 3),
            needed_samples=required_count,
            note=bounds.note,
            history=list(self._histories[name]),
            budget=max(0, int(sample_budget)) if math.isfinite(sample_budget) else None,
        )

    def _has_converged(self, bounds: Bounds) -> bool:
        # DistEstimate's width is 2 epsilon by construction, up to rounding. All of [0, 1] is never a result.
        return bounds.basis == "paper" or bounds.width <= min(2 * self.target.epsilon, 0.999)

    def _get_point_estimate(self, bounds: Bounds) -> float:
        """Return the most likely value among those within epsilon of both ends, and so of the distance."""
        if bounds.point_estimate is None:
            return (bounds.lower + bounds.upper) / 2
        epsilon = self.target.epsilon
        return min(
            max(bounds.point_estimate, bounds.lower, bounds.upper - epsilon), bounds.upper, bounds.lower + epsilon
        )

    def _store_bounds(self, bounds_by_name: Mapping[str, Bounds]) -> None:
        for name, bounds in bounds_by_name.items():
            if bounds.lower > bounds.upper:
                note = (
                    f"The lower bound {bounds.lower:.4f} passed the upper bound {bounds.upper:.4f}, so an assumption "
                    "failed: the sampler's calls may depend on each other, or drift."
                )
                bounds = Bounds(note=note)
                self.stop_reason = "inconsistent"
            self._bounds[name] = bounds
            history, interval = self._histories[name], _clip_interval(bounds)
            if not history or history[-1][1:] != interval:
                history.append((self.session.counters.sample_count, *interval))

    def _get_elapsed_seconds(self) -> float:
        start_time = self._step_start_time
        return self._finished_seconds + (time.monotonic() - start_time if start_time else 0.0)


def run_concurrently(
    functions: Sequence[Callable[[], object]],
    estimator_runs: Sequence[EstimatorRun],
    deadline: Deadline,
    progress: ProgressCallback | None,
) -> None:
    """Run each function in a thread, so that one's tasks occupy the workers while another plans.

    `progress` receives the state of `estimator_runs`. On Ctrl-C or an exception, `deadline` stops the other threads
    before the exception propagates.
    """
    with ThreadPoolExecutor(len(functions)) as threads:
        try:
            pending = {threads.submit(function) for function in functions}
            while pending:
                finished, pending = wait(pending, _PROGRESS_INTERVAL_SECONDS, FIRST_EXCEPTION)
                for future in finished:
                    future.result()
                if progress:
                    progress([estimator_run.get_progress() for estimator_run in estimator_runs])
        except BaseException:
            deadline.request_stop("interrupted")
            raise


def _clip_interval(bounds: Bounds) -> tuple[float, float]:
    return max(0.0, bounds.lower), min(1.0, bounds.upper)
