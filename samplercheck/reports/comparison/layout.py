"""Arranges `tv` records as benchmarks by samplers, with the shortest unambiguous names."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import PurePath

from samplercheck.records.tv import TvRecord
from samplercheck.reports.renderers.terminal import escape_control_characters

_CNF_SUFFIX = re.compile(r"(?<=.)\.(cnf|dimacs)(\.(gz|bz2|xz))?$", re.IGNORECASE)
_UNLABELED_SETTINGS = {"timeout", "call_timeout", "compile_timeout"}


@dataclass(frozen=True)
class SummaryRow:
    benchmark: str
    variant: str
    """The settings that distinguish this row from others of its benchmark."""
    dimensions: int
    records: dict[str, TvRecord]
    """Keyed by sampler name."""


@dataclass(frozen=True)
class SummaryLayout:
    samplers: list[str]
    rows: list[SummaryRow]


def build_summary_layout(records: Sequence[TvRecord]) -> SummaryLayout:
    """Assign each record to a separate cell. A repeated run starts a new row."""
    benchmarks, samplers = list_benchmark_names(records), list_sampler_names(records)
    variants = _describe_variants(records, list(zip(benchmarks, samplers, strict=True)))
    run_counts: Counter[Hashable] = Counter()
    rows: dict[Hashable, SummaryRow] = {}
    for record, benchmark, sampler, variant in zip(records, benchmarks, samplers, variants, strict=True):
        run_counts[benchmark, variant, sampler] += 1
        row_key = benchmark, variant, run_counts[benchmark, variant, sampler]
        rows.setdefault(row_key, SummaryRow(benchmark, variant, record.formula.dimensions, {})).records[sampler] = (
            record
        )
    benchmark_indices = {benchmark: index for index, benchmark in enumerate(dict.fromkeys(benchmarks))}
    return SummaryLayout(
        list(dict.fromkeys(samplers)), sorted(rows.values(), key=lambda row: benchmark_indices[row.benchmark])
    )


def list_benchmark_names(records: Sequence[TvRecord]) -> list[str]:
    return _select_unique_names(_list_formula_names(records))


def list_sampler_names(records: Sequence[TvRecord]) -> list[str]:
    """Return each record's label or spec, extended where it would also name another sampler or version."""
    # A run that timed out before its first call has no version.
    versions = {record.test.spec: record.test.version for record in records if record.test.version}
    candidates: list[tuple[str, ...]] = []
    for sampler in (record.test for record in records):
        full_name = f"{sampler.spec} {sampler.version or versions.get(sampler.spec, '')}"
        if sampler.label:
            candidates.append((sampler.label, f"{sampler.label} ({sampler.spec})", f"{sampler.label} ({full_name})"))
        else:
            candidates.append((sampler.spec, full_name))
    return _select_unique_names(candidates)


def _list_formula_names(records: Sequence[TvRecord]) -> list[tuple[str, ...]]:
    """Return each record's candidate names. Formulas with equal file name and hash get the same names."""
    first_paths: dict[tuple[str, str], str] = {}
    names: list[tuple[str, ...]] = []
    for formula in (record.formula for record in records):
        file_name = PurePath(formula.path).name
        path = first_paths.setdefault((file_name, formula.sha256), formula.path)
        names.append((_CNF_SUFFIX.sub("", file_name), path, f"{path} ({formula.sha256[:8]})"))
    return names


def _select_unique_names(candidates: Sequence[tuple[str, ...]]) -> list[str]:
    """From each tuple of `candidates`, ordered by length, select the first name that no different tuple contains."""
    name_counts = Counter(name for names in set(candidates) for name in set(names))
    return [
        escape_control_characters(next((name for name in names if name_counts[name] == 1), names[-1]))
        for names in candidates
    ]


def _describe_variants(records: Sequence[TvRecord], cells: Sequence[Hashable]) -> list[str]:
    """Label each record with the settings that differ within a cell, and the reference if any two differ in it."""
    settings = [
        {name: value for name, value in vars(record.settings).items() if name not in _UNLABELED_SETTINGS}
        | {"epsilon": record.epsilon, "delta": record.delta, "seed": record.seed}
        | {"ref": record.ref.spec, "ref_formula": record.ref_formula.path if record.ref_formula else None}
        for record in records
    ]
    settings_by_cell = defaultdict(list)
    for cell, record_settings in zip(cells, settings, strict=True):
        settings_by_cell[cell].append(record_settings)
    label_names = {name for group in settings_by_cell.values() for name in _find_differing_settings(group)}
    label_names |= {"ref", "ref_formula"} & set(_find_differing_settings(settings))
    if len(label_names) > 1:
        label_names.discard("seed")
    return [
        escape_control_characters(
            ", ".join(
                f"{name.replace('_', '-')} {value}"
                for name, value in record_settings.items()
                if name in label_names and value is not None
            )
        )
        for record_settings in settings
    ]


def _find_differing_settings(group: Sequence[dict]) -> Iterable[str]:
    return (name for record_settings in group[1:] for name, value in record_settings.items() if value != group[0][name])
