"""The constraints on the options of `ising`, for both the Python API and the `pairs` of a batch config."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from samplercheck.core.errors import InputError
from samplercheck.ising.divergence.definitions import Divergence, parse_divergence
from samplercheck.ising.divergence.intermediate_model import ORACLES

DEFAULT_EPSILON = 0.01
DEFAULT_DELTA = 0.05


class IsingOptions(BaseModel):
    """Validated options of `ising_divergences`. Each `description` completes the message "NAME must be ..."."""

    model_config = ConfigDict(strict=True, frozen=True, extra="forbid")

    oracle: str = Field(default="auto", description="a string")
    epsilon: float = Field(default=DEFAULT_EPSILON, ge=1e-5, le=0.5, description="a number from 1e-05 to 0.5")
    delta: float = Field(default=DEFAULT_DELTA, ge=1e-6, le=0.5, description="a number from 1e-06 to 0.5")
    seed: int | None = Field(default=None, description="a whole number")
    jobs: int | None = Field(default=None, ge=1, description="a whole number, 1 or more")
    max_samples: int | None = Field(default=None, ge=1, description="a whole number, 1 or more")
    timeout: float | None = Field(default=None, ge=1e-3, description="a number, 0.001 or more")

    @classmethod
    def from_arguments(cls, **arguments: Any) -> Self:
        """Validate `arguments`. Raises InputError, which names the first invalid option and its value."""
        try:
            return cls(**arguments)
        except ValidationError as error:
            name = str(error.errors()[0]["loc"][0])
            raise InputError(f"{name} must be {cls.model_fields[name].description}, not {arguments[name]!r}") from None

    @field_validator("seed", "jobs", "max_samples", mode="before")
    @classmethod
    def _convert_numpy_integer(cls, value: Any) -> Any:
        return int(value) if isinstance(value, Integral) and not isinstance(value, bool) else value

    @field_validator("oracle")
    @classmethod
    def _validate_oracle(cls, oracle: str) -> str:
        if oracle not in ORACLES:
            raise InputError(f"unknown oracle {oracle!r}. Choose from {', '.join(ORACLES)}.")
        return oracle


def parse_divergences(names: str | Iterable[str]) -> list[Divergence]:
    """Return the distinct divergences in `names`, in order. Raises InputError if a name is invalid or none is given."""
    if isinstance(names, str):
        names = [names]
    divergences = {divergence.name: divergence for divergence in map(parse_divergence, names)}
    if not divergences:
        raise InputError("name at least one divergence")
    return list(divergences.values())
