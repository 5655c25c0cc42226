"""The view of a `gate` record: a document, CSV rows and JUnit test cases."""

import math
from xml.etree import ElementTree

from samplercheck.records.gate import GateRecord, GateResult, Increase
from samplercheck.records.tv import DISTANCE_KINDS, TvRecord
from samplercheck.reports import number_format
from samplercheck.reports.document import BlankLine, Column, Document, Heading, Inline, Notes, Span, Table
from samplercheck.reports.renderers.junit import SUITE_NAME, build_test_case, render_junit
from samplercheck.reports.renderers.markdown import MarkdownRenderer
from samplercheck.reports.renderers.terminal import TerminalRenderer, escape_control_characters
from samplercheck.reports.sampler_notes import list_sampler_notes
from samplercheck.reports.views.explain import describe_record_witness
from samplercheck.reports.views.fields import describe_distance_kind
from samplercheck.reports.views.tv import build_tv_row, describe_invalid_example

_VERDICT_COLORS = {"pass": "green", "fail": "red", "inconclusive": "yellow"}
_VERDICT_TITLES = {"pass": "Gate passed", "fail": "Gate failed", "inconclusive": "Gate inconclusive"}
_INTERRUPTED_NOTE = "The run was interrupted before every formula was judged."


def build_gate_document(record: GateRecord) -> Document:
    title = _VERDICT_TITLES[record.verdict]
    if record.results:
        title += f": {record.results[0].test.spec}"
    heading = Heading(title, f"bold {_VERDICT_COLORS[record.verdict]}")
    return Document([heading, BlankLine(), _build_table(record), BlankLine(), Notes(_list_notes(record))])


def render_gate_text(record: GateRecord) -> str:
    return TerminalRenderer().render_document(build_gate_document(record))


def render_gate_markdown(record: GateRecord) -> str:
    return MarkdownRenderer().render_document(build_gate_document(record))


def build_gate_rows(record: GateRecord) -> list[dict[str, object]]:
    """Return one CSV row for each formula."""
    return [
        {
            "verdict": result.verdict,
            "reason": result.reason,
            **build_tv_row(result),
            **{f"increase_{key}": getattr(result.increase, key, None) for key in ("distance", "lower", "upper")},
            **_build_old_release_cells(result.against),
        }
        for result in record.results
    ]


def render_gate_junit(record: GateRecord) -> str:
    """Render one test case for each formula. An inconclusive one is an error unless that verdict is allowed."""
    cases = []
    for result in record.results:
        is_skipped = result.verdict == "inconclusive" and record.allow_inconclusive
        details = [
            *_list_figures(result),
            *_list_evidence(record, result),
            *_list_reproduction(record),
            f"Seed {record.seed}.",
        ]
        verdict = "skipped" if is_skipped else result.verdict
        case = build_test_case(result.test.spec, result.formula.path, verdict, result.reason, result.seconds, details)
        lines = [result.reason, *details, *list_sampler_notes([result])]
        ElementTree.SubElement(case, "system-out").text = "\n".join(map(escape_control_characters, lines))
        cases.append(case)
    if _has_unlisted_formulas(record):
        cases.append(build_test_case(SUITE_NAME, "the rest of the suite", "inconclusive", _INTERRUPTED_NOTE))
    return render_junit(cases, record.seconds)


def format_failure_message(record: GateRecord) -> str:
    """Return the text of the AssertionError for a gate that did not pass."""
    lines = []
    for result in record.results:
        if result.verdict != "pass":
            lines.append(
                f"{_VERDICT_TITLES[result.verdict]}: {result.test.spec} on {result.formula.path}: {result.reason}"
            )
            lines += [f"  {line}" for line in (*_list_figures(result), *_list_evidence(record, result))]
    return "\n".join([*lines, f"Repeat it with seed={record.seed}."])


def _build_old_release_cells(old_record: TvRecord | None) -> dict[str, object]:
    distances = old_record.get_distances() if old_record else {}
    return {
        f"old_{key}_{end}": getattr(distance, end) for key, distance in distances.items() for end in ("lower", "upper")
    }


def _list_figures(result: GateResult) -> list[str]:
    lines = [f"Distance: {_format_intervals(result)}"]
    if result.against:
        lines += [
            f"Old distance: {_format_intervals(result.against)}",
            f"Increase: {_format_increase(result.increase)}",
        ]
    return lines


def _list_evidence(record: GateRecord, result: GateResult) -> list[str]:
    lines, witness = [], result.witness
    if witness and result.against and not record.baseline:
        frequencies = f"{witness.observed:.1%} of samples, and {witness.expected:.1%} in the old release"
        separator = " in" if result.formula.fields else ":"
        lines.append(f"Witness: {' and '.join(witness.labels)}{separator} {frequencies}.")
    elif witness:
        lines.append(f"Witness: {describe_record_witness(result)}.")
    if result.invalid_example:
        lines.append(describe_invalid_example(result.invalid_example))
    return lines


def _list_reproduction(record: GateRecord) -> list[str]:
    return [f"Repeat the run with: {record.command}"] if record.command and record.verdict != "pass" else []


def _format_increase(increase: Increase | None) -> str:
    if increase is None:
        return "-"
    lower, upper = math.floor(increase.lower * 1000) / 1000, math.ceil(increase.upper * 1000) / 1000
    return f"{DISTANCE_KINDS[increase.distance].label} {lower:+.3f} to {upper:+.3f}"


def _has_unlisted_formulas(record: GateRecord) -> bool:
    """Whether the suite is inconclusive although every listed formula passed, so the rows alone imply a pass."""
    return record.verdict == "inconclusive" and all(result.verdict == "pass" for result in record.results)


def _build_table(record: GateRecord) -> Table:
    has_baseline = record.max_increase is not None
    headings = ["verdict", "formula", "distance"]
    if has_baseline:
        headings += ["old distance", "increase"]
    headings += ["samples", "why"]
    rows = []
    for result in record.results:
        verdict = Span(result.verdict, _VERDICT_COLORS[result.verdict])
        row: list[Inline] = [verdict, result.formula.path, _format_intervals(result)]
        if has_baseline:
            row += [_format_intervals(result.against), _format_increase(result.increase)]
        sample_count = result.samples + (result.against.samples if result.against and not record.baseline else 0)
        rows.append([*row, number_format.format_count(sample_count), result.reason])
    return Table([Column(heading) for heading in headings], rows)


def _format_intervals(result: TvRecord | None) -> str:
    """Format the measured intervals, with labels if there are several."""
    distances = result.get_distances() if result else {}
    intervals = {key: number_format.format_distance_interval(distance) for key, distance in distances.items()}
    if len(intervals) <= 1:
        return next(iter(intervals.values()), "-")
    # Reversed, so that the distance selected by --method precedes the output distance.
    return ", ".join(f"{DISTANCE_KINDS[key].label} {interval}" for key, interval in reversed(intervals.items()))


def _list_notes(record: GateRecord) -> list[str]:
    notes = [_INTERRUPTED_NOTE] if _has_unlisted_formulas(record) else []
    for result in record.results:
        notes += [f"{result.formula.path}: {line}" for line in _list_evidence(record, result)]
    notes += list_sampler_notes(record.results)
    notes += dict.fromkeys(describe_distance_kind("marginal", result) for result in record.results if result.marginal)
    notes += _list_reproduction(record)
    guarantee = f"All intervals hold together with probability {number_format.format_percentage(1 - record.delta)}"
    if any(result.output and result.output.basis == "normal approximation" for result in record.results):
        guarantee += "; upper bounds on the output distance are normal approximations"
    return [*notes, f"{guarantee}. Seed {record.seed}."]
