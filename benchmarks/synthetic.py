"""Synthetic samplers whose distances from a product distribution are known exactly.

The space has n unconstrained variables and a last variable that must be true, so there are 2^n solutions.
"""

import math
import time
from dataclasses import dataclass
from functools import partial

import numpy as np

from samplercheck.core.packed_rows import compute_row_keys, pack_rows
from samplercheck.core.splitmix64 import mix_bits
from samplercheck.core.subcube import assign_subcube, match_subcube
from samplercheck.session.comparison import Comparison
from samplercheck.session.reference import Reference
from samplercheck.session.sampler_handle import SamplerHandle

MAX_ENUMERATED_VARIABLE_COUNT = 18
WEIGHTINGS = ("uniform", "skewed", "two-level")


class ProductDistribution:
    """Independent variables: an `ExactDistribution`, and its `Support`."""

    def __init__(self, true_probabilities):
        self.true_probabilities = np.asarray(true_probabilities, float)
        self.free_variable_count = len(self.true_probabilities) - 1
        self._thresholds = np.round(self.true_probabilities * 2**16).astype(np.int32)
        assert (self._thresholds == self.true_probabilities * 2**16).all()
        self._log_probabilities = [
            (math.log1p(-p) if p < 1 else -math.inf, math.log(p) if p else -math.inf) for p in self.true_probabilities
        ]

    @classmethod
    def from_weighting(cls, free_variable_count, weighting):
        """The second half of the free variables is always unbiased, which simplifies the hashed samplers' distances."""
        true_probabilities = np.append(np.full(free_variable_count, 0.5), 1.0)
        if weighting == "skewed":
            true_probabilities[: free_variable_count // 2] = 3 / 16
        if weighting == "two-level":
            true_probabilities[: min(1, free_variable_count // 2)] = 63 / 64
        return cls(true_probabilities)

    def generate_rows(self, row_count, generator):
        size = row_count * len(self.true_probabilities)
        uniforms = generator.bit_generator.random_raw(size // 4 + 1).view(np.uint16)[:size]
        return uniforms.reshape(row_count, -1) < self._thresholds

    def draw(self, subcube, row_count, seed):
        return assign_subcube(self.generate_rows(row_count, np.random.default_rng(seed)), subcube)

    def compute_log_probabilities(self, rows):
        log_false, log_true = np.array(self._log_probabilities[:-1]).reshape(-1, 2).T
        return np.where(rows[:, -1], rows[:, :-1] @ (log_true - log_false) + log_false.sum(), -math.inf)

    def compute_log_mass(self, subcube):
        return sum(self._log_probabilities[abs(literal) - 1][literal > 0] for literal in subcube)

    def find_open_columns(self):
        return (self.true_probabilities > 0) & (self.true_probabilities < 1)

    def intersects_subcube(self, subcube):
        return -len(self.true_probabilities) not in subcube

    def contains_rows(self, rows, subcube=()):
        return rows[:, -1] & match_subcube(rows, subcube) if subcube else rows[:, -1]


def compute_product_moments(true_probabilities):
    """Return the matrix of P(x_i and x_j) for independent variables."""
    moments = np.outer(true_probabilities, true_probabilities)
    np.fill_diagonal(moments, true_probabilities)
    return moments


def compute_marginal_distances(sampler):
    """Return the true `marginal` and `mean_marginal` of `sampler`, or None if enumeration is too expensive."""
    moments = sampler.compute_moments()
    if moments is None:
        return None
    both = moments - compute_product_moments(sampler.target.true_probabilities)
    first, second = np.diag(both)[:, None], np.diag(both)
    distances = (abs(both) + abs(first - both) + abs(second - both) + abs(both - first - second)) / 2
    open_count = sampler.target.free_variable_count
    open_distances = distances[np.triu_indices(open_count, min(1, open_count - 1))]
    return {"marginal": distances.max(), "mean_marginal": open_distances.mean() if open_count else 0.0}


def compute_product_distance(first, second):
    """Return the exact TV distance of two product distributions, by meet-in-the-middle. Feasible for 30 variables."""
    halves = []
    for columns in np.array_split(np.arange(len(first)), 2):
        masses = np.ones((2, 1))
        for column in columns:
            true_probabilities = np.array([[first[column]], [second[column]]])
            masses = np.hstack([masses * true_probabilities, masses * (1 - true_probabilities)])
        halves.append(masses[:, masses[0] > 0])
    (left_p, left_q), (right_p, right_q) = halves
    order = np.argsort(right_q / right_p)
    split_indices = np.searchsorted((right_q / right_p)[order], left_p / left_q)
    below_p, below_q = (np.append(0, np.cumsum(mass[order]))[split_indices] for mass in (right_p, right_q))
    return float(left_p @ below_p - left_q @ below_q)


@dataclass
class SyntheticSampler:
    """An exact sampler, and the base class of the biased ones. `output` and `subcond` are the true distances."""

    target: ProductDistribution
    batch_size: int
    output = subcond = 0.0

    def draw(self, subcube, row_count, seed):
        return assign_subcube(self.generate_rows(subcube, row_count, np.random.default_rng(seed)), subcube)

    def generate_rows(self, subcube, row_count, generator):
        return self.target.generate_rows(row_count, generator)

    def compute_moments(self):
        """Return the matrix of P(x_i and x_j) without unit clauses, or None if enumeration is too expensive."""
        return compute_product_moments(self.target.true_probabilities)


class ProductBiasSampler(SyntheticSampler):
    def __init__(self, target, batch_size):
        super().__init__(target, batch_size)
        self.biased = ProductDistribution(self.compute_marginals())
        self.output = self.subcond = compute_product_distance(self.biased.true_probabilities, target.true_probabilities)

    def compute_marginals(self):
        true_probabilities, shift = (
            self.target.true_probabilities,
            0.6 / math.sqrt(max(1, self.target.free_variable_count)),
        )
        return np.round((true_probabilities - shift * true_probabilities * (1 - true_probabilities)) * 2**16) / 2**16

    def generate_rows(self, subcube, row_count, generator):
        return self.biased.generate_rows(row_count, generator)

    def compute_moments(self):
        return compute_product_moments(self.biased.true_probabilities)


class UnweightedSampler(ProductBiasSampler):
    def compute_marginals(self):
        return np.append(np.full(self.target.free_variable_count, 0.5), 1.0)


class NonSelfReducibleSampler(ProductBiasSampler):
    """Biased on the formula, exact under any unit clause."""

    def __init__(self, target, batch_size):
        super().__init__(target, batch_size)
        self.subcond = abs(self.biased.true_probabilities[0] - target.true_probabilities[0])

    def generate_rows(self, subcube, row_count, generator):
        return (self.target if subcube else self.biased).generate_rows(row_count, generator)


class HashedHalfSampler(SyntheticSampler):
    """With `bias_probability`, the last free variables are a hash of the others, which no classifier can learn."""

    bias_probability = 1.0
    hashed_variable_count = 1
    is_biased_per_call = False

    def __init__(self, target, batch_size):
        super().__init__(target, batch_size)
        self.hashed_variable_count = min(self.hashed_variable_count, (target.free_variable_count + 1) // 2)
        self.first_hashed_index = target.free_variable_count - self.hashed_variable_count
        self.output = self.subcond = self.bias_probability * (1 - 2.0**-self.hashed_variable_count)

    def generate_rows(self, subcube, row_count, generator):
        rows = assign_subcube(self.target.generate_rows(row_count, generator), subcube)
        bits = self.compute_hash_bits(rows)
        assigned_count = min(self.hashed_variable_count, max(0, len(subcube) - self.first_hashed_index))
        if (
            bits[0, :assigned_count] == rows[0, self.first_hashed_index : self.first_hashed_index + assigned_count]
        ).all():
            bias_probability = self.bias_probability / (
                self.bias_probability + (1 - self.bias_probability) * 2.0**-assigned_count
            )
            is_hashed = np.broadcast_to(
                generator.random(1 if self.is_biased_per_call else row_count) < bias_probability, row_count
            )
            rows[is_hashed, self.first_hashed_index : -1] = bits[is_hashed]
        return rows

    def compute_hash_bits(self, rows):
        keys = mix_bits(compute_row_keys(pack_rows(rows[:, : self.first_hashed_index])) + np.uint64(1))
        return (keys[:, None] >> np.arange(self.hashed_variable_count, dtype=np.uint64) & 1).astype(bool)

    def compute_moments(self):
        variable_count = self.target.free_variable_count
        if variable_count > MAX_ENUMERATED_VARIABLE_COUNT:
            return None
        rows = (
            np.arange(2**variable_count, 2 ** (variable_count + 1))[:, None] >> np.arange(variable_count + 1) & 1 == 1
        )
        masses = np.exp(self.target.compute_log_probabilities(rows))
        rows[:, self.first_hashed_index : -1] = self.compute_hash_bits(rows)
        return (
            self.bias_probability * (rows.T * masses) @ rows + (1 - self.bias_probability) * super().compute_moments()
        )


class HiddenCellSampler(HashedHalfSampler):
    bias_probability = 0.1
    hashed_variable_count = 8
    is_biased_per_call = True


class HeavySolutionSampler(SyntheticSampler):
    """With `bias_probability`, the first variables are all false. Unit clauses condition that mixture exactly."""

    bias_probability = 0.01
    fixed_variable_count = 64

    def __init__(self, target, batch_size):
        super().__init__(target, batch_size)
        self.fixed_variable_count = min(self.fixed_variable_count, target.free_variable_count)
        self.output = self.subcond = self.bias_probability * (
            1 - float(np.prod(1 - target.true_probabilities[: self.fixed_variable_count]))
        )

    def select_biased_rows(self, bias_probability, row_count, generator):
        return generator.random(row_count) < bias_probability

    def generate_rows(self, subcube, row_count, generator):
        rows = self.target.generate_rows(row_count, generator)
        overlap = [literal for literal in subcube if abs(literal) <= self.fixed_variable_count]
        if all(literal < 0 for literal in overlap):
            bias_probability = self.bias_probability / (
                self.bias_probability + (1 - self.bias_probability) * math.exp(self.target.compute_log_mass(overlap))
            )
            rows[self.select_biased_rows(bias_probability, row_count, generator), : self.fixed_variable_count] = False
        return rows

    def compute_moments(self):
        true_probabilities = self.target.true_probabilities.copy()
        true_probabilities[: self.fixed_variable_count] = 0
        biased_moments = compute_product_moments(true_probabilities)
        return self.bias_probability * biased_moments + (1 - self.bias_probability) * super().compute_moments()


class OutlierCallSampler(HeavySolutionSampler):
    bias_probability = 0.02
    fixed_variable_count = 10

    def select_biased_rows(self, bias_probability, row_count, generator):
        return np.full(row_count, generator.random() < bias_probability)


class StuckStartSampler(HeavySolutionSampler):
    bias_probability = 0.125

    def select_biased_rows(self, bias_probability, row_count, generator):
        return np.arange(row_count) + generator.random() < bias_probability * row_count


class RepeatedRowsSampler(SyntheticSampler):
    def generate_rows(self, subcube, row_count, generator):
        return self.target.generate_rows(-(-row_count // 10), generator).repeat(10, axis=0)[:row_count]


class SharedPrefixSampler(SyntheticSampler):
    """The rows of a call agree on the first variables."""

    def generate_rows(self, subcube, row_count, generator):
        rows = self.target.generate_rows(row_count, generator)
        rows[:, :3] = rows[0, :3]
        return rows


class BiasedSharedPrefixSampler(ProductBiasSampler):
    def generate_rows(self, subcube, row_count, generator):
        rows = self.biased.generate_rows(row_count, generator)
        rows[:, :3] = rows[0, :3]
        return rows


class TruncatedSeedSampler(SyntheticSampler):
    """Only `seed_count` distinct calls exist. Both distances are computed by enumerating them."""

    def __init__(self, target, batch_size, seed_count):
        super().__init__(target, batch_size)
        self.seed_count = seed_count
        rows = np.concatenate([self.draw((), batch_size, seed) for seed in range(seed_count)])
        _, first_indices, counts = np.unique(compute_row_keys(pack_rows(rows)), return_index=True, return_counts=True)
        chunks = np.array_split(first_indices, 1 + len(first_indices) // 2**16)
        masses = np.exp(np.concatenate([target.compute_log_probabilities(rows[chunk]) for chunk in chunks]))
        self.output = float(np.maximum(counts / len(rows) - masses, 0).sum())
        self.subcond = compute_product_distance(rows.mean(axis=0), target.true_probabilities)
        self._moments = sum(chunk.T.astype(float) @ chunk for chunk in np.array_split(rows, 64)) / len(rows)

    def compute_moments(self):
        return self._moments

    def draw(self, subcube, row_count, seed):
        return super().draw(subcube, row_count, 1 + seed % self.seed_count)


class WrongForcedVariableSampler(SyntheticSampler):
    """Once all free variables are fixed, the forced one is wrong in a fraction `subcond` of the calls."""

    def __init__(self, target, batch_size, error_rate):
        super().__init__(target, batch_size)
        self.output = 0.0 if target.free_variable_count else error_rate
        self.subcond = error_rate

    def generate_rows(self, subcube, row_count, generator):
        rows = self.target.generate_rows(row_count, generator)
        if len(subcube) == self.target.free_variable_count and generator.random() < self.subcond:
            rows[:, -1] = False
        return rows

    def compute_moments(self):
        return compute_product_moments(np.append(self.target.true_probabilities[:-1], 1 - self.output))


class ClockSeededSampler(SyntheticSampler):
    def draw(self, subcube, row_count, seed):
        return super().draw(subcube, row_count, int(time.time()))


class InvalidRowsSampler(SyntheticSampler):
    output = subcond = 0.125

    def generate_rows(self, subcube, row_count, generator):
        rows = self.target.generate_rows(row_count, generator)
        rows[:, -1] = generator.random(row_count) >= self.output
        return rows

    def compute_moments(self):
        return compute_product_moments(np.append(self.target.true_probabilities[:-1], 1 - self.output))


SAMPLERS = {
    "exact": SyntheticSampler,
    "product bias": ProductBiasSampler,
    "hashed half": HashedHalfSampler,
    "heavy solution": HeavySolutionSampler,
    "repeated rows": RepeatedRowsSampler,
    "whole cells": SharedPrefixSampler,
    "junk calls": OutlierCallSampler,
    "stuck start": StuckStartSampler,
    "ignored seed": partial(TruncatedSeedSampler, seed_count=1),
    "clock seed": ClockSeededSampler,
    "invalid rows": InvalidRowsSampler,
    "not self-reducible": NonSelfReducibleSampler,
    "hidden cell": HiddenCellSampler,
    "biased cells": BiasedSharedPrefixSampler,
    "ignores weights": UnweightedSampler,
    "9-bit seed": partial(TruncatedSeedSampler, seed_count=2**9),
    "seed modulo 5003": partial(TruncatedSeedSampler, seed_count=5003),
    "16-bit seed": partial(TruncatedSeedSampler, seed_count=2**16),
    "forced variable always wrong": partial(WrongForcedVariableSampler, error_rate=1.0),
    "forced variable often wrong": partial(WrongForcedVariableSampler, error_rate=0.35),
}


def pack_bit_features(rows):
    return np.packbits(rows.T, axis=1, bitorder="little")


def build_comparison(sampler, *, ref=None, include_distribution=True):
    """Compare `sampler` with its target, or with the sampler `ref`. `include_distribution` exposes the target."""
    target = sampler.target
    test = SamplerHandle("test", sampler, target, sampler.batch_size)
    ref_handle = SamplerHandle("ref", ref, target, ref.batch_size) if ref else None
    reference = Reference("sampler" if ref else "exact", target if include_distribution else None, ref_handle)
    return Comparison(len(target.true_probabilities), test, reference, pack_bit_features)
