"""The intermediate state of a distance estimate, for progress callbacks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Progress:
    """The current interval of one distance. `stopped` is None while its estimator runs."""

    name: str
    lower: float
    upper: float
    samples: int
    seconds: float
    seconds_left: float | None
    stopped: str | None
    may_stop_early: bool = False
    """`seconds_left` is the time to spend the whole budget, which is too small for the forecast."""


ProgressCallback = Callable[[Sequence[Progress]], None]
