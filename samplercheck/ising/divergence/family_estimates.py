"""Estimates every active divergence from the current samples of a `ModelFamily`."""

import math
from collections.abc import Callable
from itertools import pairwise

from samplercheck.ising.divergence.estimator import (
    DivergenceEstimate,
    ModelSamples,
    estimate_divergence,
    estimate_renyi,
)
from samplercheck.ising.divergence.model_family import ModelFamily
from samplercheck.ising.divergence.partition_ratios import (
    LinearizedEstimate,
    estimate_bennett_ratio,
    estimate_importance_ratio,
)

_MIN_OVERLAP = 0.1


def compute_estimates(family: ModelFamily, delta: float) -> dict[str, DivergenceEstimate | None]:
    """Return the estimates by name. A divergence whose models overlap too little is marked unreliable instead."""
    get_log_z_ratio = _estimate_log_z_ratios(family)
    if not family.active_divergences:
        return {}
    log_z_ratio = get_log_z_ratio(1)

    def get_log_moment(t: float) -> LinearizedEstimate:
        if family.elimination_solver:
            return LinearizedEstimate(family.elimination_solver.compute_log_moment(t))
        return LinearizedEstimate(0.0) if t in (0, 1) else get_log_z_ratio(t) + log_z_ratio * -t

    anchors = {t for divergence in family.active_divergences for t in family.get_anchors(divergence)}
    samples_by_position = {}
    for t in anchors:
        model = family.models[t]
        samples_by_position[t] = ModelSamples(
            model.delta, get_log_moment(t), *model.compute_spin_flip_statistics(), *model.cluster_flips
        )
    estimates = {}
    for divergence in family.active_divergences:
        estimate = estimate_divergence(
            divergence,
            {t: samples_by_position[t] for t in family.get_anchors(divergence)},
            log_z_ratio,
            family.max_flip_change,
            delta,
        )
        if (
            estimate
            and divergence.order
            and family.uses_bridge_sampling
            and divergence.needs_moment(estimate.log_estimate.value)
        ):
            estimate = estimate_renyi(divergence, get_log_moment(divergence.order), family.get_sample_counts(), delta)
        estimates[divergence.name] = estimate
    return estimates


def _estimate_log_z_ratios(family: ModelFamily) -> Callable[[float], LinearizedEstimate]:
    """Return psi(t) = ln(Z_t / Z_0), valid at every model with bridge sampling, and otherwise at t = 1 only."""
    if not family.uses_bridge_sampling:
        return lambda _: (
            LinearizedEstimate(family.elimination_solver.log_z_ratio)
            if family.elimination_solver
            else estimate_importance_ratio(family.models[0].delta)
        )
    log_ratios = {}
    for (left_t, left_model), (right_t, right_model) in pairwise(list(family.models.items())):
        log_ratios[left_t], overlap = estimate_bennett_ratio(left_t, left_model.delta, right_t, right_model.delta)
        if overlap < _MIN_OVERLAP:
            outer_model = right_model if right_t > 0 else left_model
            outer_model.failure_reason = (
                f"the samples at t = {left_t:.6g} and {right_t:.6g} overlap by {overlap:.2g}, below {_MIN_OVERLAP}"
            )
    family.remove_failed_divergences()

    def get_log_z_ratio(t: float) -> LinearizedEstimate:
        path_ratios = (ratio for left_t, ratio in log_ratios.items() if min(t, 0) <= left_t < max(t, 0))
        return sum(path_ratios, LinearizedEstimate(0.0)) * math.copysign(1, t)

    return get_log_z_ratio
