"""Spin labels, as dimod orders them, and the matching of two models by label."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from samplercheck.core.errors import InputError
from samplercheck.ising.formats.term_builder import Label, ModelFile, format_value
from samplercheck.ising.model import IsingModel


def decode_label(value: Any) -> Label:
    """The label that dimod serialized as the JSON `value`."""
    if isinstance(value, dict):
        raise InputError(f'"variable_labels" must contain numbers, strings or lists, not {format_value(value)}')
    return tuple(map(decode_label, value)) if isinstance(value, list) else value


def sort_labels(labels: Sequence[Any]) -> list[Label]:
    """The column order of a dimod sample set: sorted, or unchanged if Python cannot compare the labels."""
    try:
        return sorted(labels)
    except TypeError:
        return list(labels)


def reorder_spins(model: IsingModel, labels: Sequence[Label], new_labels: Sequence[Label]) -> IsingModel:
    """`model`, whose spins have `labels`, in the order of `new_labels`. An added label is a spin without terms."""
    index_of = {label: index for index, label in enumerate(new_labels)}
    new_indices = np.array([index_of[label] for label in labels])
    fields = np.zeros(len(new_labels))
    fields[new_indices] = model.fields
    return IsingModel(len(new_labels), new_indices[model.edges], model.couplings, fields)


def align_models(first: ModelFile, second: ModelFile) -> tuple[IsingModel, IsingModel]:
    """Both models with the same spin at each index. Raises InputError if their labels differ.

    dimod's COO writer omits a spin without terms, so a COO file may skip a label below its highest.
    """
    if first.labels == second.labels:
        return first.model, second.model
    all_labels = list(dict.fromkeys([*first.get_labels(), *second.get_labels()]))
    models = []
    for file in first, second:
        labels: Sequence[Any] = file.get_labels()
        present = set(labels)
        for label in all_labels:
            if label not in present and not (file.format == "coo" and isinstance(label, int) and label < labels[-1]):
                raise InputError(
                    f"the two models must have the same variable labels, but only one has {format_value(label)}"
                )
        model = reorder_spins(file.model, labels, all_labels)
        models.append(IsingModel.of(model.n, model.edges, model.couplings, model.fields))
    return models[0], models[1]
