"""Samplers with one planted fault each, for `py:` specs. They enumerate every assignment, so formulas must be small."""

import itertools
import os
import time
from functools import lru_cache

import numpy as np


@lru_cache
def _enumerate_models(variable_count, clauses):
    rows = np.arange(2**variable_count)[:, None] >> np.arange(variable_count) & 1 == 1
    for clause in map(np.array, clauses):
        rows = rows[(rows[:, abs(clause) - 1] == (clause > 0)).any(axis=1)]
    return rows


@lru_cache
def _count_projections(variable_count, clauses, sampling_set):
    return np.unique(
        _enumerate_models(variable_count, clauses)[:, np.array(sampling_set) - 1], axis=0, return_counts=True
    )


def _get_unit_literals(cnf):
    """Return the literals of the subcube. The test formulas contain no other unit clauses."""
    return [clause[0] for clause in cnf.clauses if len(clause) == 1]


def _draw_rows(cnf, count, seed, *, applies_units=True, is_projected=True, weight_power=1, bias_factor=None):
    clauses = tuple(tuple(clause) for clause in cnf.clauses if len(clause) > 1)
    rows, extension_counts = _count_projections(cnf.variables, clauses, tuple(cnf.sampling_set))
    masses = np.ones(len(rows)) if is_projected else extension_counts.astype(float)
    for variable, weight in cnf.weights.items():
        masses *= np.where(rows[:, cnf.sampling_set.index(variable)], weight, 1 - weight) ** weight_power
    for literal in _get_unit_literals(cnf) if applies_units else []:
        masses *= rows[:, cnf.sampling_set.index(abs(literal))] == (literal > 0)
    if bias_factor:
        masses *= bias_factor(rows)
    return rows[np.random.default_rng(seed).choice(len(rows), count, p=masses / masses.sum())]


def exact(cnf, count, seed):
    return _draw_rows(cnf, count, seed)


def surplus(cnf, count, seed):
    return _draw_rows(cnf, 2 * count, seed)


def invalid(cnf, count, seed):
    rows = _draw_rows(cnf, count, seed)
    if seed % 20 == 0 and not _get_unit_literals(cnf):
        rows[seed // 20 % count, :2] = False
    return rows


def ignores_units(cnf, count, seed):
    return _draw_rows(cnf, count, seed, applies_units=False)


def unseeded(cnf, count, seed):
    return _draw_rows(cnf, count, None)


def fixed_seed(cnf, count, seed):
    return _draw_rows(cnf, count, 7)


def short_seed(cnf, count, seed):
    return _draw_rows(cnf, count, seed % 4096)


_REPLAY_CALL_INDICES = itertools.count()


def replays(cnf, count, seed):
    return _draw_rows(cnf, count, next(_REPLAY_CALL_INDICES) % 50)


def clock_seed(cnf, count, seed):
    return _draw_rows(cnf, count, int(time.time()))


def repeats_rows(cnf, count, seed):
    return np.random.default_rng(seed).permutation(_draw_rows(cnf, count, seed)[: count // 2].repeat(2, axis=0))


def sticky(cnf, count, seed):
    rows = _draw_rows(cnf, count, seed)
    for index in np.flatnonzero(np.random.default_rng([seed, 1]).random(count - 1) < 0.1):
        rows[index + 1] = rows[index]
    return rows


def overlapping_streams(cnf, count, seed):
    """The seed is an offset into one stream, so calls with adjacent seeds share half their rows."""
    return np.vstack([_draw_rows(cnf, count // 2, seed + offset) for offset in (0, 1)])


def unprojected(cnf, count, seed):
    return _draw_rows(cnf, count, seed, is_projected=False)


def ignores_weights(cnf, count, seed):
    return _draw_rows(cnf, count, seed, weight_power=0)


def squares_weights(cnf, count, seed):
    return _draw_rows(cnf, count, seed, weight_power=2)


def biased_under_units(cnf, count, seed):
    return _draw_rows(
        cnf, count, seed, bias_factor=(lambda rows: 1 + 4 * rows[:, -1]) if _get_unit_literals(cnf) else None
    )


def biased_variable(cnf, count, seed):
    return _draw_rows(cnf, count, seed, bias_factor=lambda rows: 1 + 0.5 * rows[:, -1])


def biased_parity(cnf, count, seed):
    return _draw_rows(cnf, count, seed, bias_factor=lambda rows: 1 + 0.5 * (rows.sum(axis=1) % 2))


def biased_weight(cnf, count, seed):
    return _draw_rows(cnf, count, seed, bias_factor=lambda rows: 1 + (abs(rows.sum(axis=1) - rows.shape[1] / 2) >= 2))


def biased_solutions(cnf, count, seed):
    return _draw_rows(cnf, count, seed, bias_factor=lambda rows: np.random.default_rng(0).choice([1, 3], len(rows)))


def _draw_uniform_rows(cnf, count, seed):
    """Return uniform rows, for a formula of any size without clauses."""
    return np.random.default_rng(seed).random((count, cnf.variables)) < 0.5


def _apply_unit_clauses(cnf, rows):
    for literal in _get_unit_literals(cnf):
        rows[:, abs(literal) - 1] = literal > 0
    return rows


def force_parity(cnf, count, seed, columns="3 17", fraction=0.2):
    """Force an odd parity of `columns` in `fraction` of the rows. Every proper subset of them stays uniform."""
    rows = _draw_uniform_rows(cnf, count, seed)
    first_index, *other_indices = [int(word) - 1 for word in columns.split()]
    is_biased = np.random.default_rng([seed, 1]).random(count) < fraction
    rows[is_biased, first_index] = rows[is_biased][:, other_indices].sum(axis=1) % 2 == 0
    return _apply_unit_clauses(cnf, rows)


def sample_small_subset(cnf, count, seed):
    """Sample from only 2^20 solutions, like a generator with a 20-bit state."""
    states = np.random.default_rng(seed).integers(2**20, size=count).astype(np.uint64)
    for _ in range(3):
        states = (states ^ states >> np.uint64(29)) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(1)
    return _apply_unit_clauses(
        cnf, states[:, None] >> np.arange(64 - cnf.variables, 64, dtype=np.uint64) & np.uint64(1) == 1
    )


def repeat_single_row(cnf, count, seed):
    return _draw_rows(cnf, 1, seed).repeat(count, axis=0)


def seed_with_process_id(cnf, count, seed):
    return _draw_rows(cnf, count, [seed, os.getpid()])


def seed_with_string_hash(cnf, count, seed):
    return _draw_rows(cnf, count, abs(hash(f"seed {seed}")))


_CALL_INDICES = itertools.count()


def change_every_tenth_seed(cnf, count, seed):
    return _draw_rows(cnf, count, seed + int(next(_CALL_INDICES) % 10 == 9))


_CHAIN_GENERATOR = np.random.default_rng(0)
_CHAIN_STATE = np.zeros(6, bool)


def continue_persistent_chain(cnf, count, seed):
    """Take variables 1 to 6 from a chain that makes one step in each call. For a formula without clauses."""
    _CHAIN_STATE[_CHAIN_GENERATOR.integers(6)] = _CHAIN_GENERATOR.random() < 0.5
    rows = _draw_uniform_rows(cnf, count, seed)
    rows[:, :6] = _CHAIN_STATE
    return _apply_unit_clauses(cnf, rows)
