"""Reads and validates the options of a batch config or gate suite."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, cast, get_args, get_type_hints

from samplercheck.config.yaml_nodes import YamlNode
from samplercheck.core.errors import InputError, suggest_close_match
from samplercheck.ising.formats.detection import MODEL_FORMATS
from samplercheck.problems.variable_lookup import expand_sampling_set
from samplercheck.records.settings import MAX_JOBS, Method, Options, Settings

OptionReader = Callable[[YamlNode, str], Any]


def read_lowercase_string(node: YamlNode, name: str) -> str:
    return node.parse_string(name).strip().lower()


def _read_sampling_set(node: YamlNode, name: str) -> str:
    """`@FILE` is expanded, so that a job's key and a saved baseline depend on the file's content."""
    text = ",".join(item.parse_string(name) for item in node.parse_list(name))
    with node.add_error_location():
        return expand_sampling_set(text, Path(node.file).parent)


_READER_BY_TYPE: dict[Any, OptionReader] = {
    float: YamlNode.parse_float,
    int: YamlNode.parse_integer,
    bool: YamlNode.parse_boolean,
}
OPTION_READERS: dict[str, OptionReader] = {
    name.replace("_", "-"): _READER_BY_TYPE.get(get_args(hint)[0], read_lowercase_string)
    for name, hint in get_type_hints(Options).items()
} | {"sampling-set": _read_sampling_set}
"""The reader of each option of `tv`, by YAML key."""
EXECUTOR_OPTION_READERS: dict[str, OptionReader] = {"jobs": YamlNode.parse_integer, "scheduler": YamlNode.parse_string}


class ExecutorOptions(NamedTuple):
    """The arguments of `workers` that a config or suite sets."""

    jobs: int | None = None
    scheduler: str | None = None

    def apply_overrides(self, jobs: int | None, scheduler: str | None) -> "ExecutorOptions":
        """Return the caller's `jobs` and `scheduler` if either is set, and otherwise `self`."""
        return self if jobs is None and scheduler is None else ExecutorOptions(jobs, scheduler)


def validate_option(key: str, option: Any) -> None:
    """Validate one option of `tv` in isolation, so that the InputError can be attributed to its line."""
    choices = {"method": get_args(Method), "format": MODEL_FORMATS}.get(key)
    if choices and option not in choices:
        raise InputError(f"{key} must be one of {', '.join(choices)}.{suggest_close_match(option, choices)}")
    if key == "beta" and option < 0:
        raise InputError("beta must be 0 or more")
    if key in OPTION_READERS:
        options = {convert_key_to_keyword(key): option}
        if key == "rounds":
            # Valid only with this method; the combination is validated for each job.
            options["method"] = "paper"
        Settings.from_options(cast(Options, options))


def convert_key_to_keyword(key: str) -> str:
    """Return the Python keyword argument for the YAML key `key`."""
    return key.replace("-", "_")


def read_executor_options(nodes: Mapping[str, YamlNode]) -> ExecutorOptions:
    """Read `jobs` and `scheduler` from the top-level `nodes` of a file."""
    options = {key: reader(nodes[key], key) for key, reader in EXECUTOR_OPTION_READERS.items() if key in nodes}
    if not 1 <= options.get("jobs", 1) <= MAX_JOBS:
        raise nodes["jobs"].create_error(f"jobs must be from 1 to {MAX_JOBS}")
    return ExecutorOptions(**options)
