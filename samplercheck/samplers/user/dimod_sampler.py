"""Draws rows from a dimod sampler."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from samplercheck.core.subcube import Rows
from samplercheck.ising.model import IsingModel
from samplercheck.samplers.object_specs import is_dimod_sampler
from samplercheck.samplers.user.keyword_arguments import Parameters, get_keyword_parameters


def get_dimod_parameters(sampler: Any) -> Parameters:
    """Read the method signatures, because OpenJij omits `num_reads` and `seed` from `sampler.parameters`."""
    child = getattr(sampler, "child", None)
    parameters = dict(get_dimod_parameters(child)) if is_dimod_sampler(child) else {}
    for sampler_class in reversed(type(sampler).__mro__):
        for method_name, positional_count in (("sample", 2), ("sample_ising", 3)):
            if method := vars(sampler_class).get(method_name):
                parameters.update(list(get_keyword_parameters(method).items())[positional_count:])
    return parameters


def draw_dimod_rows(
    sampler: Any, model: IsingModel, labels: Sequence[object], seed: int, keywords: Mapping[str, object]
) -> Rows:
    """Return the samples of `model`, with aggregated samples expanded, in an order shuffled by `seed`.

    A structured sampler, whose variables are qubits, receives the spins' `labels`. Any other receives their indices.
    """
    if not hasattr(sampler, "nodelist"):
        labels = range(model.n)
    # dimod minimises energy, so its biases are the negated fields and couplings.
    fields = dict(zip(labels, (-model.fields).tolist(), strict=True))
    edges = [(labels[first], labels[second]) for first, second in model.edges.tolist()]
    sample_set = sampler.sample_ising(fields, dict(zip(edges, (-model.couplings).tolist(), strict=True)), **keywords)
    columns = [sample_set.variables.index(label) for label in labels]
    rows = (sample_set.record.sample[:, columns] > 0).repeat(sample_set.record.num_occurrences, axis=0)
    return np.random.default_rng(seed).permutation(rows)
