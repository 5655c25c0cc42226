"""A binary classifier of rows with one hidden layer. Its logit estimates the log density ratio of the classes.

A solver's bias is approximately a sum over gates and clauses, which a linear term and one hidden layer fit better and
faster than boosted trees. A poor fit widens the confidence interval, but does not affect its coverage.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from samplercheck.core.arrays import Float32Array, UInt8Array
from samplercheck.core.protocols import FeatureFunction
from samplercheck.core.subcube import Rows
from samplercheck.stats.feature_bits import count_ones, find_distinct_features, normalize_polarity, unpack_features

_HIDDEN_UNIT_COUNT = 32
_MAX_FEATURE_COUNT = 2048
_MINIBATCH_SIZE = 512
_EPOCH_COUNT = 3
_MIN_STEP_COUNT = 150
_LEARNING_RATE = 0.006
_BLOCK_BYTES = 2**25
_MAX_TRAINING_ROW_COUNT = 400_000
_MAX_TRAINING_BYTES = 2**26


class Classifier(NamedTuple):
    feature_indices: NDArray[np.int64]
    """The indices of the input features."""
    hidden_weights: Float32Array
    bias: Float32Array
    output_weights: Float32Array
    """The first hidden unit is linear; the others are rectified."""

    def compute_logits(self, feature_function: FeatureFunction, rows: Rows) -> Float32Array:
        logit_chunks = [
            self.run_forward_pass(unpack_features(minibatch, row_count))[1]
            for minibatch, row_count in _iterate_minibatches(feature_function, rows, self.feature_indices)
        ]
        return np.concatenate([np.empty(0, np.float32), *logit_chunks])

    def run_forward_pass(self, inputs: Float32Array) -> tuple[Float32Array, Float32Array]:
        """Return the hidden activations and the logits for `inputs` of shape (features, rows)."""
        hidden = self.hidden_weights @ inputs + self.bias[:, None]
        np.maximum(hidden[1:], 0, out=hidden[1:])
        return hidden, self.output_weights @ hidden


def get_max_training_row_count(dimensions: int) -> int:
    return min(_MAX_TRAINING_ROW_COUNT, _MAX_TRAINING_BYTES // max(1, dimensions))


def train_classifier(
    feature_function: FeatureFunction, positive_rows: Rows, negative_rows: Rows, generator: np.random.Generator
) -> Classifier:
    """Fit the log density ratio of `positive_rows` to `negative_rows`, which must have equal lengths.

    The last eighth of each class is a validation set, used to shrink the logit by the factor that minimizes the loss.
    An exact sampler therefore gets a ratio of 1 instead of the classifier's estimation noise.
    """
    training_count = len(positive_rows) - len(positive_rows) // 8
    order = generator.permutation(2 * training_count)
    rows, labels = (
        np.concatenate([positive_rows[:training_count], negative_rows[:training_count]])[order],
        (order < training_count).astype(np.float32),
    )
    feature_indices = _select_features(feature_function, rows, labels)
    classifier = _fit_parameters(
        list(_iterate_minibatches(feature_function, rows, feature_indices)), labels, feature_indices, generator
    )
    margins = np.append(
        classifier.compute_logits(feature_function, positive_rows[training_count:]),
        -classifier.compute_logits(feature_function, negative_rows[training_count:]),
    )
    scales = np.linspace(0, 1.2, 25, dtype=np.float32)
    losses = [np.logaddexp(0, -scale * margins).sum() for scale in scales]
    return classifier._replace(output_weights=classifier.output_weights * scales[np.argmin(losses)])


def _select_features(feature_function: FeatureFunction, rows: Rows, labels: Float32Array) -> NDArray[np.int64]:
    """Return distinct non-constant features: at most `_MAX_FEATURE_COUNT`, ranked by association with `labels`."""
    byte_count = min(len(rows), 4096, _get_block_row_count(feature_function, rows)) // 8
    bits = feature_function(rows[: 8 * byte_count])[:, :byte_count]
    if not bits.size:
        return np.empty(0, np.int64)
    bits = normalize_polarity(bits)
    distinct_indices = find_distinct_features(bits)
    true_counts = count_ones(bits[distinct_indices])
    positive_counts = count_ones(bits[distinct_indices] & np.packbits(labels[: 8 * byte_count] > 0, bitorder="little"))
    variances = true_counts * (8 * byte_count - true_counts)
    association_scores = abs(positive_counts - true_counts * labels[: 8 * byte_count].mean()) / np.sqrt(variances + 1)
    ranking = np.argsort(-association_scores, kind="stable")
    return np.sort(distinct_indices[ranking[variances[ranking] > 0][:_MAX_FEATURE_COUNT]])


def _fit_parameters(
    minibatches: list[tuple[UInt8Array, int]],
    labels: Float32Array,
    feature_indices: NDArray[np.int64],
    generator: np.random.Generator,
) -> Classifier:
    """Minimize the logistic loss with Adam, using centred inputs and a linearly decaying learning rate."""
    input_means = np.mean(
        [unpack_features(*minibatch).mean(axis=1) for minibatch in minibatches[:8]], axis=0, dtype=np.float32
    )
    hidden_weights = generator.standard_normal((_HIDDEN_UNIT_COUNT, len(feature_indices)), np.float32) / np.float32(
        2 * np.sqrt(len(feature_indices) + 1)
    )
    bias, output_weights = np.zeros((2, _HIDDEN_UNIT_COUNT), np.float32)
    hidden_weights[0], output_weights[0] = 0, 1
    parameters = (hidden_weights, bias, output_weights)
    moments = [np.zeros((2, *parameter.shape), np.float32) for parameter in parameters]
    step_count = max(_MIN_STEP_COUNT, _EPOCH_COUNT * len(minibatches))
    for step in range(step_count):
        minibatch_index = step % len(minibatches)
        inputs = unpack_features(*minibatches[minibatch_index])
        hidden, logits = Classifier(
            feature_indices, hidden_weights, bias - hidden_weights @ input_means, output_weights
        ).run_forward_pass(inputs)
        errors = (np.tanh(logits / 2) + 1) / 2 - labels[minibatch_index * _MINIBATCH_SIZE :][: len(logits)]
        hidden_gradient = output_weights[:, None] * errors
        hidden_gradient[1:] *= hidden[1:] > 0
        bias_gradient, output_gradient = hidden_gradient.sum(axis=1), hidden @ errors
        output_gradient[0] = 0
        gradients = (hidden_gradient @ inputs.T - np.outer(bias_gradient, input_means), bias_gradient, output_gradient)
        learning_rate = (
            _LEARNING_RATE * (1 - step / step_count) * (1 - 0.99 ** (step + 1)) ** 0.5 / (1 - 0.9 ** (step + 1))
        )
        for parameter, gradient, (first_moment, second_moment) in zip(parameters, gradients, moments, strict=True):
            first_moment += 0.1 * (gradient - first_moment)
            second_moment += 0.01 * (gradient**2 - second_moment)
            parameter -= learning_rate * first_moment / (np.sqrt(second_moment) + 1e-5)
    return Classifier(feature_indices, hidden_weights, bias - hidden_weights @ input_means, output_weights)


def _iterate_minibatches(
    feature_function: FeatureFunction, rows: Rows, feature_indices: NDArray[np.int64]
) -> Iterator[tuple[UInt8Array, int]]:
    """Yield the packed features at `feature_indices` and the row count of each minibatch."""
    block_row_count = _get_block_row_count(feature_function, rows)
    for start in range(0, len(rows), block_row_count):
        block_rows = rows[start : start + block_row_count]
        bits = feature_function(block_rows)[feature_indices]
        for offset in range(0, len(block_rows), _MINIBATCH_SIZE):
            yield bits[:, offset // 8 : (offset + _MINIBATCH_SIZE) // 8], min(_MINIBATCH_SIZE, len(block_rows) - offset)


def _get_block_row_count(feature_function: FeatureFunction, rows: Rows) -> int:
    minibatch_bytes = max(1, len(feature_function(rows[:0]))) * _MINIBATCH_SIZE // 8
    return _MINIBATCH_SIZE * max(1, min(16, _BLOCK_BYTES // minibatch_bytes))
