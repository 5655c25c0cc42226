"""Runs the estimators of a method concurrently, each on a fixed budget, so that no result depends on timing."""

import contextlib
from collections.abc import Callable, Sequence
from functools import partial

from samplercheck.engine.audit_run import AuditRun
from samplercheck.engine.estimator_run import EstimatorRun
from samplercheck.engine.methods import SUBCOND_DISTANCE, list_estimated_distances
from samplercheck.estimators.base import PrecisionTarget
from samplercheck.estimators.marginal.estimator import MarginalByproductEstimator
from samplercheck.estimators.output.estimator import OutputDistanceEstimator
from samplercheck.records.progress import ProgressCallback
from samplercheck.runtime.task_runner import RunStopped

_REDUCIBILITY_BUDGET_FRACTION = 0.1
_REDUCIBILITY_DELTA_FRACTION = 0.2


def estimate_method_distances(run: AuditRun, progress: ProgressCallback | None) -> None:
    """Estimate the distances of `run.settings.method`. With SUBCOND beside another, also test self-reducibility."""
    distance_names = list_estimated_distances(run.comparison, run.settings)
    sample_budget: float = run.sessions.count_remaining_samples()
    checks = []
    if SUBCOND_DISTANCE in distance_names and len(distance_names) > 1:
        delta = run.settings.delta * _REDUCIBILITY_DELTA_FRACTION
        checks.append(partial(run.check_self_reducibility, delta, sample_budget * _REDUCIBILITY_BUDGET_FRACTION))
        sample_budget *= 1 - _REDUCIBILITY_BUDGET_FRACTION
    estimate_distances(
        run, distance_names, sample_budget, progress, checks, with_marginals=run.settings.method == "both"
    )
    if run.runner.deadline.remaining_seconds < 0:
        run.sessions.require_response()


def estimate_distances(
    run: AuditRun,
    distance_names: Sequence[str],
    sample_budget: float,
    progress: ProgressCallback | None,
    concurrent_checks: Sequence[Callable[[], object]] = (),
    *,
    with_marginals: bool = True,
) -> None:
    """Divide `sample_budget` equally among the distances, and then verify that the calls were independent.

    With `with_marginals`, the rows of the output estimator also bound the marginal distances.

    Raises:
        DependentCallsError: They were not, so no interval of the run is valid.
    """
    target = PrecisionTarget(run.settings.epsilon, run.settings.delta)
    estimator_runs = [
        _start_estimator(run, name, target, sample_budget / len(distance_names), with_marginals)
        for name in distance_names
    ]
    run.run_concurrently([*concurrent_checks, *(estimator.run_until_stopped for estimator in estimator_runs)], progress)
    with contextlib.suppress(RunStopped):
        run.verifier.verify_independent_calls()


def _start_estimator(
    run: AuditRun, distance_name: str, target: PrecisionTarget, sample_budget: float, with_marginals: bool
) -> EstimatorRun:
    estimator_run = run.start_estimator(distance_name, target, sample_budget)
    if with_marginals and isinstance(estimator_run.estimator, OutputDistanceEstimator):
        estimator = MarginalByproductEstimator(estimator_run.estimator)
        run.estimator_runs[-1] = EstimatorRun(distance_name, estimator, estimator_run.session, target)
    return run.estimator_runs[-1]
