"""The parameters of a sampler call, and the exceptions that a failed call raises."""

from typing import NamedTuple

from samplercheck.core.errors import SamplerError
from samplercheck.core.subcube import Subcube


class SamplerCall(NamedTuple):
    role: str
    subcube: Subcube
    row_count: int
    seed: int


class SamplerCallError(SamplerError):
    """A call returned no usable rows. It is never padded, dropped or reseeded: that would change the distribution."""

    def __init__(
        self, reason: str, log: str = "", call: SamplerCall | None = None, *, is_permanent: bool = False
    ) -> None:
        super().__init__(reason, log, call)
        self.reason, self.log, self.call, self.is_permanent = reason, log, call, is_permanent

    def __str__(self) -> str:
        return self.reason


class UnitViolationError(SamplerCallError):
    """The sampler returns solutions of the formula as if it had not been given the subcube."""
