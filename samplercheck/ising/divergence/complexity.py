"""Classifies a model pair as tractable (Corollary 5 of the paper), hard (Theorem 6) or unknown."""

import math
from typing import NamedTuple

import numpy as np

from samplercheck.ising.divergence.definitions import Divergence
from samplercheck.ising.divergence.model_pair import ModelPair
from samplercheck.ising.model import IsingModel
from samplercheck.records.ising import RegimeStatus


class Regime(NamedTuple):
    status: RegimeStatus
    reason: str


def classify_regime(pair: ModelPair, divergence: Divergence) -> Regime:
    """Classify the complexity of approximating `divergence` for `pair`.

    Each tractable class is convex, so it contains the whole segment of models if it contains both endpoints. The
    paper states its cases for chi:A and one coupling J on all edges, with beta = exp(2J).
    """
    min_position = min(divergence.model_positions)
    max_position = max(divergence.model_positions)
    endpoints = pair.interpolate_model(min_position), pair.interpolate_model(max_position)
    degrees = pair.mu.degrees
    max_degree = int(degrees.max())
    # beta_c = (max_degree - 2) / max_degree, as a coupling.
    critical_coupling = math.log(max_degree / (max_degree - 2)) / 2 if max_degree > 2 else math.inf
    span = f"the models from t = {min_position:g} to {max_position:g}"
    couplings = np.concatenate([endpoint.couplings for endpoint in endpoints])
    fields = np.concatenate([endpoint.fields for endpoint in endpoints])
    if (np.abs(couplings) <= critical_coupling).all():
        return Regime("tractable", f"{span} are in the uniqueness regime")
    if (couplings >= 0).all() and ((fields >= 0).all() or (fields <= 0).all()):
        return Regime("tractable", f"{span} are ferromagnets whose fields agree in sign")
    if not fields.any() and _has_uniform_couplings(pair.nu) and _has_uniform_couplings(pair.mu):
        if (couplings >= -critical_coupling).all():
            return Regime("tractable", f"{span} have no field and beta >= beta_c")
        # Pearson is twice chi:2.
        is_chi = divergence.power is not None or divergence.name == "pearson"
        if (
            is_chi
            and max_position >= 2
            and degrees.min() == max_degree
            and pair.mu.couplings[0] > pair.nu.couplings[0] >= -critical_coupling
        ):
            return Regime("hard", f"the graph is regular and beta at t = {max_position:g} is below beta_c (Theorem 6)")
    return Regime("unknown", f"neither Corollary 5 nor Theorem 6 covers {span}")


def _has_uniform_couplings(model: IsingModel) -> bool:
    return bool((model.couplings == model.couplings[0]).all())
