"""Samples one path of the chain rule, and computes the scores whose means bracket the SUBCOND distance."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from samplercheck.core.arrays import Float64Array
from samplercheck.core.seeds import MAX_SAMPLER_SEED
from samplercheck.core.subcube import Subcube
from samplercheck.session.client import SamplerClient
from samplercheck.session.sampler_handle import SamplerHandle

_SIGNIFICANT_SQUARED_DEVIATION = 6.0
"""A squared residual above this many variances gets a positive weight, regardless of `residual_weights`."""
_DECISIVE_LOG_RATIO = 0.7
"""Beyond this |log P/Q|, noise rarely changes the sign of P - Q, and so adds little bias to the high score."""


class PathPlan(NamedTuple):
    """The parameters of a path. They must depend only on earlier paths."""

    call_counts: NDArray[np.int64]
    """For each level, the call count of each of the two independent sets."""
    head_level_count: int
    """The low score reads only this many levels, the head. In the remaining levels, the tail, the sets are pooled."""
    skip_forced_variables: bool
    """Verify each variable that the formula forces with one call, in place of estimating its frequency."""
    max_called_level_count: int | None = None
    """If set, the path ends after this many levels that need sampler calls, or at the end of `call_counts`."""


class DeviationModel(NamedTuple):
    """Predicts p - q at each level of a path, in units of sqrt(q (1 - q)). It must depend only on earlier paths."""

    means: Float64Array
    """The mean deviation of the value true."""
    residual_weights: Float64Array
    """The fraction of a set's difference from `means` that is bias and not noise."""
    set_variances: Float64Array
    """The variance of one set's noise."""


class SampledPath(NamedTuple):
    values: NDArray[np.bool_]
    """The selected value of each visited level."""
    test: Float64Array
    """For each visited level and each of the two sets, the frequency of the selected value."""
    ref: Float64Array
    """The same for the reference. An exact one gives its probability twice."""
    has_two_sets: NDArray[np.bool_]
    """False for a level of the tail that got one set, whose frequency is given twice."""
    has_disjoint_support: bool = False
    """The path ends at a prefix that has probability 0 under one of the distributions."""
    has_forced_error: bool = False
    """A call gave a forced variable the wrong value, at a rate that the path did not estimate."""


def sample_path(client: SamplerClient, plan: PathPlan, seed: int) -> SampledPath:
    """Draw one value for each variable in order, and estimate its conditional frequency under both distributions.

    The path is drawn from either distribution with probability 1/2: by its first set in the head, and by the pooled
    sets in the tail. Where a truncated path ends is a function of its values alone, so the possible paths partition
    the outcomes.
    """
    comparison = client.comparison
    generator = np.random.default_rng(seed)
    source_index = int(generator.random() < 0.5)
    exact = None if comparison.ref else comparison.required_distribution
    outcome = exact.draw((), 1, int(generator.integers(2**63)))[0] if exact and source_index else None
    frequencies = np.ones((2, len(plan.call_counts), 2))
    has_two_sets = np.ones(len(plan.call_counts), bool)
    # Rows are the test and the reference, and columns the sets. Each level rescales it to sum to 1.
    products = np.ones((2, 2))
    prefix: Subcube = ()
    log_mass = 0.0
    has_disjoint_support = has_forced_error = False
    called_level_count = 0
    for level, call_count in enumerate(plan.call_counts.tolist()):
        is_tail = level >= plan.head_level_count
        if is_tail:
            totals = products.sum(axis=1).tolist()
            has_two_sets[level] = max(totals) < math.exp(_DECISIVE_LOG_RATIO) * min(totals)
        previous_call_count = client.counters.call_count
        shape = (2 if has_two_sets[level] else 1, call_count)
        estimates = [
            _estimate_frequencies(client, handle, prefix, shape, plan.skip_forced_variables, generator)
            for handle in comparison.sampler_handles
        ]
        true_frequencies = np.array([estimate for estimate in estimates if estimate is not None])
        if len(true_frequencies) < len(estimates):
            has_forced_error = True
            break
        if outcome is not None:
            value = outcome[level]
        else:
            source_frequencies = true_frequencies[source_index]
            value = generator.random() < (source_frequencies.mean() if is_tail else source_frequencies[0])
        prefix += (level + 1 if value else -level - 1,)
        frequencies[: len(estimates), level] = true_frequencies if value else 1 - true_frequencies
        has_disjoint_support = not all(
            handle.support.intersects_subcube(prefix) for handle in comparison.sampler_handles
        )
        if exact:
            parent_log_mass, log_mass = log_mass, exact.compute_log_mass(prefix)
            frequencies[1, level] = min(1.0, math.exp(log_mass - parent_log_mass))
            has_disjoint_support |= log_mass == -math.inf
        products *= frequencies[:, level].sum(axis=1, keepdims=True) if is_tail else frequencies[:, level]
        # If both products of the test are 0 the scores are determined. This holds only with an exact reference.
        has_disjoint_support |= exact is not None and not products[0].any()
        called_level_count += client.counters.call_count > previous_call_count
        if has_disjoint_support or called_level_count == plan.max_called_level_count:
            break
        products /= products.sum()
    test, ref = frequencies[:, : len(prefix)]
    values = np.array(prefix) > 0
    return SampledPath(values, test, ref, has_two_sets[: len(prefix)], has_disjoint_support, has_forced_error)


def draw_call_frequencies(
    client: SamplerClient, handle: SamplerHandle, prefix: Subcube, call_count: int, generator: np.random.Generator
) -> Float64Array:
    """Make `call_count` calls on `prefix`, and return for each the frequency with which the next variable is true."""
    seeds = generator.integers(1, MAX_SAMPLER_SEED + 1, call_count).tolist()
    return client.draw_calls(handle, prefix, seeds)[:, :, len(prefix)].sum(axis=1) / handle.batch_size


def list_feasible_values(handle: SamplerHandle, prefix: Subcube) -> list[bool]:
    """Return the values of the next variable with which `prefix` extends to an outcome in the sampler's support."""
    variable = len(prefix) + 1
    return [literal > 0 for literal in (variable, -variable) if handle.support.intersects_subcube((*prefix, literal))]


def _estimate_frequencies(
    client: SamplerClient,
    handle: SamplerHandle,
    prefix: Subcube,
    shape: tuple[int, int],
    skip_forced_variables: bool,
    generator: np.random.Generator,
) -> Float64Array | None:
    """Return the frequency with which the next variable is true in each set, for a `shape` of (sets, calls per set).

    With `skip_forced_variables`, a forced variable gets one call, or none for a built-in sampler. The result is None if
    that call contradicts the forced value, which is at least as probable as a random row contradicting it.
    """
    set_count, call_count = shape
    if skip_forced_variables and len(values := list_feasible_values(handle, prefix)) == 1:
        if not handle.is_builtin and draw_call_frequencies(client, handle, prefix, 1, generator)[0] != values[0]:
            return None
        return np.full(set_count, float(values[0]))
    call_frequencies = draw_call_frequencies(client, handle, prefix, set_count * call_count, generator)
    return call_frequencies.reshape(shape).sum(axis=1) / call_count


def compute_bracket_scores(path: SampledPath, head_level_count: int, model: DeviationModel) -> tuple[float, float]:
    """Return scores (low, high) in [-1, 1] and [0, 1] with E[low] <= SUBCOND distance <= E[high].

    For a truncated path only the first inequality holds, since the distance of prefixes is at most that of outcomes.

    Over the head, the products Pa and Pb of the two sets are unbiased and independent given the values, for any
    dependence within a call. Let P' be their mean times the pooled frequencies of the tail. It is unbiased too,
    because each level's set count is fixed before its calls. That count is symmetric in a and b, so outcomes are
    reached with density (P' + Q') / 2, and E[high] = sum E|P' - Q'| / 2, which is at least the distance by Jensen.
    Likewise E[low] = sum E[sign] (P - Q) / 2 over the heads, which is at most their distance for any sign that is
    estimated from the other set alone.
    """
    if path.has_forced_error:
        return -1.0, 1.0
    if path.has_disjoint_support and len(path.values) <= head_level_count:
        return 1.0, 1.0
    frequencies = np.array([path.test, path.ref])
    head, tail = frequencies[:, :head_level_count], frequencies[:, head_level_count:]
    with np.errstate(divide="ignore"):
        log_head_products = np.log(head).sum(axis=1)
        log_tail_products = np.log(tail.mean(axis=2)).sum(axis=1, keepdims=True)
    test, ref = _normalize_log_masses(log_head_products)
    low = float(_estimate_signs(path.values[:head_level_count], head[0], head[1], model)[::-1] @ (test - ref))
    if path.has_disjoint_support:
        return low, 1.0
    test, ref = _normalize_log_masses(log_head_products + log_tail_products)
    return low, float(abs(test.sum() - ref.sum()))


def _normalize_log_masses(log_masses: Float64Array) -> Float64Array:
    masses = np.exp(log_masses - log_masses.max())
    return masses / masses.sum()


def _estimate_signs(
    values: NDArray[np.bool_], test: Float64Array, ref: Float64Array, model: DeviationModel
) -> Float64Array:
    """Return each set's estimate of the sign of P - Q. Shrinkage to the model suppresses the noise of the set."""
    means, residual_weights, set_variances = (parameter[: len(values), None] for parameter in model)
    midpoint = (test + ref) / 2
    bernoulli_variance = midpoint * (1 - midpoint)
    expected = ref + np.where(values[:, None], means, -means) * np.sqrt(bernoulli_variance)
    residual = test - expected
    significance = _SIGNIFICANT_SQUARED_DEVIATION * bernoulli_variance * set_variances / (residual**2 + 1e-300)
    predicted = np.maximum(expected + np.maximum(residual_weights, 1 - significance) * residual, test / 8)
    signs = np.sign(np.log((predicted + 1e-9) / (ref + 1e-9)).sum(axis=0))
    return np.where((test == 0).any(axis=0), -1.0, signs)
