"""Reads and runs a gate suite: a YAML file with the formulas and thresholds of a gate."""

import os
import tempfile
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from itertools import permutations
from pathlib import Path
from typing import Any, cast

from samplercheck.audit.batch.config_names import restore_config_names
from samplercheck.audit.batch.jobs import materialize_source
from samplercheck.audit.gate import SuiteEntry, gate
from samplercheck.config.formulas import ProblemSource, read_formulas
from samplercheck.config.options import (
    EXECUTOR_OPTION_READERS,
    OPTION_READERS,
    ExecutorOptions,
    OptionReader,
    convert_key_to_keyword,
    read_executor_options,
    validate_option,
)
from samplercheck.config.samplers import ConfiguredSampler, read_sampler
from samplercheck.config.yaml_nodes import YamlNode, read_yaml_document
from samplercheck.core.errors import InputError, Interrupted
from samplercheck.core.files import FilePath
from samplercheck.records.gate import GateRecord, GateResult
from samplercheck.records.progress import ProgressCallback
from samplercheck.records.settings import Options, Settings
from samplercheck.reports.gate_command import format_gate_command
from samplercheck.runtime.executor import Executor


def _read_check_names(node: YamlNode, name: str) -> list[str]:
    return [item.parse_string(name) for item in node.parse_list(name)]


_THRESHOLD_KEYS = ("max-tv", "max-increase")
_OLD_RELEASE_KEYWORDS = {"against", "baseline"}
_READERS: dict[str, OptionReader] = (
    dict.fromkeys(("test", "ref", "against"), read_sampler)
    | dict.fromkeys(_THRESHOLD_KEYS, YamlNode.parse_float)
    | dict.fromkeys(("allow-dependent", "allow-inconclusive"), YamlNode.parse_boolean)
    | {"require": _read_check_names, "baseline": YamlNode.parse_string}
    | {key: reader for key, reader in OPTION_READERS.items() if key != "rounds"}
)
_SUITE_KEYS = ("test", "ref", "against", "baseline", "allow-inconclusive", "delta")
_FORMULA_READERS = {key: reader for key, reader in _READERS.items() if key not in _SUITE_KEYS}


@dataclass(frozen=True)
class GateSuite:
    """A validated suite file, merged with the caller's overrides."""

    path: str
    formulas: list[ProblemSource]
    formula_options: list[dict[str, Any]]
    """For each formula, the keyword arguments of `gate` that its entry sets."""
    overrides: dict[str, Any]
    arguments: dict[str, Any]
    """The keyword arguments of `gate`."""
    executor_options: ExecutorOptions

    @property
    def files(self) -> list[str]:
        """The paths of the baseline, and of the formulas that are not generated."""
        paths = [str(source.origin) for source in self.formulas if isinstance(source.origin, Path)]
        return [*paths, str(self.arguments["baseline"])] if "baseline" in self.arguments else paths

    @property
    def specs(self) -> dict[str, str]:
        """The resolved sampler specs, by role."""
        samplers = {role: self.arguments[role] for role in ("test", "ref", "against") if role in self.arguments}
        return {
            role: str(sampler.spec) if isinstance(sampler, ConfiguredSampler) else sampler
            for role, sampler in samplers.items()
        }

    def run_gate(
        self, executor: Executor, progress: ProgressCallback | None = None, notify: Callable[[str], None] | None = None
    ) -> GateRecord:
        """Run the gate. The record, also that of Interrupted, names formulas and samplers as the suite does."""
        timeout_settings = Settings.from_options(
            cast(Options, {key: self.arguments.get(key) for key in ("timeout", "compile_timeout")})
        )
        with tempfile.TemporaryDirectory(prefix="samplercheck-") as temporary_directory:
            paths = [
                materialize_source(source, Path(temporary_directory), executor, timeout_settings)
                for source in self.formulas
            ]
            arguments: dict[str, Any] = self.arguments | self.specs
            entries = [SuiteEntry(*entry) for entry in zip(paths, self.formula_options, strict=True)]
            try:
                record = gate(entries, executor=executor, progress=progress, notify=notify, **arguments)
                return self._restore_record_names(record)
            except Interrupted as interrupt:
                raise Interrupted(self._restore_record_names(interrupt.record)) from None

    def _restore_record_names(self, record: GateRecord) -> GateRecord:
        results = [self._restore_result_names(*pair) for pair in zip(record.results, self.formulas, strict=False)]
        command = format_gate_command([], {"suite": self.path, **self.overrides, "seed": record.seed})
        return replace(record, results=results, command=command)

    def _restore_result_names(self, result: GateResult, formula: ProblemSource) -> GateResult:
        names = {
            role: sampler.name for role, sampler in self.arguments.items() if isinstance(sampler, ConfiguredSampler)
        }
        ref = names.get("ref", result.ref.spec)
        baseline = result.against
        if baseline is not None:
            baseline = restore_config_names(baseline, formula.name, names.get("against", baseline.test.spec), ref)
        return replace(
            restore_config_names(result, formula.name, names.get("test", result.test.spec), ref), against=baseline
        )


def read_suite(path: FilePath, overrides: Mapping[str, Any] | None = None) -> GateSuite:
    """Read the suite at `path`.

    Args:
        path: The YAML file.
        overrides: Keyword arguments of `gate`. Those that are not None take precedence over the file.

    Raises:
        InputError: The file is invalid, or no `test` sampler is given.
    """
    nodes = read_yaml_document(path).parse_mapping(
        "the suite", ["formulas", *_READERS, *EXECUTOR_OPTION_READERS], ["formulas"]
    )
    overrides = {name: option for name, option in (overrides or {}).items() if option is not None}
    formula_entries = list(read_formulas(nodes["formulas"], _FORMULA_READERS))
    file_keys = set(nodes).union(*(entry_nodes for _, entry_nodes in formula_entries))
    replaced_keywords = _find_replaced_keywords(set(overrides), set(map(convert_key_to_keyword, file_keys)))
    arguments = _read_options(nodes, replaced_keywords)
    if "baseline" in arguments:
        arguments["baseline"] = Path(path).parent / os.path.expanduser(arguments["baseline"])  # noqa: PTH111 - Path's can raise
    if "test" not in arguments | overrides:
        raise InputError(f"{path} names no sampler to audit: add the key 'test', or pass --test")
    entries = {}
    for source, entry_nodes in formula_entries:
        options = _read_options(entry_nodes, replaced_keywords)
        entries[source, repr(sorted(options.items()))] = options
    formulas = [source for source, _ in entries]
    return GateSuite(
        str(path), formulas, list(entries.values()), overrides, arguments | overrides, read_executor_options(nodes)
    )


def _find_replaced_keywords(override_keywords: set[str], file_keywords: set[str]) -> set[str]:
    """Return the file's keywords that the overrides replace.

    A limit of the other kind is replaced only if the file has none of the overriding kind, and the overrides have
    only that kind. So naming another old release never removes `max-tv` from a file that has both limits.
    """
    replaced_keywords = set(override_keywords)
    if override_keywords & _OLD_RELEASE_KEYWORDS:
        replaced_keywords |= _OLD_RELEASE_KEYWORDS
    for kind, other_kind in permutations([{"max_tv"}, {"max_increase", *_OLD_RELEASE_KEYWORDS}]):
        if override_keywords & kind and not file_keywords & kind and not override_keywords & other_kind:
            replaced_keywords |= other_kind
    return replaced_keywords


def _read_options(nodes: Mapping[str, YamlNode], replaced_keywords: Collection[str]) -> dict[str, Any]:
    options = {}
    for key, node in nodes.items():
        if key in _READERS and convert_key_to_keyword(key) not in replaced_keywords:
            option = options[convert_key_to_keyword(key)] = _READERS[key](node, key)
            with node.add_error_location():
                validate_option(key, option)
            if key in _THRESHOLD_KEYS and not 0 <= option < 1:
                raise node.create_error(f"{key} must be at least 0 and below 1")
    return options
