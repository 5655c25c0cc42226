"""The inequalities behind the SUBCOND interval, by exact enumeration, and the betting bounds over many seeds."""

import itertools
import math
from types import SimpleNamespace

import numpy as np
import pytest

from benchmarks.calibration import compute_max_miss_count
from samplercheck.estimators.subcond.path_scores import DeviationModel, PathPlan, compute_bracket_scores, sample_path
from samplercheck.estimators.subcond.sweep import (
    SweepPlan,
    compute_max_cost,
    compute_node_cost,
    compute_sweep_log_returns,
    sample_sweep,
)
from samplercheck.stats.alpha_spending import compute_delta_fraction
from samplercheck.stats.betting import BettingInterval, BettingUpperBound, compute_mean_interval

OUTCOMES = list(itertools.product([1, -1], [2, -2]))


class EnumeratingGenerator:
    """Replaces a random generator, and replays a function once for each sequence of its random choices."""

    def enumerate_results(self, function):
        """Yield each result of `function` with its probability."""
        self._pending_choices = [[]]
        while self._pending_choices:
            self._choices, self._choice_count, self._weight = self._pending_choices.pop(), 0, 1.0
            result = function()
            yield result, self._weight

    def draw_bernoulli(self, probability):
        if not 0 < probability < 1:
            return probability >= 1
        if self._choice_count == len(self._choices):
            self._pending_choices.append([*self._choices, False])
            self._choices.append(True)
        choice = self._choices[self._choice_count]
        self._choice_count += 1
        self._weight *= probability if choice else 1 - probability
        return choice

    def random(self):
        return self

    def __lt__(self, probability):
        return self.draw_bernoulli(probability)

    def __ge__(self, probability):
        return not self.draw_bernoulli(probability)

    def integers(self, low, high=None, size=()):
        return np.zeros(size, int)


class TreeDistribution:
    """Two variables, with the probability of true at each of three nodes. `excluded` prefixes leave the support."""

    def __init__(self, true_probabilities, generator, excluded=()):
        self.true_probabilities = dict(zip([(), (1,), (-1,)], true_probabilities, strict=True))
        self.generator = generator
        self.excluded = excluded

    def compute_mass(self, prefix):
        nodes = [(self.true_probabilities[prefix[:level]], literal) for level, literal in enumerate(prefix)]
        return math.prod(probability if literal > 0 else 1 - probability for probability, literal in nodes)

    def compute_log_mass(self, prefix):
        return math.log(mass) if (mass := self.compute_mass(prefix)) else -math.inf

    def intersects_subcube(self, prefix):
        return all(prefix[: len(excluded)] != excluded for excluded in self.excluded)

    def draw(self, prefix, row_count, seed):
        rows = np.zeros((row_count, 2), bool)
        for row in rows:
            row[0] = self.generator.draw_bernoulli(self.true_probabilities[()])
            row[1] = self.generator.draw_bernoulli(self.true_probabilities[(1 if row[0] else -1,)])
        return rows


def create_tree_case(seed, monkeypatch, *, batch_size=1, has_ref_sampler=False):
    """Return a client for two random trees, their distance and the generator. Odd seeds restrict the test's support."""
    parameters = np.random.default_rng(seed)
    ref_probabilities = parameters.beta(0.7, 0.7, 3)
    test_probabilities = np.clip(ref_probabilities + [0, 0.05, 0.5][seed % 3] * parameters.normal(size=3), 0, 1)
    generator = EnumeratingGenerator()
    monkeypatch.setattr(np.random, "default_rng", lambda seed: generator)
    excluded = [[], [(1,)], [], [(-1, 2)]][seed % 4]
    trees = [TreeDistribution(test_probabilities, generator, excluded), TreeDistribution(ref_probabilities, generator)]
    test, ref = (SimpleNamespace(support=tree, batch_size=batch_size, is_builtin=False) for tree in trees)

    def draw_calls(handle, prefix, seeds):
        probability = handle.support.true_probabilities[prefix]
        values = [generator.draw_bernoulli(probability) for _ in range(len(seeds) * batch_size)]
        return np.repeat(values, 2).reshape(len(seeds), batch_size, 2)

    comparison = SimpleNamespace(
        test=test,
        ref=ref if has_ref_sampler else None,
        sampler_handles=(test, ref) if has_ref_sampler else (test,),
        required_distribution=trees[1],
    )
    client = SimpleNamespace(comparison=comparison, draw_calls=draw_calls, counters=SimpleNamespace(call_count=0))
    overlap = sum(min(tree.compute_mass(x) for tree in trees) for x in OUTCOMES if trees[0].intersects_subcube(x))
    return client, 1 - overlap, generator


@pytest.mark.parametrize("head_level_count", [1, 2])
@pytest.mark.parametrize("seed", range(12))
def test_mean_scores_bracket_the_distance(seed, head_level_count, monkeypatch):
    """A call of one row is also the model of a call whose rows are all equal."""
    model = DeviationModel(*np.random.default_rng(seed).uniform([[-0.3], [0], [0]], [[0.3], [1], [0.1]], (3, 2)))
    client, distance, generator = create_tree_case(
        seed, monkeypatch, batch_size=2 if seed in (2, 7) else 1, has_ref_sampler=seed in (5, 8)
    )
    plan = PathPlan(np.ones(2, int), head_level_count, skip_forced_variables=seed < 6)
    paths, weights = zip(*generator.enumerate_results(lambda: sample_path(client, plan, 0)), strict=True)
    scores = np.array([compute_bracket_scores(path, head_level_count, model) for path in paths])
    assert sum(weights) == pytest.approx(1)
    assert abs(scores).max() <= 1 + 1e-12
    low, high = weights @ scores
    assert low - 1e-12 <= distance <= high + 1e-12


@pytest.mark.parametrize("seed", range(12))
def test_sweep_return_has_mean_at_most_one_at_true_distance(seed, monkeypatch):
    client, distance, generator = create_tree_case(seed, monkeypatch)
    plan = SweepPlan([0.05, 0.3][seed // 6], np.ones(2, int), 2)
    costs, weights = zip(*generator.enumerate_results(lambda: sample_sweep(client, plan, 0)), strict=True)
    assert distance <= plan.smoothing / 4 + (weights @ np.array(costs)).sum()
    log_returns = [compute_sweep_log_returns(cost, plan.smoothing, np.array([distance]))[0] for cost in costs]
    assert weights @ np.exp(log_returns) <= 1


@pytest.mark.parametrize("seed", range(60))
def test_mean_node_cost_bounds_increase_of_smoothed_distance(seed):
    """A set's frequency has one common and two rare values, which is the worst case for clipping."""
    generator = np.random.default_rng(seed)
    smoothing, probability = generator.uniform(0.02, 0.6), generator.beta(0.5, 0.5)
    frequencies = np.array([np.clip(probability + generator.choice([0.01, 0.1, 1]) * generator.normal(), 0, 1), 0, 1])
    weights = generator.dirichlet([generator.choice([1, 30, 1000]), 0.3, 0.3])
    mean_cost = 0.0
    for indices in map(list, itertools.product(range(3), repeat=2 + seed % 2)):
        cost = compute_node_cost(frequencies[indices], probability, smoothing)
        assert cost <= compute_max_cost(probability, smoothing) + 1e-12 <= compute_max_cost(0, smoothing) + 2e-12
        mean_cost += weights[indices].prod() * cost

    def compute_smoothed_hinge(ratios):
        parabola = np.maximum(1 + smoothing - ratios, 0) ** 2 / (4 * smoothing)
        return np.where(ratios < 1 - smoothing, 1 - ratios, parabola)

    ratios, mean_frequency = np.linspace(0, 5, 2000), weights @ frequencies
    branches = [(probability, mean_frequency), (1 - probability, 1 - mean_frequency)]
    child_means = sum(q * compute_smoothed_hinge(ratios * p / q) for q, p in branches)
    assert (child_means - compute_smoothed_hinge(ratios)).max() <= mean_cost + 1e-12


@pytest.mark.parametrize("mean", [0.0, 0.3, 0.97])
def test_betting_interval_is_anytime_valid_for_bets_that_change_sides(mean):
    miss_count = 0
    for seed in range(60):
        interval, scores = BettingInterval(0.2), np.random.default_rng(seed).random(80) < mean
        for index, score in enumerate(scores):
            estimate = (scores[:index].sum() + 0.5) / (index + 1)
            interval.add_bracket_scores(score, score, 0.6 * np.sign(estimate - interval.get_cell_edges()[:-1]))
        miss_count += not interval.lower <= mean <= interval.upper
        assert interval.upper - interval.lower < 0.45
    assert miss_count <= compute_max_miss_count(60, 0.2)


def test_betting_interval_is_empty_once_every_candidate_is_rejected():
    interval = BettingInterval(0.05)
    for _ in range(2):
        interval.add_log_returns(np.full(len(interval.get_cell_edges()) - 1, 3.0))
        assert interval.lower > interval.upper


@pytest.mark.parametrize("probability", [0.01, 0.5, 0.97])
def test_betting_bound_is_anytime_valid(probability):
    miss_count = 0
    for seed in range(150):
        bound = BettingUpperBound(0.1)
        for scores in np.random.default_rng(seed).random((6, 30)) < probability:
            bound.add_scores(scores, 0.7)
        miss_count += bound.value < probability
        assert bound.value < probability + 0.3
    assert miss_count <= compute_max_miss_count(150, 0.1)


def test_fixed_size_interval_coverage_and_width():
    intervals = np.array(
        [compute_mean_interval(np.random.default_rng(seed).beta(2, 6, 2000), 0.1) for seed in range(150)]
    )
    assert ((intervals[:, 0] > 0.25) | (intervals[:, 1] < 0.25)).sum() <= compute_max_miss_count(150, 0.1)
    assert np.diff(intervals).mean() < 1.7 * 2 * 1.645 * 0.144 / math.sqrt(2000)


@pytest.mark.parametrize("offset", [0.4, 1, 2])
def test_delta_fractions_sum_to_at_most_one(offset):
    assert 0.99 < sum(compute_delta_fraction(step, offset) for step in range(1, 10_000)) <= 1
