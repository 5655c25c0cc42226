"""The exact distribution of a formula, by WAPS's method: annotate a d-DNNF with weights and sample it top-down."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from samplercheck.cnf.ddnnf import marginals, open_columns, prefix_pool
from samplercheck.cnf.ddnnf.circuit import (
    FALSE_NODE,
    TRUE_NODE,
    Circuit,
    annotate_circuit,
    evaluate_circuit,
    sample_circuit,
    substitute_literals,
)
from samplercheck.cnf.propagation import UnitPropagator
from samplercheck.core.arrays import Float64Array
from samplercheck.core.bit_planes import pack_bit_planes, unpack_bit_planes
from samplercheck.core.subcube import Rows, Subcube, assign_subcube, match_subcube, split_subcube

_CACHE_SIZE = 4


class ConditionedCircuit:
    """A circuit conditioned on a subcube. It shrinks as the subcube grows, so successive prefixes are cheap."""

    def __init__(self, circuit: Circuit, log_weights: Float64Array) -> None:
        self.circuit = circuit
        self._log_weights = log_weights

    @cached_property
    def annotation(self) -> tuple[float, Float64Array]:
        """The logarithm of the total weight, and the probability of each edge of an OR gate."""
        return annotate_circuit(self.circuit, self._log_weights)

    @cached_property
    def parent_index(self) -> prefix_pool.ParentIndex:
        return prefix_pool.build_parent_index(self.circuit)

    def condition_on_subcube(self, subcube: Subcube) -> "ConditionedCircuit":
        replacement = np.arange(self.circuit.literal_count, dtype=np.int32)
        literal_indices = _get_literal_indices(subcube)
        replacement[literal_indices] = TRUE_NODE
        replacement[literal_indices ^ 1] = FALSE_NODE
        return ConditionedCircuit(
            substitute_literals(self.circuit, replacement, self.circuit.literal_count), self._log_weights
        )


class CircuitDistribution:
    """Q(x) = weight(x) / total weight, over the solutions on the sampling set. Logarithms prevent overflow.

    Implements both `ExactDistribution` and `Support`. The support ignores the weights, including zero weights.
    """

    def __init__(
        self, circuit: Circuit, weights: Float64Array | None, propagator: UnitPropagator | None = None
    ) -> None:
        """`contains_rows` tries `propagator` first, which is faster if `circuit` is much larger than the clauses."""
        self.circuit = circuit
        self.weights = weights
        self._propagator = propagator
        self._column_count = circuit.literal_count // 2
        self._literal_weights = np.full((self._column_count, 2), 0.5) if weights is None else weights
        self._true_weights = self._literal_weights[:, 1].copy()
        with np.errstate(divide="ignore"):
            self._log_weights = np.log(self._literal_weights.ravel())
        self._root = ConditionedCircuit(circuit, self._log_weights)
        self._cache: dict[Subcube, ConditionedCircuit] = {}
        self.log_total_weight = self._root.annotation[0]

    def __reduce__(self) -> tuple[Any, ...]:
        return CircuitDistribution, (self.circuit, self.weights, self._propagator)

    @property
    def log2_solutions(self) -> float:
        log_fraction = annotate_circuit(self.circuit, np.full(self.circuit.literal_count, math.log(0.5)))[0]
        return max(0.0, round(log_fraction / math.log(2) + self._column_count, 9))

    def draw(self, subcube: Subcube, count: int, seed: int) -> Rows:
        conditioned = self._get_conditioned_circuit(subcube)
        log_total, edge_probabilities = conditioned.annotation
        if log_total == -math.inf:
            raise ValueError("no solution of positive weight lies in the subcube")
        rows = sample_circuit(
            conditioned.circuit, edge_probabilities, self._true_weights, count, np.uint64(seed % 2**64)
        )
        return assign_subcube(rows, subcube)

    def draw_prefix_pools(self, subcube: Subcube, pool_size: int, round_count: int, seed: int) -> Rows:
        """Return the pools of STS's rounds, with shape (rounds, members, columns). See `prefix_pool`."""
        conditioned = self._get_conditioned_circuit(subcube)
        planes, member_count = prefix_pool.run_pool_rounds(
            conditioned.circuit,
            conditioned.parent_index,
            _get_literal_indices(subcube).astype(np.int64),
            pool_size,
            round_count,
            np.uint64(seed % 2**64),
        )
        return unpack_bit_planes(planes[..., None], member_count).transpose(1, 2, 0)

    def compute_log_probabilities(self, rows: Rows) -> Float64Array:
        log_false, log_true = self._log_weights[::2], self._log_weights[1::2]
        log_weight = log_false.sum() if self.weights is None else np.where(rows, log_true, log_false).sum(axis=1)
        return np.where(self.contains_rows(rows), log_weight - self.log_total_weight, -math.inf)

    def compute_log_mass(self, subcube: Subcube) -> float:
        log_free_weight = self._get_conditioned_circuit(subcube).annotation[0]
        log_fixed_weight = self._log_weights[_get_literal_indices(subcube)].sum()
        return float(log_free_weight + log_fixed_weight - self.log_total_weight)

    def compute_marginals(self) -> Float64Array:
        return marginals.compute_marginals(self.circuit, self._literal_weights, self._root.annotation[1])

    def find_open_columns(self) -> Rows:
        return open_columns.find_open_columns(self.circuit, self._literal_weights, self.draw((), 64, 0))

    def compute_hamming_distribution(self) -> Float64Array | None:
        return marginals.compute_hamming_distribution(self.circuit, self._literal_weights, self.log_total_weight)

    def enumerate_outcomes(self, max_count: float) -> Rows | None:
        # Imported here, because sampling and compilation do not need the statistics modules.
        from samplercheck.stats.goodness_of_fit import enumerate_support

        if self.log2_solutions > math.log2(max_count):
            return None
        return enumerate_support(self, self._column_count)

    def intersects_subcube(self, subcube: Subcube) -> bool:
        circuit = self._get_conditioned_circuit(subcube).circuit
        return not circuit.is_or[-1] or len(circuit.children) > 0

    def contains_rows(self, rows: Rows, subcube: Subcube = ()) -> Rows:
        if self._propagator and rows.shape[1] == self._column_count:
            propagation = self._propagator.propagate_rows(rows)
            if unpack_bit_planes(propagation.satisfied | propagation.refuted, len(rows)).all():
                return unpack_bit_planes(propagation.satisfied, len(rows)) & match_subcube(rows, subcube)
        circuit = self._get_conditioned_circuit(subcube).circuit
        planes = evaluate_circuit(circuit, pack_bit_planes(rows))
        return unpack_bit_planes(planes, len(rows)) & match_subcube(rows, subcube)

    def _get_conditioned_circuit(self, subcube: Subcube) -> ConditionedCircuit:
        """Condition the circuit of the longest cached prefix of `subcube` on the remaining literals."""
        if not subcube:
            return self._root
        if cached := self._cache.get(subcube):
            return cached
        # The cache is replaced and never mutated, because threads share it.
        cache = dict(self._cache)
        longest_prefix = max((prefix for prefix in cache if subcube[: len(prefix)] == prefix), key=len, default=())
        parent = cache.pop(longest_prefix, self._root)
        cache[longest_prefix] = parent
        cache[subcube] = parent.condition_on_subcube(subcube[len(longest_prefix) :])
        self._cache = dict(list(cache.items())[-_CACHE_SIZE:])
        return cache[subcube]


def _get_literal_indices(subcube: Subcube) -> np.ndarray:
    columns, values = split_subcube(subcube)
    return 2 * columns + values
