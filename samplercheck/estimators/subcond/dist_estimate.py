"""DistEstimate as published: Algorithms 1 to 3 of "Distance Estimation for High-Dimensional Discrete Distributions".

Single-letter names and the line numbers in comments are the paper's. Logarithms are natural; m, T and K are rounded up;
"4 4/9" is 40/9; lines 11 to 14 of Algorithm 3 follow the j loop; and an unsatisfiable prefix has probability 0.
"""

import math
from typing import NamedTuple

import numpy as np

from samplercheck.core.seeds import MAX_SAMPLER_SEED
from samplercheck.core.subcube import Rows, Subcube, row_to_subcube
from samplercheck.estimators.base import (
    Bounds,
    BoundsGenerator,
    DistanceEstimator,
    NamedBoundsGenerator,
    PrecisionTarget,
    find_unconditionable_sampler,
    name_bounds,
)
from samplercheck.session.client import SamplerClient
from samplercheck.session.comparison import Comparison
from samplercheck.session.sampler_handle import SamplerHandle
from samplercheck.session.session import Session

CORE_CONFIDENCE = 5 / 6


class DistEstimateEstimator(DistanceEstimator):
    distance_names = ("subcond",)

    def __init__(self, delta: float, round_count: int | None) -> None:
        self.round_count = round_count or compute_default_round_count(delta)

    def get_skip_reason(self, comparison: Comparison) -> str | None:
        return find_unconditionable_sampler(comparison)

    def estimate_bounds(self, session: Session, target: PrecisionTarget) -> NamedBoundsGenerator:
        return name_bounds(self.distance_names, run_dist_estimate(session, target, self.round_count))

    def get_confidence(self, delta: float) -> float:
        return min(1 - delta, compute_confidence(self.round_count))


class DistEstimateConstants(NamedTuple):
    """Lines 1 to 3 of Algorithm 3."""

    theta: float
    m: int
    T: int

    @classmethod
    def from_epsilon(cls, epsilon: float) -> "DistEstimateConstants":
        theta = epsilon / (epsilon + 40 / 9)
        m = math.ceil((1 - theta) * math.log(80 / 3) / (8 * theta**2))
        return cls(theta, m, math.ceil(48 * math.log(4 * m)))


def compute_default_round_count(delta: float) -> int:
    """Line 1 of Algorithm 1."""
    return math.ceil(48 * math.log(1 / delta))


def compute_expected_query_count(n: int, epsilon: float, rounds: int) -> float:
    """Return the query count by Lemma 6, for equal distributions with full support. Forced variables cost half."""
    theta, m, repetition_count = DistEstimateConstants.from_epsilon(epsilon)
    return float(rounds * m * (1 + 2 * repetition_count * math.ceil(8 * n**2 / theta**2)))


def compute_confidence(rounds: int) -> float:
    """Return the probability that a majority of `rounds` core runs succeed, each with probability 5/6."""
    from scipy.special import bdtrc

    return float(bdtrc(rounds // 2, rounds, CORE_CONFIDENCE))


def run_dist_estimate(session: Session, target: PrecisionTarget, rounds: int) -> BoundsGenerator:
    """Algorithm 1: the median of `rounds` runs of DistEstimateCore. Both sides are black boxes.

    Guarantee, as the paper states it: within epsilon of the SUBCOND distance, with probability 5/6 for one round,
    and 1 - delta for `compute_default_round_count`. Nothing is known before the end.

    Assumes independent rows, within a call too. SubToEval's cap can bias the result, so its hits are reported.
    """
    constants = DistEstimateConstants.from_epsilon(target.epsilon)
    n = session.comparison.column_count
    forecast_sample_count = compute_expected_query_count(n, target.epsilon, rounds)
    terms: list[tuple[float, int]] = []
    while len(terms) < rounds * constants.m:
        yield Bounds(forecast_sample_count=forecast_sample_count)
        if not session.count_remaining_calls():
            return "budget"
        task_count = min(16, rounds * constants.m - len(terms))
        terms += session.map_tasks(
            compute_core_term, [(target.epsilon, session.generate_task_seed()) for _ in range(task_count)]
        )
    values, cap_hit_counts = np.array(terms).T
    kappa = float(np.median(values.reshape(rounds, constants.m).mean(axis=1)))  # 3.15, then 1.5
    note = f"SubToEval hit its cap in {cap_hit_counts.sum():,.0f} of {2 * constants.T * len(terms):,} runs. "
    note += "The paper's guarantee assumes that the rows of one call are independent."
    yield Bounds(kappa - target.epsilon, kappa + target.epsilon, "paper", note=note)
    return "precision"


def compute_core_term(client: SamplerClient, epsilon: float, seed: int) -> tuple[float, int]:
    """Algorithm 3, lines 5 to 14: S[i] for one i, and how often SubToEval hit its cap."""
    comparison = client.comparison
    generator = np.random.default_rng(seed)
    constants = DistEstimateConstants.from_epsilon(epsilon)
    assert comparison.ref is not None
    test_oracle = MarginalOracle(
        client, comparison.test, generator, taming_probability=epsilon / (10 * max(1, comparison.column_count))
    )  # 5
    ref_oracle = MarginalOracle(client, comparison.ref, generator)
    sigma = row_to_subcube(generator.choice(ref_oracle.draw_call(())))  # 7
    oracles = (test_oracle, ref_oracle)
    runs = [[run_sub_to_eval(oracle, constants.theta, sigma) for oracle in oracles] for _ in range(constants.T)]  # 8-10
    log_p, log_q = (
        _compute_log_median([-math.inf if run is None else run for run in oracle_runs])
        for oracle_runs in zip(*runs, strict=True)
    )
    term = -math.expm1(log_p - log_q) if log_q > log_p else 0.0  # 13, 14
    return term, sum(run is None for run_pair in runs for run in run_pair)


def run_sub_to_eval(
    oracle: "MarginalOracle", epsilon: float, sigma: Subcube, *, is_capped: bool = True
) -> float | None:
    """Algorithm 2, or Algorithm 4 without the cap: the logarithm of its estimate, or None at the cap."""
    n = len(sigma)
    k = math.ceil(4 * n / epsilon**2)  # 1
    remaining_query_count = 15 * math.ceil(8 * n**2 / epsilon**2) if is_capped else math.inf  # 2, 3
    log_estimate = 0.0
    for j in range(n):  # 5
        if not oracle.intersects_subcube(sigma[:j]):
            return -math.inf
        x = oracle.count_queries_until_hits(k, sigma[: j + 1], remaining_query_count)  # 6-12
        if x is None:
            return None
        remaining_query_count -= x
        log_estimate += math.log(k / x)  # 13
    return log_estimate


class MarginalOracle:
    """Answers SUBCOND queries for the next variable from buffered calls.

    `taming_probability` is theta of Section 3.1.
    """

    def __init__(
        self,
        client: SamplerClient,
        handle: SamplerHandle,
        generator: np.random.Generator,
        taming_probability: float = 0.0,
    ) -> None:
        self._client = client
        self._handle = handle
        self._generator = generator
        self._taming_probability = taming_probability
        self._buffered_matches: dict[Subcube, Rows] = {}
        self._satisfiability_cache: dict[Subcube, bool] = {}
        self.query_count = 0

    def intersects_subcube(self, prefix: Subcube) -> bool:
        if prefix not in self._satisfiability_cache:
            self._satisfiability_cache[prefix] = self._handle.support.intersects_subcube(prefix)
        return self._satisfiability_cache[prefix]

    def draw_call(self, prefix: Subcube) -> Rows:
        seed = int(self._generator.integers(1, MAX_SAMPLER_SEED + 1))
        return self._client.draw_calls(self._handle, prefix, [seed])[0]

    def draw_next_values(self, prefix: Subcube) -> Rows:
        """Return one call's values of the next variable, each replaced by a uniform bit with probability 2 theta."""
        values = self._generator.permutation(self.draw_call(prefix)[:, len(prefix)])
        uniforms = self._generator.random(len(values))
        return np.where(uniforms < 2 * self._taming_probability, uniforms < self._taming_probability, values)

    def count_queries_until_hits(self, hit_count: int, target: Subcube, max_query_count: float) -> int | None:
        """Count the queries under `target[:-1]` until `hit_count` of them match the last literal of `target`.

        Returns None if the count exceeds `max_query_count`.
        """
        query_count = 0
        while query_count <= max_query_count:
            matches = self._buffered_matches.pop(target, None)
            if matches is None:
                matches = self.draw_next_values(target[:-1]) == (target[-1] > 0)
            hit_indices = np.flatnonzero(matches)
            if len(hit_indices) >= hit_count:
                query_count += int(hit_indices[hit_count - 1]) + 1
                self._buffered_matches[target] = matches[hit_indices[hit_count - 1] + 1 :]
                break
            query_count += len(matches)
            hit_count -= len(hit_indices)
        self.query_count += query_count
        return query_count if query_count <= max_query_count else None


def _compute_log_median(log_values: list[float]) -> float:
    sorted_values = sorted(log_values)
    return float(
        np.logaddexp(sorted_values[(len(log_values) - 1) // 2], sorted_values[len(log_values) // 2])
    ) - math.log(2)
