"""The settings of a Monte Carlo run."""

from dataclasses import dataclass


@dataclass(frozen=True)
class MonteCarloSettings:
    """`epsilon` is the target relative error, and `delta` the failure probability of each interval."""

    epsilon: float
    delta: float
    seed: int
    max_samples: int
    oracle: str
