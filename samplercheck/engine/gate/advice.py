"""What an undecided gate needs."""

import shlex

from samplercheck.engine.gate.distance_test import Condition
from samplercheck.engine.gate.plan import GatePlan

_MAX_FEASIBLE_SAMPLE_COUNT = 1e9
_ADVICE_BY_STOP_REASON = {
    "precision": "it needs a smaller --epsilon",
    "no progress": "more samples no longer narrow the interval",
}


def format_advice(condition: Condition, plan: GatePlan, max_samples: int) -> str:
    """Say which limit left `condition` undecided, and what to change."""
    estimators, bounds = condition.estimators, condition.bounds
    stop_reasons = {estimator.stop_reason for estimator in estimators}
    samplers = [handle for estimator in estimators for handle in estimator.session.comparison.sampler_handles]
    refusals = [handle.upper_bound_refusal for handle in samplers if handle.upper_bound_refusal]
    if refusals:
        return f"no upper bound is given, because {refusals[0]}. A pass needs independent rows, with their repeats"
    recorded_row_counts = [
        handle.recorded_call_count * handle.batch_size for handle in samplers if handle.recorded_call_count is not None
    ]
    available_count = min([max_samples, *recorded_row_counts])
    required_count = sum(estimator.bounds.forecast_sample_count or 0 for estimator in estimators)
    if required_count <= available_count:
        # Without a forecast from the estimator, the width is taken to shrink as the square root of the samples.
        gap = abs(bounds.upper + bounds.lower - 2 * condition.limit) + 1e-9
        required_count = available_count * min(100, max(2, (bounds.width / gap) ** 2))
    if plan.lacks_upper_bound or ("out of reach" in stop_reasons and required_count > _MAX_FEASIBLE_SAMPLE_COUNT):
        return format_reach_advice(plan)
    if plan.baseline and _is_baseline_too_wide(condition):
        return "the baseline's interval is too wide. Audit the old release with tv, a smaller --epsilon and --json"
    if "timeout" in stop_reasons:
        return "it needs a longer --timeout"
    if stop_reasons & {"budget", "out of reach", "not converging"}:
        if available_count < max_samples:
            return f"the file ended. About {float(f'{required_count:.2g}'):,.0f} rows in all would decide"
        return f"it needs a --max-samples of roughly {required_count:.0e}"
    for stop_reason, advice in _ADVICE_BY_STOP_REASON.items():
        if stop_reason in stop_reasons:
            return advice
    return f"the run was {estimators[0].stop_reason or 'interrupted'}"


def format_reach_advice(plan: GatePlan) -> str:
    """Explain that the output distance has no upper bound, and give a command that can pass."""
    comparison = plan.audits[0].comparison
    if comparison.exact_distribution is None:
        return f"it has no upper bound without an exact reference. {_format_marginal_advice(plan)}"
    subcond_advice = " (or --method subcond)" if comparison.supports_conditioning else ""
    return f"no upper bound on it is in reach for so many solutions. {_format_marginal_advice(plan)}{subcond_advice}"


def _format_marginal_advice(plan: GatePlan) -> str:
    criterion, settings = plan.criterion, plan.settings
    needs_old_release = plan.audits[0].comparison.reference.kind == "mcmc"
    if any(spec and spec.source is not None for spec in (criterion.test, criterion.ref, criterion.against)):
        reference_advice = " and the old release as ref" if needs_old_release else ""
        return f'To decide by the marginal distance, pass method="marginal"{reference_advice}'
    options = {
        "test": criterion.test,
        "ref": None if str(criterion.ref) == "waps" else criterion.ref,
        "against": criterion.against,
        "baseline": criterion.baseline.path if criterion.baseline else None,
        "max-tv": criterion.max_tv,
        "max-increase": criterion.max_increase,
    }
    if needs_old_release:
        limit = criterion.max_increase if criterion.max_tv is None else criterion.max_tv
        options = {"test": criterion.test, "ref": criterion.against or "OLD_RELEASE", "max-tv": limit}
    options |= {"sampling-set": settings.sampling_set, "beta": settings.beta, "format": settings.format}
    arguments = ["samplercheck", "gate", plan.problem.path, "--method", "marginal"]
    for name, value in options.items():
        if value is not None:
            arguments += [f"--{name}", str(value)]
    return f"To decide by the marginal distance, run: {shlex.join(arguments)}"


def _is_baseline_too_wide(condition: Condition) -> bool:
    new_width = condition.estimators[0].bounds.width
    return condition.bounds.width - new_width > 2 * new_width
