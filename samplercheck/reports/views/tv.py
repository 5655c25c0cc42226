"""The view of a `tv` record: a document, and a CSV row."""

from collections.abc import Iterable, Iterator
from pathlib import PurePath

from samplercheck.core.formatting import format_percent
from samplercheck.records.explain import ExplainRecord
from samplercheck.records.tv import DISTANCE_TITLES, Distance, InvalidExample, TvRecord
from samplercheck.reports import number_format
from samplercheck.reports.document import BlankLine, Column, Document, Heading, Notes, Table
from samplercheck.reports.renderers.terminal import TerminalRenderer, escape_control_characters
from samplercheck.reports.sampler_notes import (
    describe_reference,
    is_reimplementation,
    list_adapter_notes,
    list_attribution_notes,
)
from samplercheck.reports.views.fields import describe_distance_kind, list_pair_names

_DISTANCE_CSV_KEYS = ("estimate", "lower", "upper", "converged", "stopped", "samples", "calls", "seconds", "basis")
_RUN_CSV_KEYS = ("self_reducible", "invalid_samples", "epsilon", "delta", "seed", "seconds")
_RELATIVE_ESS_NOTE_THRESHOLD = 0.8
_MAX_LISTED_VALUES = 8
_MAX_FORECAST_SAMPLE_COUNT = 1e12
_EARLY_STOP_DESCRIPTIONS = {
    "budget": "stopped at {limit}",
    "timeout": "stopped at the time limit (--timeout)",
    "interrupted": "interrupted",
    "out of reach": "no upper bound is in reach of {limit}",
    "no progress": "more samples no longer narrow it",
    "not converging": "it needs far more samples than {limit} allows",
}
_NOT_RUN_DESCRIPTIONS = {"timeout": "the time limit (--timeout) passed first", "interrupted": "the run was interrupted"}


def build_tv_document(record: TvRecord) -> Document:
    distances = record.get_distances()
    confidence = number_format.format_percentage(min(distance.confidence for distance in distances.values()))
    columns = [
        Column(),
        Column("distance", alignment="right", style="bold"),
        Column(f"{confidence} interval", alignment="right"),
        Column("samples", alignment="right"),
        Column("time", alignment="right"),
    ]
    rows = [
        [
            DISTANCE_TITLES[key],
            number_format.format_estimate(distance),
            number_format.format_distance_interval(distance),
            number_format.format_count(distance.samples),
            number_format.format_duration(distance.seconds),
        ]
        for key, distance in distances.items()
    ]
    table = Table(columns, rows, is_indented=True)
    return Document([Heading(format_headline(record)), BlankLine(), table, BlankLine(), Notes(list_notes(record))])


def render_tv_text(record: TvRecord) -> str:
    return TerminalRenderer().render_document(build_tv_document(record))


def format_headline(record: TvRecord) -> str:
    """Return one line that names the sampler, the reference and the formula."""
    formula = record.formula
    reference = describe_reference(record)
    if record.ref_formula:
        reference += f" of {PurePath(record.ref_formula.path).name}"
    version = "" if is_reimplementation(record.test) else f" {record.test.version}".rstrip()
    noun = ("field" if formula.fields else "variable") + ("" if formula.dimensions == 1 else "s")
    size = f"{formula.dimensions} {noun} sampled, {number_format.format_solution_count(formula.log2_solutions)}"
    return escape_control_characters(
        f"{record.test.spec}{version} against {reference} on {PurePath(formula.path).name}: {size}"
    )


def list_notes(record: TvRecord) -> list[str]:
    """Return the caveats of the result, by decreasing severity. The last note has the attribution and the seed."""
    # The checks of `explain` already report invalid samples, the absence of bias and self-reducibility.
    has_checks = isinstance(record, ExplainRecord) and bool(record.checks)
    notes = [
        *_describe_invalid_samples(record, has_checks),
        *_describe_convergence(record, has_checks),
        *_describe_marginal_distances(record),
        *_describe_self_reducibility(record, has_checks),
    ]
    if record.relative_ess and record.relative_ess.upper < _RELATIVE_ESS_NOTE_THRESHOLD:
        notes.append(
            "The rows of a call depend on each other: they are worth at most "
            f"{format_percent(record.relative_ess.upper)} as many independent rows (relative_ess)."
        )
    if record.output and record.output.basis == "normal approximation":
        notes.append("The upper bound on the output distance is a normal approximation.")
    notes += list_adapter_notes([record])
    notes.append(" ".join([*list_attribution_notes([record]), f"Seed {record.seed}."]))
    return [escape_control_characters(note) for note in dict.fromkeys(notes)]


def build_tv_row(record: TvRecord) -> dict[str, object]:
    """Return the CSV row of `record`. The columns of a distance that was not measured are None."""
    row: dict[str, object] = {
        "formula": record.formula.path,
        "dimensions": record.formula.dimensions,
        "log2_solutions": record.formula.log2_solutions,
        "test": record.test.spec,
        "test_version": record.test.version,
        "ref": record.ref.spec,
        "ref_formula": record.ref_formula.path if record.ref_formula else None,
    }
    row |= _build_distance_cells(record, ("output", "subcond"))
    row |= {key: getattr(record, key) for key in _RUN_CSV_KEYS}
    row |= {f"relative_ess_{bound}": getattr(record.relative_ess, bound, None) for bound in ("lower", "upper")}
    # Later columns follow the others, so that a script can address columns by index.
    row |= _build_distance_cells(record, [name for name in DISTANCE_TITLES if f"{name}_lower" not in row])
    return row | {"ref_kind": record.ref.kind}


def describe_invalid_example(example: InvalidExample) -> str:
    """Return one sentence that says where the first invalid row is, and what it violates."""
    location = f"line {example.line:,}" if example.line else f"in the call with seed {example.call_seed}"
    if example.given and example.labels:
        location += f", given {' and '.join(map(str, example.given))}"
    elif example.given:
        noun = "unit clause" if len(example.given) == 1 else "unit clauses"
        location += f", under {len(example.given):,} {noun}"
    violation = f"; it violates {example.constraint}" if example.constraint else ""
    if 0 < len(example.labels) <= _MAX_LISTED_VALUES:
        location += f" ({', '.join(example.labels)})"
    return f"The first invalid sample is {location}{violation}."


def _build_distance_cells(record: TvRecord, names: Iterable[str]) -> dict[str, object]:
    distances = record.get_distances()
    return {f"{name}_{key}": getattr(distances.get(name), key, None) for name in names for key in _DISTANCE_CSV_KEYS}


def _describe_invalid_samples(record: TvRecord, has_checks: bool) -> Iterator[str]:
    invalid_counts = [] if has_checks else [(record.test, record.invalid_samples)]
    invalid_counts.append((record.ref, record.invalid_ref_samples))
    for sampler, invalid_count in invalid_counts:
        if invalid_count:
            yield f"{invalid_count:,} samples of {sampler.spec} break the formula. They add to the distance."
    if record.invalid_example:
        yield describe_invalid_example(record.invalid_example)


def _describe_convergence(record: TvRecord, has_checks: bool) -> Iterator[str]:
    distances = record.get_distances()
    is_consistent_with_zero = all(
        distance.lower == 0 and (distance.converged or distance.stopped == "byproduct")
        for distance in distances.values()
    )
    if distances and is_consistent_with_zero and not has_checks:
        noun = "basic conditions" if record.formula.fields else "variables"
        scope = "" if record.output or record.subcond else f" in any pair of {noun}"
        yield f"No difference from the reference was found{scope}: a distance of 0 fits these samples."
    if record.ref.kind == "mcmc" and record.output:
        caveat = "" if record.output.lower else " A lower bound of 0 is no evidence of a good sampler."
        yield f"Without an exact reference the output distance has no upper bound.{caveat}"
    for key, distance in distances.items():
        # The two marginal distances stop together, so one note covers both.
        if key == "mean_marginal" and record.marginal and not record.marginal.converged:
            continue
        if distance.stopped in _EARLY_STOP_DESCRIPTIONS and not distance.converged:
            yield _describe_early_stop(key, distance, record)
        if distance.note:
            yield distance.note


def _describe_marginal_distances(record: TvRecord) -> Iterator[str]:
    if not record.marginal:
        return
    yield describe_distance_kind("marginal", record)
    if record.marginal.lower > 0 and record.worst_pairs:
        yield f"  It is largest for {' and '.join(list_pair_names(record.worst_pairs[0]))} in these samples."
    if any(distance.stopped == "byproduct" for distance in record.get_distances().values()):
        yield "  Its rows are those of the output distance; tv --method marginal narrows it."


def _describe_self_reducibility(record: TvRecord, has_checks: bool) -> Iterator[str]:
    spec = record.test.spec
    if record.self_reducible == "refuted" and (record.subcond or not has_checks):
        yield f"{spec} is not self-reducible here, so the SUBCOND distance does not describe its output."
        if (example := record.counterexample) and not has_checks:
            condition_name = "added assertion" if record.formula.fields else "unit clause"
            yield (
                f"  Given {example.given}, {example.variable} is true in {example.plain:.0%} of its samples; "
                f"with that {condition_name}, in {example.conditioned:.0%}."
            )
    elif record.subcond and record.subcond.is_measured and record.subcond != record.output:
        yield f"The SUBCOND distance describes the output only if {spec} is self-reducible ({record.self_reducible})."


def _describe_early_stop(key: str, distance: Distance, record: TvRecord) -> str:
    """Return the limit that ended the distance `key`, and the options that would complete it."""
    limit = "the default method's cost limit" if distance.cost_limited else "the sample budget (--max-samples)"
    if has_recording := record.test.is_recording or record.ref.is_recording:
        next_sample_count = distance.samples + (record.test.batch or 0) + (record.ref.batch or 0)
        has_budget_left = distance.budget is None or next_sample_count <= distance.budget
        # The default budget of `explain` is the recording's length, so an exhausted budget is ambiguous.
        limit = "the recording's length" if has_budget_left else f"the recording's length or {limit}"
    if distance.is_measured:
        reason = _EARLY_STOP_DESCRIPTIONS[distance.stopped].format(limit=limit)
        statement = f"{DISTANCE_TITLES[key]} did not converge: {reason}. Its interval is valid."
    else:
        reason = _NOT_RUN_DESCRIPTIONS.get(distance.stopped, f"{limit} is too small for it")
        statement = f"{DISTANCE_TITLES[key]} was not run: {reason}."
    # The note of a distance that is not converging has its advice.
    if distance.stopped in ("no progress", "not converging"):
        return statement
    advice = _format_budget_advice(key, distance, record.settings.max_samples, has_recording=has_recording)
    return f"{statement} {advice}".rstrip()


def _format_budget_advice(key: str, distance: Distance, max_samples: int, *, has_recording: bool) -> str:
    forecast_count = distance.needed_samples or 0
    if not distance.samples < forecast_count < _MAX_FORECAST_SAMPLE_COUNT:
        is_limit_reached = distance.cost_limited and distance.stopped == "budget"
        return f"tv --method {key} has no such limit." if is_limit_reached else ""
    sentence = f"It needs roughly {number_format.format_count(forecast_count)} samples"
    if has_recording or distance.budget is None or forecast_count <= distance.budget:
        return f"{sentence}."
    # A forecast can be too low by a factor of 2. A larger budget costs nothing, because a run stops at convergence.
    required_budget = 2 * forecast_count
    if distance.cost_limited:
        option = (
            f" --max-samples {number_format.format_count(required_budget)}" if required_budget > max_samples else ""
        )
        return f"{sentence}: try tv --method {key}{option}."
    suggested_budget = required_budget * max_samples / max(1, distance.budget)
    return f"{sentence} of its own: try --max-samples {number_format.format_count(suggested_budget)}."
