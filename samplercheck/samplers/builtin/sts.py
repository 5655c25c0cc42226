"""STS (Ermon, Gomes and Selman, 2012), in the variant that projects on the sampling set, reimplemented in NumPy."""

import math
from collections.abc import Collection

import numpy as np

from samplercheck.cnf.ddnnf.distribution import CircuitDistribution
from samplercheck.cnf.ddnnf.prefix_pool import MAX_POOL_SIZE
from samplercheck.core.subcube import Rows, Subcube, assign_subcube
from samplercheck.samplers.adapter import About, Adapter, Request
from samplercheck.samplers.spec import SamplerSpec

_DEFAULT_POOL_SIZE = 50


def parse_pool_size(spec: SamplerSpec, options: Collection[str]) -> int:
    """Return the option `k`. Raises InputError if it is out of range."""
    return spec.parse_integer_option(spec.parse_options(options), "k", _DEFAULT_POOL_SIZE, range(1, 100_001))


def compute_batch_size(pool_size: int) -> int:
    """Return the default rows per call: the smallest multiple of `pool_size` that is at least 50."""
    return pool_size * math.ceil(_DEFAULT_POOL_SIZE / pool_size)


class STS(Adapter):
    """A round keeps at most k satisfiable prefixes, chosen without replacement, as it extends them level by level.

    Its output depends only on which prefixes are satisfiable, so the compiled circuit replaces the SAT solver.
    """

    about = About("STS; our own implementation", no_weights="the algorithm does not support weights")
    options = ("k",)
    is_deterministic = is_builtin = True

    @classmethod
    def validate_spec(cls, spec: SamplerSpec) -> None:
        parse_pool_size(spec, cls.options)

    def __init__(self, request: Request) -> None:
        problem = request.cnf(self.about)
        self._pool_size = parse_pool_size(request.spec, self.options)
        self._support = problem.get_support()
        self._dimensions = problem.dimensions
        self.version = self.get_installed_version()
        self.batch = compute_batch_size(self._pool_size)

    def draw(self, subcube: Subcube, count: int, seed: int) -> Rows:
        generator = np.random.default_rng(seed)
        round_count = math.ceil(count / self._pool_size)
        if isinstance(self._support, CircuitDistribution) and self._pool_size <= MAX_POOL_SIZE:
            pools = self._support.draw_prefix_pools(subcube, self._pool_size, round_count, seed)
        else:
            pools = self._run_rounds(subcube, round_count, generator)
        if pools.shape[1] < self._pool_size:
            # There are fewer than k solutions, so every round enumerates all of them.
            pools = pools[:1].repeat(math.ceil(count / pools.shape[1]), axis=0)
        return generator.permutation(pools.reshape(pools.shape[0] * pools.shape[1], self._dimensions))

    def _run_rounds(self, subcube: Subcube, round_count: int, generator: np.random.Generator) -> Rows:
        """Run all rounds at once, and return their pools with shape (round_count, pool size, dimensions).

        The pools have equal sizes: they hold every feasible prefix until there are more than k, and k afterwards.
        """
        pools = assign_subcube(np.zeros((round_count, self._dimensions), np.bool_), subcube)[:, None]
        fixed_columns = {abs(literal) - 1 for literal in subcube}
        round_indices = np.arange(round_count)[:, None]
        for column in range(self._dimensions):
            if column in fixed_columns:
                continue
            children = pools.repeat(2, axis=1)
            children[:, 1::2, column] = True
            is_feasible = self._support.contains_rows(children[:, :, : column + 1].reshape(-1, column + 1), subcube)
            # Random sort keys that put the feasible prefixes first.
            order = (generator.random(len(is_feasible)) - is_feasible).reshape(round_count, -1).argsort(axis=1)
            pools = children[
                round_indices, order[:, : min(self._pool_size, np.count_nonzero(is_feasible) // round_count)]
            ]
        return pools
