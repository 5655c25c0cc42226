"""Two models on the union of their graphs, and their linear interpolation."""

import math
from dataclasses import dataclass, replace

import numpy as np

from samplercheck.core.errors import InputError
from samplercheck.ising.model import IsingModel


@dataclass(frozen=True)
class ModelPair:
    """Three models with one edge list. The log weight of `delta` is Delta(s) = ln w_nu(s) - ln w_mu(s).

    To avoid cancellation, Delta is always evaluated from parameter differences, never as a difference of energies.
    """

    nu: IsingModel
    mu: IsingModel
    delta: IsingModel

    @classmethod
    def from_models(cls, nu: IsingModel, mu: IsingModel) -> "ModelPair":
        """Extend both models to the union of their edges. Raises InputError if their spin counts differ."""
        if nu.n != mu.n:
            raise InputError(f"the models must have the same spins, but NU has {nu.n:,} and MU has {mu.n:,}")
        keys = [model.edges @ (nu.n, 1) for model in (nu, mu)]
        union_keys, union_indices = np.unique(np.concatenate(keys), return_inverse=True)
        couplings = np.zeros((2, len(union_keys)))
        couplings[0, union_indices[: len(nu.edges)]] = nu.couplings
        couplings[1, union_indices[len(nu.edges) :]] = mu.couplings
        is_nonzero = couplings.any(axis=0)
        edges = np.column_stack(np.divmod(union_keys[is_nonzero], nu.n))
        nu_couplings, mu_couplings = couplings[:, is_nonzero]
        parameters = (
            (nu_couplings, nu.fields),
            (mu_couplings, mu.fields),
            (nu_couplings - mu_couplings, nu.fields - mu.fields),
        )
        return cls(*(IsingModel(nu.n, edges, np.ascontiguousarray(j), h) for j, h in parameters))

    def interpolate_model(self, t: float) -> IsingModel:
        """Return the model mu + t (nu - mu). Integer values of `t` give the paper's family."""
        if t == 1:
            return self.nu
        mu, delta = self.mu, self.delta
        return replace(mu, couplings=mu.couplings + t * delta.couplings, fields=mu.fields + t * delta.fields)

    @property
    def is_identical(self) -> bool:
        return not (self.delta.couplings.any() or self.delta.fields.any())

    @property
    def parameter_distance(self) -> float:
        """The parameter distance d = max(|dJ_uv|, |dh_v| / (degree of v + 1))."""
        scaled_field_differences = np.abs(self.delta.fields) / (self.mu.degrees + 1)
        return float(np.abs(self.delta.couplings).max(initial=scaled_field_differences.max()))

    @property
    def log_marginal_bound(self) -> float:
        """ln b, where b is the minimum conditional probability of a spin's value given the others, in either model."""
        return float(-np.logaddexp(0, 2 * max(self.nu.max_local_field, self.mu.max_local_field)))

    @property
    def tv_lower_bound(self) -> float:
        """The paper's Lemma 13: TV >= b^2 d / 2."""
        return math.exp(2 * self.log_marginal_bound) * self.parameter_distance / 2
