"""Expands a batch config to its jobs, the product of formulas, samplers and settings, and validates them."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path, PurePath
from typing import Any, NamedTuple, cast

from samplercheck.audit.batch.jobs import COMMANDS, BatchJob, DigestFunction, IsingJob, TvJob
from samplercheck.audit.explain import validate_explain_method
from samplercheck.config.formulas import MAX_BATCH_JOBS, ProblemSource, read_formulas, read_problem_source
from samplercheck.config.ising_options import IsingOptions, parse_divergences
from samplercheck.config.options import (
    EXECUTOR_OPTION_READERS,
    OPTION_READERS,
    ExecutorOptions,
    OptionReader,
    convert_key_to_keyword,
    read_executor_options,
    read_lowercase_string,
    validate_option,
)
from samplercheck.config.samplers import ConfiguredSampler, read_sampler, read_sampler_entry
from samplercheck.config.yaml_nodes import YamlNode, read_yaml_document
from samplercheck.core.errors import InputError, suggest_close_match
from samplercheck.core.files import FilePath
from samplercheck.records.settings import Options, Settings

MAX_OVERRIDES = 100

_SHARE_COUNT_BASE = 4
"""The default share count is a power of this, so that most additions to a config leave its jobs' keys unchanged."""

_TV_READERS = OPTION_READERS | {"ref": read_sampler, "ref-formula": read_problem_source}
_PAIR_ONLY_READERS: dict[str, OptionReader] = {"nu-beta": YamlNode.parse_float, "oracle": read_lowercase_string}
_PAIR_READERS = _PAIR_ONLY_READERS | {
    key: _TV_READERS[key] for key in ("epsilon", "delta", "seed", "max-samples", "timeout", "beta", "format")
}


class _OptionValue(NamedTuple):
    option: Any
    node: YamlNode


_OptionLayer = dict[str, list[_OptionValue]]
"""Options at one level of a config. An option with several values gives one job per value."""


class _Override(NamedTuple):
    node: YamlNode
    matches_formula: Callable[[str], bool]
    matches_sampler: Callable[[str], bool]
    layer: _OptionLayer

    def matches_entry(self, sampler: ConfiguredSampler, label: str | None) -> bool:
        return self.matches_sampler(sampler.name) or (label is not None and self.matches_sampler(label))


@dataclass(frozen=True)
class BatchPlan:
    config_path: Path
    jobs: list[BatchJob]
    executor_options: ExecutorOptions
    table_delta: float | None
    """The delta that is split over the intervals of all audits, or None if it is not split."""

    def index_jobs(self, seed: int, get_digest: DigestFunction) -> dict[str, BatchJob]:
        """Return the jobs by key, which merges duplicates. `seed` is the default for jobs without a seed."""
        return {job.compute_key(seed, get_digest): job for job in self.jobs}


def read_batch_plan(path: FilePath, is_excluded: Callable[[Path], bool] = lambda _: False) -> BatchPlan:
    """Read the config at `path`. Glob patterns omit the files for which `is_excluded` is true.

    Raises:
        InputError: The config is invalid or exceeds a limit. The message names the line.
    """
    document = read_yaml_document(path)
    keys = ["formulas", "samplers", "settings", "overrides", "pairs", "command", "delta-shares"]
    keys += [*_TV_READERS, *EXECUTOR_OPTION_READERS]
    top_level = document.parse_mapping("the config", keys)
    has_tv_jobs = "pairs" not in top_level or bool(top_level.keys() & {"formulas", "samplers", "overrides"})
    document.parse_mapping("the config", keys, ["formulas", "samplers"] if has_tv_jobs else [])
    defaults = _read_layer(top_level, _TV_READERS)
    entries = top_level["settings"].parse_list("settings") if "settings" in top_level else []
    settings = [
        defaults | _read_layer(entry.parse_mapping("settings", _TV_READERS), _TV_READERS) for entry in entries
    ] or [defaults]
    job_iterator: Iterator[BatchJob] = itertools.chain(
        _generate_tv_jobs(top_level, settings, is_excluded) if has_tv_jobs else [],
        _generate_ising_jobs(top_level["pairs"], settings) if "pairs" in top_level else [],
    )
    jobs = list(itertools.islice(job_iterator, MAX_BATCH_JOBS + 1))
    if len(jobs) > MAX_BATCH_JOBS:
        raise document.create_error(f"this config makes more than {MAX_BATCH_JOBS:,} jobs; that is the limit")
    jobs, table_delta = _split_delta(jobs, top_level.get("delta-shares"), document)
    return BatchPlan(Path(path), jobs, read_executor_options(top_level), table_delta)


def _split_delta(
    jobs: list[BatchJob], shares_node: YamlNode | None, document: YamlNode
) -> tuple[list[BatchJob], float | None]:
    """Give each audit a share of its delta, so that all intervals of a ranking hold together by the union bound.

    Returns the jobs, and the delta that was split. By default it is split only if there is something to rank.
    """
    audits = [job for job in jobs if isinstance(job, TvJob)]
    share_count = 1
    if shares_node:
        share_count = shares_node.parse_integer("delta-shares")
        if share_count < 1:
            raise shares_node.create_error("delta-shares must be at least 1")
    elif len({(job.test.name, job.label, job.options.get("batch")) for job in audits if job.command == "tv"}) > 1:
        interval_count = sum(job.count_intervals() for job in audits)
        while share_count < interval_count:
            share_count *= _SHARE_COUNT_BASE
    if share_count == 1 or not audits:
        return jobs, None
    deltas = {job.options.get("delta", Settings.delta) for job in audits}
    try:
        validate_option("delta", min(deltas) / share_count)
    except InputError as error:
        message = f"{error}, after its division into {share_count:,} shares; raise delta or lower delta-shares"
        raise (shares_node or document).create_error(message) from None
    return [replace(job, delta_share_count=share_count) if isinstance(job, TvJob) else job for job in jobs], max(deltas)


def _read_command(node: YamlNode | None) -> str:
    if node is None:
        return "tv"
    command = read_lowercase_string(node, "command")
    if command not in COMMANDS:
        raise node.create_error(
            f"command must be one of {', '.join(COMMANDS)}.{suggest_close_match(command, COMMANDS)}"
        )
    return command


def _read_samplers(node: YamlNode) -> list[tuple[ConfiguredSampler, str | None, _OptionLayer]]:
    """Return each sampler with its label and its options."""
    samplers = []
    specs_by_label: dict[str, str] = {}
    for entry in node.parse_list("samplers"):
        sampler, option_nodes = read_sampler_entry(entry, _TV_READERS | {"label": YamlNode.parse_string})
        label = option_nodes["label"].parse_string("label").strip() if "label" in option_nodes else None
        if label and specs_by_label.setdefault(label, sampler.name) != sampler.name:
            raise option_nodes["label"].create_error(f"the label {label!r} already names {specs_by_label[label]}")
        samplers.append((sampler, label, _read_layer(option_nodes, _TV_READERS)))
    return samplers


def _generate_tv_jobs(
    top_level: Mapping[str, YamlNode], settings: list[_OptionLayer], is_excluded: Callable[[Path], bool]
) -> Iterator[TvJob]:
    formulas = [
        (source, _read_layer(entry_options, _TV_READERS))
        for source, entry_options in read_formulas(top_level["formulas"], _TV_READERS, is_excluded)
    ]
    samplers = _read_samplers(top_level["samplers"])
    command = _read_command(top_level.get("command"))
    overrides = _read_overrides(top_level["overrides"]) if "overrides" in top_level else []
    for override in overrides:
        if not any(override.matches_formula(source.name) for source, _ in formulas):
            raise override.node.create_error("this override matches no formula")
        if not any(override.matches_entry(sampler, label) for sampler, label, _ in samplers):
            raise override.node.create_error("this override matches no sampler")
    default_ref = read_sampler(YamlNode("waps", top_level["samplers"].file, top_level["samplers"].line), "ref")
    for (formula, formula_layer), (sampler, label, sampler_layer), base_layer in itertools.product(
        formulas, samplers, settings
    ):
        layer = base_layer | formula_layer | sampler_layer
        for override in overrides:
            if override.matches_formula(formula.name) and override.matches_entry(sampler, label):
                layer |= override.layer
        for values in _generate_combinations(layer):
            if command == "explain":
                _validate_explain_options(values)
            yield replace(_build_tv_job(formula, sampler, default_ref, values), command=command, label=label)


def _validate_explain_options(values: Mapping[str, _OptionValue]) -> None:
    for key in ("ref-formula", "rounds"):
        if key in values:
            raise values[key].node.create_error(f"explain has no option {key}")
    if "method" in values:
        with values["method"].node.add_error_location():
            validate_explain_method(values["method"].option)


def _build_tv_job(
    formula: ProblemSource,
    sampler: ConfiguredSampler,
    default_ref: ConfiguredSampler,
    values: Mapping[str, _OptionValue],
) -> TvJob:
    options = {convert_key_to_keyword(key): option_value.option for key, option_value in values.items()}
    ref = options.pop("ref", default_ref)
    ref_formula = options.pop("ref_formula", None)
    if "rounds" in values:
        with values["rounds"].node.add_error_location():
            Settings.from_options(cast(Options, options))
    return TvJob(formula, sampler, ref, ref_formula, options)


def _generate_ising_jobs(node: YamlNode, settings: list[_OptionLayer]) -> Iterator[IsingJob]:
    for entry in node.parse_list("pairs"):
        nodes = entry.parse_mapping("a pair", ["nu", "mu", "divergences", *_PAIR_READERS], ["nu", "mu"])
        nu, mu = (read_problem_source(nodes[role], role) for role in ("nu", "mu"))
        entry_options = _read_layer(nodes, _PAIR_READERS, should_validate=False)
        if divergences_node := nodes.get("divergences"):
            names = tuple(item.parse_string("a divergence") for item in divergences_node.parse_list("divergences"))
            entry_options["divergences"] = [_OptionValue(names, divergences_node)]
        for base_layer in settings:
            for values in _generate_combinations(
                {key: base_layer[key] for key in base_layer if key in _PAIR_READERS} | entry_options
            ):
                for key, option_value in values.items():
                    with option_value.node.add_error_location():
                        _validate_pair_option(key, option_value.option)
                yield IsingJob(
                    nu, mu, {convert_key_to_keyword(key): option_value.option for key, option_value in values.items()}
                )


def _validate_pair_option(key: str, option: Any) -> None:
    if key in ("beta", "nu-beta", "format"):
        validate_option(key.removeprefix("nu-"), option)
    elif key == "divergences":
        parse_divergences(option)
    else:
        IsingOptions.from_arguments(**{convert_key_to_keyword(key): option})


def _read_overrides(node: YamlNode) -> list[_Override]:
    entries = node.parse_list("overrides")
    if len(entries) > MAX_OVERRIDES:
        raise node.create_error(f"more than {MAX_OVERRIDES} overrides; that is the limit")
    overrides = []
    for entry in entries:
        nodes = entry.parse_mapping("an override", ["formula", "sampler", *_TV_READERS])
        formula, sampler = (nodes[key].parse_string(key) if key in nodes else "*" for key in ("formula", "sampler"))
        matches_formula = _build_matcher(formula, lambda name: PurePath(name).name)
        matches_sampler = _build_matcher(sampler, lambda name: name.partition(":")[0])
        overrides.append(_Override(entry, matches_formula, matches_sampler, _read_layer(nodes, _TV_READERS)))
    return overrides


def _build_matcher(pattern: str, get_short_name: Callable[[str], str]) -> Callable[[str], bool]:
    return lambda name: any(
        pattern == candidate or fnmatchcase(candidate, pattern) for candidate in (name, get_short_name(name))
    )


def _read_layer(
    nodes: Mapping[str, YamlNode], readers: Mapping[str, OptionReader], *, should_validate: bool = True
) -> _OptionLayer:
    layer: _OptionLayer = {}
    for key, node in nodes.items():
        if key not in readers:
            continue
        # A list of variables is one sampling set, as in a suite.
        items = [node] if key == "sampling-set" else node.parse_list(key)
        layer[key] = [_OptionValue(readers[key](item, key), item) for item in items]
        if should_validate:
            for option_value in layer[key]:
                with option_value.node.add_error_location():
                    validate_option(key, option_value.option)
    return layer


def _generate_combinations(layer: _OptionLayer) -> Iterator[dict[str, _OptionValue]]:
    return (dict(zip(layer, values, strict=True)) for values in itertools.product(*layer.values()))
