"""The Monte Carlo solver.

Pilot runs select the algorithm and the intermediate models, and forecast the sample counts of an independent final
run.
"""

import math

from samplercheck.ising.divergence.chain_extension import extend_chains
from samplercheck.ising.divergence.definitions import Divergence
from samplercheck.ising.divergence.estimator import (
    DivergenceEstimate,
)
from samplercheck.ising.divergence.family_estimates import compute_estimates
from samplercheck.ising.divergence.model_family import ModelFamily
from samplercheck.ising.divergence.model_selection import select_models
from samplercheck.ising.divergence.result import DivergenceInterval
from samplercheck.ising.divergence.settings import MonteCarloSettings
from samplercheck.ising.mcmc.kernels import LANE_COUNT
from samplercheck.records.ising import DivergenceBasis
from samplercheck.runtime.task_runner import RunStopped
from samplercheck.runtime.thread_pool import ThreadPool

_MAX_SAMPLE_FRACTION = 0.1
_FORECAST_SAFETY_FACTOR = 1.15
_MAX_RETRY_COUNT = 3
_MAX_ROUND_COUNT = 12
# A divergence whose forecast exceeds this multiple of the budget is allocated no additional samples.
_MAX_FORECAST_TO_BUDGET_RATIO = 10


class MonteCarloSolver:
    """Estimates the divergences of `family` in one run, with shared intermediate models."""

    def __init__(self, family: ModelFamily, settings: MonteCarloSettings, thread_pool: ThreadPool) -> None:
        self._family = family
        self._settings = settings
        self._thread_pool = thread_pool

    def estimate_divergences(self) -> dict[str, DivergenceInterval]:
        """Return the interval of each divergence by name. A failed diagnostic or a timeout makes it unreliable."""
        family, intervals = self._family, {}
        try:
            select_models(family, self._settings, self._thread_pool)
            if family.active_divergences:
                intervals = self._run_final_sampling()
        except RunStopped:
            family.mark_unreliable(family.active_divergences, "--timeout ended the run before the checks were done")
        return family.unreliable_intervals | intervals

    def _run_final_sampling(self) -> dict[str, DivergenceInterval]:
        """The pilot samples determine the sample counts and are then discarded, so they cannot bias the estimates."""
        sample_counts = self._plan_sample_counts(compute_estimates(self._family, self._settings.delta), {})
        budget_fraction = min(
            1, (self._settings.max_samples - self._family.sample_count) / max(sum(sample_counts.values()), 1)
        )
        new_batches = [
            (model, batch_index)
            for t, model in self._family.models.items()
            for batch_index in model.add_chain_batches(budget_fraction * sample_counts[t])
        ]
        self._thread_pool.map_tasks(
            lambda task: task[0].advance_chain_batch(task[1], task[0].burn_in_step_count), new_batches
        )
        retry_counts = dict.fromkeys(self._family.models, _MAX_RETRY_COUNT)
        for round_number in range(1, _MAX_ROUND_COUNT + 1):
            sample_budget = self._settings.max_samples - self._family.sample_count
            limiting_option = extend_chains(self._family.models, sample_counts, sample_budget, self._thread_pool)
            is_final_round = limiting_option is not None or round_number == _MAX_ROUND_COUNT
            if sample_counts := self._run_diagnostics(
                dict.fromkeys(retry_counts, 0) if is_final_round else retry_counts, limiting_option
            ):
                continue
            estimates = compute_estimates(self._family, self._settings.delta)
            unconverged = {
                name: estimate
                for name, estimate in estimates.items()
                if not (estimate and self._has_converged(estimate))
            }
            current_counts = self._family.get_sample_counts()
            sample_counts = self._plan_sample_counts(unconverged, current_counts)
            if is_final_round or all(sample_counts[t] <= sample_count for t, sample_count in current_counts.items()):
                break
        return {
            divergence.name: self._build_interval(divergence, estimates[divergence.name], limiting_option)
            for divergence in self._family.active_divergences
        }

    def _run_diagnostics(self, retry_counts: dict[float, int], limiting_option: str | None) -> dict[float, float]:
        """Run the final diagnostics. Returns a larger sample count for each failed model that has a retry left."""
        sample_counts = {}
        for t, model in self._family.models.items():
            failure, is_too_short = model.get_diagnostic_failure()
            if failure and retry_counts[t]:
                retry_counts[t] -= 1
                sample_counts[t] = model.delta.size * (1.5 if is_too_short else 2)
                if not is_too_short:
                    model.clear_samples()
            elif failure:
                model.failure_reason = failure + (f" when {limiting_option} ended the run" if limiting_option else "")
        self._family.remove_failed_divergences()
        return {t: sample_count for t, sample_count in sample_counts.items() if t in self._family.models}

    def _forecast_sample_counts(self, estimate: DivergenceEstimate | None) -> dict[float, float]:
        sample_counts = self._family.get_sample_counts()
        return estimate.forecast_sample_counts(sample_counts, self._settings.epsilon) if estimate else {}

    def _plan_sample_counts(
        self, estimates: dict[str, DivergenceEstimate | None], current_counts: dict[float, int]
    ) -> dict[float, float]:
        sample_counts = {
            t: float(current_counts.get(t, model.min_step_count * LANE_COUNT))
            for t, model in self._family.models.items()
        }
        for estimate in estimates.values():
            forecast = self._forecast_sample_counts(estimate)
            if sum(forecast.values()) <= _MAX_FORECAST_TO_BUDGET_RATIO * self._settings.max_samples:
                for t, count in forecast.items():
                    sample_counts[t] = max(
                        sample_counts[t], _FORECAST_SAFETY_FACTOR * count, 1.1 * current_counts.get(t, 0)
                    )
        return sample_counts

    def _has_converged(self, estimate: DivergenceEstimate) -> bool:
        value, low, high = estimate.compute_log_interval()
        return max(value - low, high - value) <= math.log1p(self._settings.epsilon)

    def _build_interval(
        self, divergence: Divergence, estimate: DivergenceEstimate | None, limiting_option: str | None
    ) -> DivergenceInterval:
        if estimate is None or sum(estimate.unseen_state_margins.values()) > 0.5:
            reason = "states too rare to be drawn could outweigh all the samples, in which Delta hardly varies"
            return DivergenceInterval.create_unreliable(self._family.route, reason)
        if estimate.max_sample_fraction > _MAX_SAMPLE_FRACTION:
            return DivergenceInterval.create_unreliable(
                self._family.route, f"one sample makes up {estimate.max_sample_fraction:.0%} of the estimate"
            )
        log_interval = estimate.compute_log_interval()
        if log_interval[2] < divergence.compute_log_lower_bound(self._family.pair.tv_lower_bound):
            return DivergenceInterval.create_unreliable(
                self._family.route, "the estimate is below the paper's lower bound"
            )
        if not math.isfinite(log_interval[2]):
            return DivergenceInterval.create_unreliable(self._family.route, "the samples give no upper bound")
        models = self._family.get_required_models(divergence)
        converged = self._has_converged(estimate)
        note = None
        if not converged:
            forecast = sum(self._forecast_sample_counts(estimate).values())
            note = (
                f"{limiting_option or '--max-samples'} left it short of --epsilon, "
                f"which needs about {forecast:.1g} samples"
            )
            if (
                (max_anchor := max(divergence.anchors)) > 1
                and not divergence.is_renyi
                and self._family.uses_bridge_sampling
            ):
                note += f"; renyi:{max_anchor:g} is on a log scale, and costs far fewer"
        basis: DivergenceBasis = "iid" if all(model.has_independent_samples for model in models) else "mcmc"
        return DivergenceInterval(
            basis, self._family.route, log_interval, converged, note, tuple(sorted({model.oracle for model in models}))
        )
