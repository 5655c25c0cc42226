"""The options of an audit, with their defaults and limits."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypedDict, get_args

from samplercheck.core.errors import InputError
from samplercheck.core.seeds import resolve_run_seed

Method = Literal["both", "output", "subcond", "marginal", "paper"]

MAX_BATCH = 1_000_000
MAX_JOBS = 1024

_ACCEPTED_TYPES: dict[object, tuple[Any, str]] = {
    int: (int, "an integer"),
    float: (int | float, "a number"),
    bool: (bool, "True or False"),
}


class Options(TypedDict, total=False):
    """Keyword arguments of the Python API. They are named like the command's options, and None means the default."""

    method: Method | None
    epsilon: float | None
    delta: float | None
    seed: int | None
    batch: int | None
    max_samples: int | None
    timeout: float | None
    call_timeout: float | None
    compile_timeout: float | None
    rounds: int | None
    pace: bool | None
    beta: float | None
    format: str | None
    sampling_set: str | Sequence[int | str] | None


@dataclass(frozen=True)
class Settings:
    """All that a result depends on, beside the formula and the samplers."""

    method: Method = "both"
    epsilon: float = 0.1
    delta: float = 0.05
    seed: int = 0
    batch: int | None = None
    max_samples: int = 20_000_000
    timeout: float = 3600.0
    call_timeout: float = 120.0
    compile_timeout: float = 30.0
    rounds: int | None = None
    pace: bool = False
    beta: float | None = None
    format: str | None = None
    sampling_set: str | None = None
    """Replaces the problem's: names or numbers with commas between them, or `@FILE`."""

    @classmethod
    def from_options(cls, options: Mapping[str, Any]) -> "Settings":
        """Build settings from the entries of `options` that `Options` lists. None selects the default; for `seed`,
        a random one. Raises InputError for a value that is out of range."""
        values = {
            name: to_python_scalar(options[name]) for name in Options.__annotations__ if options.get(name) is not None
        }
        if isinstance(values.get("sampling_set"), Iterable) and not isinstance(values["sampling_set"], str):
            values["sampling_set"] = ",".join(map(str, values["sampling_set"]))
        values = {name: _convert_option(name, value) for name, value in values.items()}
        values["seed"] = resolve_run_seed(values.get("seed"))
        settings = cls(**values)
        settings._validate_values()
        return settings

    def _validate_values(self) -> None:
        _require_option(self.method in get_args(Method), "method", f"one of {', '.join(get_args(Method))}")
        _require_option(1e-4 <= self.epsilon < 1, "epsilon", "at least 0.0001 and below 1")
        _require_option(1e-12 <= self.delta < 1, "delta", "at least 1e-12 and below 1")
        _require_option(self.batch is None or 1 <= self.batch <= MAX_BATCH, "batch", f"from 1 to {MAX_BATCH:,}")
        _require_option(1 <= self.max_samples < math.inf, "max-samples", "at least 1")
        for name in ("timeout", "call_timeout", "compile_timeout"):
            _require_option(0 < getattr(self, name) <= 1e8, name.replace("_", "-"), "above 0 and at most 1e8 seconds")
        _require_option(self.rounds is None or self.rounds >= 1, "rounds", "at least 1")
        _require_option(self.rounds is None or self.method == "paper", "rounds", "used with --method paper")


def to_python_scalar(value: Any) -> Any:
    """Convert a NumPy scalar, which JSON refuses and which would derive other seeds."""
    return value.item() if getattr(value, "shape", None) == () else value


def _convert_option(name: str, value: Any) -> Any:
    """Return `value` as the type that `Options` declares. A count may be written as a float, such as 1e6."""
    option_type = get_args(Options.__annotations__[name])[0]
    if option_type is int and isinstance(value, float) and value.is_integer():
        return int(value)
    accepted_types, description = _ACCEPTED_TYPES.get(option_type, (str, "a string"))
    _require_option(isinstance(value, accepted_types), name.replace("_", "-"), f"{description}, not {value!r}")
    return value


def _require_option(is_valid: bool, name: str, requirement: str) -> None:
    if not is_valid:
        raise InputError(f"{name} must be {requirement}")
