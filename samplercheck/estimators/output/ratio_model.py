"""The density-ratio model that each round of the output estimator fits to earlier calls.

Densities are relative to the known base distribution U. With an exact reference, U is the reference and q = 1.
"""

import math
from typing import NamedTuple

import numpy as np

from samplercheck.core.arrays import Float32Array, Float64Array
from samplercheck.core.call_store import CallStore
from samplercheck.core.packed_rows import PackedRows, unpack_rows
from samplercheck.estimators.output.density import DensityModel, compute_density, fit_density
from samplercheck.estimators.output.scoring import ScoredOutcomes, score_calls
from samplercheck.session.client import SamplerClient
from samplercheck.session.session import Session
from samplercheck.stats.classifier import Classifier, get_max_training_row_count, train_classifier

_MIN_BASE_ROW_COUNT, _MAX_BASE_ROW_COUNT = 256, 8192
_MAX_BASE_CELL_COUNT = 2**26
"""Limits on each set of exact draws, for the calibration of a classifier and for forecasts."""
# Above 1, because an exact sampler's density is 1, where a rounding error would decide the comparison.
_OVERSAMPLING_RATIO = 1.001


class DensityEstimates(NamedTuple):
    """The estimated densities of the sampler under test and of the reference at an array of outcomes."""

    test: Float64Array
    ref: Float64Array
    variance: Float64Array
    """The variance of test - ref."""
    base_log_probabilities: Float64Array

    def find_oversampled(self) -> np.ndarray:
        """Return a mask of the set A, where the sampler under test has the larger estimated density."""
        return self.test > _OVERSAMPLING_RATIO * self.ref


class RatioModel(NamedTuple):
    classifiers: list[Classifier]
    densities: list[DensityModel]
    """One for each sampler. Empty without a known distribution: one classifier then separates the two samplers."""
    base_outcomes: ScoredOutcomes | None
    """Draws from the known distribution, for forecasts."""

    def estimate_densities(self, outcomes: ScoredOutcomes) -> DensityEstimates:
        base_log_probabilities, ones = outcomes.base_log_probabilities, np.ones(outcomes.keys.shape)
        if not self.densities:
            return DensityEstimates(compute_density(outcomes.logits[..., 0], 0.0), ones, ones, base_log_probabilities)
        posteriors = [
            density.estimate_density(outcomes.keys, outcomes.logits[..., index], base_log_probabilities)
            for index, density in enumerate(self.densities)
        ]
        means, variances = zip(*posteriors, strict=True)
        ref_density = means[1] if len(means) > 1 else ones * (base_log_probabilities > -math.inf)
        return DensityEstimates(means[0], ref_density, np.sum(variances, axis=0), base_log_probabilities)


def fit_ratio_model(session: Session, training_stores: list[CallStore]) -> RatioModel:
    """Fit the model to each sampler's earlier calls. Only a training subsample is sent to a worker."""
    comparison = session.comparison
    generator = np.random.default_rng(session.generate_task_seed())
    training_sets = [
        calls.select_random_rows(get_max_training_row_count(comparison.column_count), generator)
        for calls in training_stores
    ]
    if comparison.exact_distribution is None:
        return RatioModel(session.map_tasks(_train_against_sampler, [(training_sets, generator)]), [], None)
    [(classifiers, base_logits, base_outcomes)] = session.map_tasks(_train_against_exact, [(training_sets, generator)])
    densities = [
        fit_density(session, *arguments) for arguments in zip(training_stores, classifiers, base_logits, strict=True)
    ]
    return RatioModel(classifiers, densities, base_outcomes)


def _train_against_sampler(
    client: SamplerClient, training_sets: list[PackedRows], generator: np.random.Generator
) -> Classifier:
    comparison = client.comparison
    row_count = min(map(len, training_sets))
    test_rows, ref_rows = (
        unpack_rows(training_set[:row_count], comparison.column_count) for training_set in training_sets
    )
    return train_classifier(comparison.feature_function, test_rows, ref_rows, generator)


def _train_against_exact(
    client: SamplerClient, training_sets: list[PackedRows], generator: np.random.Generator
) -> tuple[list[Classifier], list[Float32Array], ScoredOutcomes]:
    """Return a classifier for each sampler, its logits at new exact draws, and exact draws scored by all."""
    comparison = client.comparison
    classifiers = []
    base_logits = []
    for training_set in training_sets:
        base_rows = comparison.required_distribution.draw(
            (), len(training_set) + _get_base_row_count(comparison.column_count), int(generator.integers(2**63))
        )
        classifiers.append(
            train_classifier(
                comparison.feature_function,
                unpack_rows(training_set, comparison.column_count),
                base_rows[: len(training_set)],
                generator,
            )
        )
        base_logits.append(classifiers[-1].compute_logits(comparison.feature_function, base_rows[len(training_set) :]))
    forecast_rows = comparison.required_distribution.draw(
        (), _get_base_row_count(comparison.column_count), int(generator.integers(2**63))
    )
    return classifiers, base_logits, score_calls(comparison, classifiers, forecast_rows[None]).merge_calls()


def _get_base_row_count(column_count: int) -> int:
    return min(_MAX_BASE_ROW_COUNT, max(_MIN_BASE_ROW_COUNT, _MAX_BASE_CELL_COUNT // max(1, column_count)))
