"""The view of an `ising` record: a document, and CSV rows."""

import math
from dataclasses import asdict
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal

from samplercheck.records.ising import DivergenceResult, IsingResult, ModelInfo
from samplercheck.reports.document import BlankLine, Block, Column, Document, Heading, Notes, Paragraph, Table
from samplercheck.reports.renderers.terminal import TerminalRenderer

_EXACT_DIGIT_COUNT = 9
_BASES_WITHOUT_INTERVAL = ("exact", "unreliable")
_CAVEATS = {
    "iid": "iid: the samples are exact and independent; the interval rests on the central limit theorem.",
    "mcmc": "mcmc: the interval assumes that the chains mixed. The checks passed, but they are not a proof.",
}


def build_ising_document(record: IsingResult) -> Document:
    title = f"{format_model_name(record.nu)} (nu) against {format_model_name(record.mu)} (mu), with r = nu / mu"
    marginal_bound = format_divergence_value(record.marginal_bound, record.log10_marginal_bound, 3)
    details = [
        f"{record.nu.spins:,} spins",
        f"parameter distance {record.parameter_distance:.3g}",
        f"marginal bound {marginal_bound}",
    ]
    if record.samples:
        details += [f"{record.samples:,} samples", f"{record.seconds:.1f} s", f"seed {record.seed}"]
    header: list[Block] = [Heading(title), Paragraph(", ".join(details))]
    return Document([*header, BlankLine(), _build_table(record), BlankLine(), Notes(_list_notes(record))])


def render_ising_text(record: IsingResult) -> str:
    return TerminalRenderer().render_document(build_ising_document(record))


def build_ising_rows(record: IsingResult) -> list[dict[str, object]]:
    """Return one CSV row for each divergence."""
    run_columns = {"seed": record.seed, "epsilon": record.epsilon, "delta": record.delta, "seconds": record.seconds}
    return [
        {"nu": record.nu.path, "mu": record.mu.path, "divergence": name}
        | asdict(result)
        | {"oracles": " ".join(result.oracles)}
        | run_columns
        for name, result in record.divergences.items()
    ]


def format_divergence_value(value: float | None, log10: float | None, digit_count: int) -> str:
    """Format `value` to `digit_count` significant digits. `log10` gives a value outside the range of a float."""
    if value is not None:
        return f"{value:.{digit_count}g}"
    if log10 is None:
        return "-"
    return f"{Context(prec=digit_count, Emin=MIN_EMIN, Emax=MAX_EMAX).power(10, Decimal(log10)):g}"


def format_divergence_interval(result: DivergenceResult, digit_count: int) -> str:
    """Format the interval of `result`. It is empty for an exact or unreliable result."""
    if result.basis in _BASES_WITHOUT_INTERVAL:
        return ""
    lower = format_divergence_value(result.lower, result.log10_lower, digit_count)
    upper = format_divergence_value(result.upper, result.log10_upper, digit_count)
    return f"{lower} to {upper}"


def format_model_name(model: ModelInfo) -> str:
    name = model.path or "a model"
    return name if model.beta is None else f"{name} at beta {model.beta:g}"


def _build_table(record: IsingResult) -> Table:
    headings = ["", "value", f"{100 * (1 - record.delta):g}% interval", "basis", "route", "definition"]
    estimate_digit_count = max(3, 2 + math.ceil(-math.log10(record.epsilon)))
    rows = []
    for name, result in record.divergences.items():
        digit_count = _EXACT_DIGIT_COUNT if result.basis in _BASES_WITHOUT_INTERVAL else estimate_digit_count
        value = format_divergence_value(result.value, result.log10, digit_count)
        interval = format_divergence_interval(result, digit_count)
        oracles = f"({', '.join(result.oracles)})" if result.oracles else ""
        rows.append([name, value, interval, result.basis, f"{result.route or ''} {oracles}", result.definition])
    columns = [Column(heading, wrapping="characters") for heading in headings]
    return Table(columns, rows, is_indented=True, header_style="bold")


def _list_notes(record: IsingResult) -> list[str]:
    bases = {result.basis for result in record.divergences.values()}
    notes = [caveat for basis, caveat in _CAVEATS.items() if basis in bases]
    names_by_regime: dict[str, list[str]] = {}
    for name, result in record.divergences.items():
        names_by_regime.setdefault(f"{result.regime}, as {result.regime_reason}", []).append(name)
        if result.basis == "unreliable":
            lower_bound = f" It is at least {result.at_least:.2g}." if result.at_least else ""
            notes.append(f"{name} is unreliable: {result.reason}.{lower_bound}")
        elif result.reason:
            notes.append(f"{name}: {result.reason}.")
    return notes + [f"Complexity of {', '.join(names)}: {regime}." for regime, names in names_by_regime.items()]
