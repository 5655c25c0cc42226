"""The shell commands that reproduce a run."""

import shlex
from collections.abc import Mapping
from dataclasses import asdict

from samplercheck.core.formatting import format_path_argument
from samplercheck.records.explain import ExplainRecord
from samplercheck.records.settings import Settings
from samplercheck.records.tv import TvRecord, Witness
from samplercheck.reports.renderers.terminal import escape_control_characters

_WITNESS_OPTIONS = ("delta", "batch", "call_timeout", "compile_timeout", "pace", "beta", "format", "sampling_set")
_IN_MEMORY_PROBLEM_NAMES = ("<formula>", "<model>")


def format_run_command(record: TvRecord) -> str | None:
    """Return the `tv` or `explain` command that repeats `record`, or None if an input was in memory."""
    options = _get_non_default_settings(record) | {
        "seed": record.seed,
        "epsilon": record.epsilon,
        "delta": record.delta,
    }
    if not isinstance(record, ExplainRecord):
        options = {"ref_formula": record.ref_formula.path if record.ref_formula else None} | options
        return _format_command(
            "tv",
            record,
            options | {"html": "report.html" if record.ratios or record.variables or record.fields else None},
        )
    if record.witness and not record.checks:
        options["witness"] = _format_witness(record.witness)
    options |= {"method": "both" if record.settings.method == "both" else None}
    return _format_command("explain", record, options | {"max_samples": record.settings.max_samples})


def format_witness_command(record: TvRecord) -> str | None:
    """Return the command that tests the witness. None without a witness, or with `ref_formula`: `explain` lacks it."""
    if not record.witness or record.ref_formula:
        return None
    options = {name: value for name, value in _get_non_default_settings(record).items() if name in _WITNESS_OPTIONS}
    return _format_command("explain", record, {"witness": _format_witness(record.witness), **options})


def _format_witness(witness: Witness) -> str:
    return " ".join(map(str, witness.literals)) if witness.literals else ", ".join(witness.labels)


def _get_non_default_settings(record: TvRecord) -> dict[str, object]:
    defaults = asdict(Settings())
    return {name: value for name, value in asdict(record.settings).items() if value != defaults[name]}


def _format_command(name: str, record: TvRecord, options: Mapping[str, object]) -> str | None:
    path = record.formula.path
    paths = {path, record.ref_formula.path} if record.ref_formula else {path}
    if paths.intersection(_IN_MEMORY_PROBLEM_NAMES) or record.test.is_in_memory or record.ref.is_in_memory:
        return None
    defaults = asdict(Settings()) | {"ref": "waps", "seed": None, "max_samples": None}
    arguments = ["samplercheck", name, format_path_argument(path)]
    for key, value in {"test": record.test.spec, "ref": record.ref.spec, **options}.items():
        # The default method of `explain` differs from that of `Settings`.
        is_default = value == defaults.get(key) and (name, key) != ("explain", "method")
        if value is None or is_default:
            continue
        arguments.append(f"--{key.replace('_', '-')}")
        if value is not True:
            arguments.append(str(value))
    return escape_control_characters(shlex.join(arguments))
