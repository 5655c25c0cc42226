"""Conditioning for a sampler that cannot fix spins: it samples the induced model of the free spins."""

from collections.abc import Callable

import numpy as np

from samplercheck.core.subcube import Rows, Subcube, assign_subcube
from samplercheck.ising.model import IsingModel


def build_free_spin_model(model: IsingModel, subcube: Subcube) -> IsingModel:
    """Return the model of the free spins, renumbered in order. Couplings to fixed spins are added to the fields."""
    fixed_spins = model.get_fixed_spins(subcube)
    conditioned = model.condition_on_spins(fixed_spins)
    is_free = fixed_spins == 0
    return IsingModel(
        int(is_free.sum()),
        (np.cumsum(is_free) - 1)[conditioned.edges],
        conditioned.couplings,
        conditioned.fields[is_free],
    )


def draw_with_fixed_spins(model: IsingModel, subcube: Subcube, count: int, draw_free: Callable[[], Rows]) -> Rows:
    """Return the rows of `draw_free` with the fixed spins inserted, or `count` constant rows if no spin is free."""
    is_free = model.get_fixed_spins(subcube) == 0
    free_rows = draw_free() if is_free.any() else np.zeros((count, 0), np.bool_)
    rows = np.zeros((len(free_rows), model.n), np.bool_)
    rows[:, is_free] = free_rows
    return assign_subcube(rows, subcube)
