"""Limits the samples of the default method on a large problem, by a cost model that reads no clock."""

import math

from samplercheck.cnf.ddnnf.distribution import CircuitDistribution
from samplercheck.cnf.ddnnf.prefix_pool import MAX_POOL_SIZE
from samplercheck.engine.builder import AuditPlan
from samplercheck.engine.methods import OUTPUT_DISTANCE, SUBCOND_DISTANCE
from samplercheck.estimators.subcond.forecast import MAX_SMALL_COLUMN_COUNT
from samplercheck.records.settings import Settings
from samplercheck.samplers.builtin.exact import ExactSampler
from samplercheck.samplers.builtin.sts import STS, parse_pool_size
from samplercheck.session.sampler_handle import SamplerHandle

SELF_REDUCIBILITY = "self-reducibility"

_CPU_SECONDS_BY_PURPOSE = {OUTPUT_DISTANCE: 20.0, SUBCOND_DISTANCE: 10.0, SELF_REDUCIBILITY: 6.0}
_MAX_COLLIDING_LOG2_SOLUTION_COUNT = 40
_COLLIDING_OUTPUT_FACTOR = 3
"""With few enough solutions for rows to collide, more output samples can give an upper bound."""
_MIN_OUTPUT_CALL_COUNT = 80
_MAX_SMALL_CALL_SECONDS = 0.05
_SECONDS_PER_CALL = 2e-4
# Measured with CMSGen on feature models and circuits.
_SOLVER_SECONDS_PER_INPUT_BYTE = 6e-8
_SOLVER_SECONDS_PER_VALUE = 1.2e-7
_SOLVER_SECONDS_PER_CONFLICT = 6e-5
_EXACT_SECONDS_PER_VALUE = 1e-8
# STS, for each column: a constant, and a term for each edge of the circuit or for each column.
_STS_POOL_SECONDS, _STS_POOL_SECONDS_PER_EDGE = 1.7e-6, 2e-10
_STS_ARRAY_SECONDS, _STS_ARRAY_SECONDS_PER_EDGE, _STS_ARRAY_SECONDS_PER_COLUMN = 3e-5, 8e-9, 1e-7


def compute_sample_limits(plan: AuditPlan) -> dict[str, float]:
    """Return the maximum sample count for each session purpose that has one.

    There is none for a small problem, a recording, a method other than `both`, or a `max_samples` above the default.
    """
    settings, comparison, defaults = plan.settings, plan.comparison, Settings()
    if settings.method != defaults.method or settings.max_samples > defaults.max_samples or comparison.has_recording:
        return {}
    call_seconds = sum(_estimate_call_seconds(plan, handle) for handle in comparison.sampler_handles)
    if comparison.column_count <= MAX_SMALL_COLUMN_COUNT and call_seconds <= _MAX_SMALL_CALL_SECONDS:
        return {}
    precision_factor = max(1.0, defaults.epsilon / settings.epsilon) ** 3
    call_counts = {
        purpose: math.floor(precision_factor * seconds / call_seconds)
        for purpose, seconds in _CPU_SECONDS_BY_PURPOSE.items()
    }
    call_counts[OUTPUT_DISTANCE] = max(_MIN_OUTPUT_CALL_COUNT, call_counts[OUTPUT_DISTANCE])
    log2_solution_count = plan.problem.get_log2_solution_count()
    if log2_solution_count is not None and log2_solution_count <= _MAX_COLLIDING_LOG2_SOLUTION_COUNT:
        call_counts[OUTPUT_DISTANCE] *= _COLLIDING_OUTPUT_FACTOR
    if comparison.reference.kind == "mcmc":
        # That estimator also pays for the kernel, and limits its own rounds.
        del call_counts[OUTPUT_DISTANCE]
    return {purpose: call_count * comparison.rows_per_call for purpose, call_count in call_counts.items()}


def _estimate_call_seconds(plan: AuditPlan, handle: SamplerHandle) -> float:
    """Estimate the CPU seconds of one call. An unknown sampler is assumed to start a solver, as CMSGen does."""
    request, adapter = plan.samplers[handle.role]
    column_count = request.problem.dimensions
    if isinstance(adapter, ExactSampler):
        seconds = _EXACT_SECONDS_PER_VALUE * column_count * handle.batch_size
    elif isinstance(adapter, STS):
        seconds = _estimate_sts_seconds(handle, parse_pool_size(request.spec, STS.options), column_count)
    else:
        input_byte_count = len(request.problem.build_sampler_input().render_file(()))
        value_count = request.problem.column_map.variable_count * handle.batch_size
        seconds = _SOLVER_SECONDS_PER_INPUT_BYTE * input_byte_count + _SOLVER_SECONDS_PER_VALUE * value_count
        seconds += _SOLVER_SECONDS_PER_CONFLICT * request.problem.measure_solver_conflicts() * handle.batch_size
    return _SECONDS_PER_CALL + seconds


def _estimate_sts_seconds(handle: SamplerHandle, pool_size: int, column_count: int) -> float:
    """STS runs `prefix_pool` if there is a circuit and the pool fits a word, and otherwise tests arrays of prefixes."""
    circuit = handle.support.circuit if isinstance(handle.support, CircuitDistribution) else None
    edge_count = len(circuit.children) if circuit else 0
    if circuit and pool_size <= MAX_POOL_SIZE:
        round_count = math.ceil(handle.batch_size / pool_size)
        return round_count * column_count * (_STS_POOL_SECONDS + _STS_POOL_SECONDS_PER_EDGE * edge_count)
    return column_count * (
        _STS_ARRAY_SECONDS + _STS_ARRAY_SECONDS_PER_EDGE * edge_count + _STS_ARRAY_SECONDS_PER_COLUMN * column_count
    )
