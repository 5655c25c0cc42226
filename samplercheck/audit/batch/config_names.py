"""Replaces the resolved paths in a result with the names that the config gave, which are valid on any machine."""

import re
from collections.abc import Callable, Iterable
from dataclasses import fields, is_dataclass, replace
from typing import Any

from samplercheck.samplers.spec import SamplerSpec


def restore_config_names(record: Any, formula: str, test: str, ref: str) -> Any:
    """Return a copy of a `tv` record or gate result with the config's names for its paths and specs, also in its
    notes.
    """
    names = dict(_list_replacements([(record.test.spec, test), (record.ref.spec, ref)]))
    record = _map_strings(record, _build_replacer(names))
    return replace(
        record,
        formula=replace(record.formula, path=formula),
        test=replace(record.test, spec=test),
        ref=replace(record.ref, spec=ref),
    )


def rename_in_error(message: str, files: Iterable[tuple[str, str]], specs: Iterable[tuple[str, str]]) -> str:
    """Replace resolved paths in `message`. `files` and `specs` contain (resolved, as written in the config) pairs.

    Indented lines are unchanged: they quote the sampler's output, or a command that needs the resolved paths.
    """
    replace_names = _build_replacer(dict([*files, *_list_replacements(specs)]))
    return "\n".join(line if line.startswith(" ") else replace_names(line) for line in message.split("\n"))


def _list_replacements(specs: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
    replacements = []
    for resolved, written in specs:
        replacements.append((resolved, written))
        resolved_spec, written_spec = SamplerSpec.parse(resolved), SamplerSpec.parse(written)
        if resolved_spec.name == written_spec.name == "file":
            replacements.append((resolved_spec.split_subject()[0], written_spec.split_subject()[0]))
    return replacements


def _build_replacer(names: dict[str, str]) -> Callable[[str], str]:
    """Only names with a directory are replaced: a bare name such as `waps` also occurs in other text."""
    resolved = sorted((name for name in names if "/" in name), key=len, reverse=True)
    if not resolved:
        return lambda text: text
    pattern = re.compile("|".join(map(re.escape, resolved)))
    return lambda text: pattern.sub(lambda match: names[match[0]], text)


def _map_strings(value: Any, function: Callable[[str], str]) -> Any:
    """A copy of a nested dataclass with `function` applied to each string field."""
    if isinstance(value, str):
        return function(value)
    if isinstance(value, dict):
        return {key: _map_strings(item, function) for key, item in value.items()}
    if is_dataclass(value) and not isinstance(value, type):
        return replace(
            value, **{field.name: _map_strings(getattr(value, field.name), function) for field in fields(value)}
        )
    return value
