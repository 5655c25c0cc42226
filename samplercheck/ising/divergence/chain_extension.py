"""Advances the chains of all intermediate models together, within the sample budget and the timeout."""

import math

from samplercheck.ising.divergence.intermediate_model import MIN_STEP_COUNT, IntermediateModel
from samplercheck.ising.mcmc.kernels import LANE_COUNT
from samplercheck.runtime.task_runner import RunStopped
from samplercheck.runtime.thread_pool import ThreadPool

_STAGE_GROWTH = 1.3


def extend_chains(
    models: dict[float, IntermediateModel],
    sample_counts: dict[float, float],
    sample_budget: int,
    thread_pool: ThreadPool,
) -> str | None:
    """Sample until the models have `sample_counts`. Returns the option whose limit prevented that, if any."""
    step_counts = {}
    for t, model in models.items():
        missing_count = sample_counts.get(t, 0) - model.delta.size
        step_counts[t] = max(0, math.ceil(missing_count / (LANE_COUNT * len(model.chain_batches))))
    total_sample_count = sum(count * LANE_COUNT * len(models[t].chain_batches) for t, count in step_counts.items())
    fraction = min(1.0, max(0, sample_budget) / max(total_sample_count, 1))
    step_counts = {t: int(count * fraction) for t, count in step_counts.items()}
    # All models advance together in stages, so the diagnostics can still be run after a timeout.
    stage_count = math.ceil(math.log(max([1, *step_counts.values()]) / MIN_STEP_COUNT, _STAGE_GROWTH))
    completed_steps = dict.fromkeys(step_counts, 0)
    try:
        for stage in range(max(stage_count, 0), -1, -1):
            stage_fraction = _STAGE_GROWTH**-stage
            target_steps = {
                t: min(count, max(int(count * stage_fraction), models[t].min_step_count))
                for t, count in step_counts.items()
            }
            missing_steps = {t: target_steps[t] - completed_steps[t] for t in step_counts}
            _advance_chains(models, {t: count for t, count in missing_steps.items() if count > 0}, thread_pool)
            completed_steps = target_steps
    except RunStopped:
        return "--timeout"
    return "--max-samples" if fraction < 1 else None


def _advance_chains(
    models: dict[float, IntermediateModel], step_counts: dict[float, int], thread_pool: ThreadPool
) -> None:
    tasks = [(t, batch_index) for t in step_counts for batch_index in range(len(models[t].chain_batches))]
    traces = iter(
        thread_pool.map_tasks(lambda task: models[task[0]].advance_chain_batch(task[1], step_counts[task[0]]), tasks)
    )
    for t in step_counts:
        models[t].append_traces([next(traces) for _ in models[t].chain_batches])
