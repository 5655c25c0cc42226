"""Selects the route and the intermediate models of a Monte Carlo run, by pilot runs."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from samplercheck.ising.divergence.intermediate_model import IntermediateModel
from samplercheck.ising.divergence.model_family import ModelFamily
from samplercheck.ising.divergence.settings import MonteCarloSettings
from samplercheck.runtime.thread_pool import ThreadPool

# A pair is close if t Delta has a standard deviation below this, for every t that is needed.
_MAX_SMALL_DISTANCE_DEVIATION = 0.3
_MAX_MODEL_COUNT = 256
# The maximum distance between adjacent models, in standard deviations of Delta.
_MAX_GAP = 2.0
# The limit on spins and edges, summed over all models: about 2 GB.
_MAX_TOTAL_MODEL_SIZE = 2**25


class _Gap(NamedTuple):
    """Adjacent model positions, and the number of segments that would give each neighbouring pair enough overlap."""

    left_t: float
    right_t: float
    segment_count: int

    def list_interior_positions(self) -> list[float]:
        """Return the positions that divide the gap into equal segments, at most 8 per pass."""
        return [float(t) for t in np.linspace(self.left_t, self.right_t, min(self.segment_count, 8) + 1)[1:-1]]


def select_models(family: ModelFamily, settings: MonteCarloSettings, thread_pool: ThreadPool) -> None:
    """Set `family.route`, and add models until adjacent ones overlap. Raises RunStopped on timeout."""
    positions = {t for divergence in family.active_divergences for t in divergence.model_positions}
    _run_pilots(family, positions, settings, thread_pool)
    if not family.active_divergences:
        return
    family.route = "small-distance" if _is_close(family) else "large-distance"
    model_size = family.pair.mu.n + len(family.pair.mu.edges) // 2
    max_model_count = min(_MAX_MODEL_COUNT, _MAX_TOTAL_MODEL_SIZE // model_size)
    while family.uses_bridge_sampling and (gaps := _find_gaps(family)):
        required_model_count = len(family.models) + sum(gap.segment_count - 1 for gap in gaps)
        # Each new model can reveal further gaps, so a segment that exceeds the limit is abandoned early.
        if required_model_count > max_model_count or any(gap.right_t - gap.left_t < 1e-9 for gap in gaps):
            _abandon_outermost_gap(family, gaps)
        else:
            _run_pilots(family, {t for gap in gaps for t in gap.list_interior_positions()}, settings, thread_pool)
    family.remove_unused_models()


def _run_pilots(
    family: ModelFamily, positions: set[float], settings: MonteCarloSettings, thread_pool: ThreadPool
) -> None:
    plan = family.elimination_solver.plan if family.elimination_solver else None
    oracle = "elimination" if family.elimination_solver else settings.oracle
    models = [IntermediateModel(family.pair, t, plan, settings.seed, thread_pool) for t in sorted(positions)]
    # Half of the remaining budget is reserved for the final run.
    sample_budget = (settings.max_samples - family.sample_count) // (2 * len(models))
    family.add_models(models)
    thread_pool.map_tasks(lambda model: model.run_pilot(oracle, sample_budget), models)
    family.remove_failed_divergences()


def _is_close(family: ModelFamily) -> bool:
    """Evaluated at every anchor, because samples of mu may miss the states that dominate the other models."""
    max_abs_position = max(map(abs, family.models))
    means = [model.delta.mean() for model in family.models.values()]
    deviation = max(model.delta.std() for model in family.models.values())
    return max_abs_position * max(deviation, family.max_flip_change / 4, np.ptp(means)) < _MAX_SMALL_DISTANCE_DEVIATION


def _find_gaps(family: ModelFamily) -> list[_Gap]:
    """Return the pairs of adjacent models whose overlap is insufficient."""
    gaps = []
    for (left_t, left_model), (right_t, right_model) in pairwise(family.models.items()):
        # The second term detects a shift in Delta between two models that each have almost no variance.
        mean_shift = math.sqrt((right_t - left_t) * abs(right_model.delta.mean() - left_model.delta.mean()))
        gap = max((right_t - left_t) * max(left_model.delta.std(), right_model.delta.std()), mean_shift)
        if gap > _MAX_GAP:
            gaps.append(_Gap(left_t, right_t, max(2, math.ceil(mean_shift / (0.8 * _MAX_GAP)))))
    return gaps


def _abandon_outermost_gap(family: ModelFamily, gaps: list[_Gap]) -> None:
    """Mark the divergences that span the gap farthest from t = 1/2 as unreliable."""
    left_t, right_t, _ = max(gaps, key=lambda gap: abs(gap.left_t + gap.right_t - 1))
    affected_divergences = [
        divergence
        for divergence in family.active_divergences
        if min(divergence.model_positions) <= left_t and right_t <= max(divergence.model_positions)
    ]
    family.mark_unreliable(
        affected_divergences,
        f"the models at t = {left_t:.6g} and {right_t:.6g} need too many intermediate models between them",
    )
