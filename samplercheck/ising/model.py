"""An Ising model: p(s) is proportional to exp(sum J_uv s_u s_v + sum h_v s_v), with each edge counted once."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from samplercheck.core.arrays import Float64Array, Int64Array
from samplercheck.core.errors import InputError
from samplercheck.core.subcube import Rows, Subcube

MAX_SPIN_COUNT = 2_000_000
MAX_EDGE_COUNT = 10_000_000
MAX_PARAMETER = 1e6


class Adjacency(NamedTuple):
    """CSR adjacency. Spin v's neighbours are at start[v]:start[v + 1]; those before split[v] have indices below v."""

    start: Int64Array
    split: Int64Array
    neighbour: Int64Array
    edge: Int64Array


@dataclass(frozen=True, eq=False)
class IsingModel:
    """A model on `n` spins. `edges` is sorted, with one row (u, v), u < v, per edge. Construct it with `of`."""

    n: int
    edges: Int64Array
    couplings: Float64Array
    fields: Float64Array

    @classmethod
    def of(cls, n: int, edges: ArrayLike, couplings: ArrayLike, fields: ArrayLike = 0.0) -> "IsingModel":
        """Validate the arguments and build a model.

        Args:
            n: The number of spins.
            edges: Pairs of zero-based spin indices, in any order. The couplings of duplicate edges are summed.
            couplings: One value per edge, or a scalar for all edges.
            fields: One value per spin, or a scalar for all spins.

        Raises:
            InputError: A shape or index is invalid, an edge is a self-loop, or a size or value exceeds its limit.
        """
        if not isinstance(n, Integral):
            raise InputError(f"the number of spins must be a whole number, not {n!r}")
        # With a numpy integer, 2**n would overflow.
        n = int(n)
        validate_model_size(n)
        try:
            endpoints = np.asarray(edges)
            endpoints = endpoints.reshape(len(endpoints), 2)
            weights = np.broadcast_to(np.asarray(couplings, float), len(endpoints))
            biases = np.broadcast_to(np.asarray(fields, float), n).copy()
        except (TypeError, ValueError) as error:
            raise InputError("a model needs two spins and one coupling per edge, and one field per spin") from error
        validate_model_size(n, len(endpoints))
        if endpoints.size and (endpoints.dtype.kind not in "iu" or endpoints.min() < 0 or endpoints.max() >= n):
            raise InputError(f"the ends of an edge must be whole numbers from 0 to {n - 1}")
        low, high = np.sort(endpoints.astype(np.int64)).T
        if (low == high).any():
            raise InputError(f"an edge joins spin {low[low == high][0]} to itself")
        keys, edge_indices = np.unique(low * n + high, return_inverse=True)
        weights = np.bincount(edge_indices, weights, len(keys)).astype(float)
        model = cls(n, np.column_stack(np.divmod(keys, n)), weights, biases)
        _validate_parameters(weights, "coupling of edge", model.edges)
        _validate_parameters(biases, "field of spin", np.arange(n))
        return model

    @cached_property
    def digest(self) -> str:
        content = b"".join(part.tobytes() for part in (np.int64(self.n), self.edges, self.couplings, self.fields))
        return hashlib.sha256(content).hexdigest()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, IsingModel) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    @cached_property
    def adjacency(self) -> Adjacency:
        low, high = self.edges.T
        order = np.argsort(np.concatenate([high, low]), kind="stable")
        start = np.concatenate([[0], np.cumsum(self.degrees)])
        split = start[:-1] + np.bincount(high, minlength=self.n)
        return Adjacency(start, split, np.concatenate([low, high])[order], order % max(len(low), 1))

    @property
    def degrees(self) -> Int64Array:
        return np.bincount(self.edges.ravel(), minlength=self.n)

    @property
    def max_local_field(self) -> float:
        """The maximum absolute local field over all spins and states."""
        coupling_sums = np.bincount(self.edges.ravel(), np.abs(self.couplings).repeat(2), self.n)
        return float((np.abs(self.fields) + coupling_sums).max())

    def compute_log_weights(self, rows: Rows) -> Float64Array:
        """The unnormalised log probability of each row; True is +1."""
        is_aligned = rows[:, self.edges[:, 0]] == rows[:, self.edges[:, 1]]
        return _compute_signed_sum(is_aligned, self.couplings) + _compute_signed_sum(rows, self.fields)

    def get_fixed_spins(self, subcube: Subcube) -> NDArray[np.int8]:
        """+1 or -1 for each spin that the subcube fixes, and 0 for the rest."""
        literals = np.array(subcube, np.int64)
        fixed_spins = np.zeros(self.n, np.int8)
        fixed_spins[np.abs(literals) - 1] = np.sign(literals)
        return fixed_spins

    def condition_on_spins(self, fixed_spins: NDArray[np.int8]) -> "IsingModel":
        """Condition on the nonzero `fixed_spins`. They retain their indices, but have no edge or field."""
        if not fixed_spins.any():
            return self
        endpoints = fixed_spins[self.edges]
        coupling_sums = np.bincount(self.edges.ravel(), (self.couplings[:, None] * endpoints[:, ::-1]).ravel(), self.n)
        is_free_edge = ~endpoints.any(axis=1)
        return IsingModel(
            self.n,
            self.edges[is_free_edge],
            self.couplings[is_free_edge],
            np.where(fixed_spins, 0.0, self.fields + coupling_sums),
        )


def validate_model_size(spin_count: int, edge_count: int = 0) -> None:
    """Raise InputError if `spin_count` or `edge_count` is outside the supported range."""
    if not 1 <= spin_count <= MAX_SPIN_COUNT:
        raise InputError(f"a model must have 1 to {MAX_SPIN_COUNT:,} spins, not {spin_count:,}")
    if not 0 <= edge_count <= MAX_EDGE_COUNT:
        raise InputError(f"a model must have 0 to {MAX_EDGE_COUNT:,} edges, not {edge_count:,}")


def _validate_parameters(values: Float64Array, name: str, labels: Int64Array) -> None:
    # The negated comparison also selects NaN.
    invalid_indices = np.flatnonzero(~(np.abs(values) <= MAX_PARAMETER))
    if invalid_indices.size:
        index = invalid_indices[0]
        raise InputError(f"the {name} {labels[index]} is {values[index]:.10g}; the limit is ±{MAX_PARAMETER:g}")


def _compute_signed_sum(is_positive: Rows, weights: Float64Array) -> Float64Array:
    # einsum converts in small buffers, where a matrix product would copy all the rows as floats.
    return 2 * np.einsum("ij,j->i", is_positive, weights) - weights.sum()
