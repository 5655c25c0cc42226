"""Samplers for formulas that have only unit clauses."""

import numpy as np


def _rows(formula, count, seed, plain_change=None):
    rows = np.random.default_rng(seed).random((count, formula.variables)) < 0.5
    if plain_change and len(formula.clauses) == 1:
        plain_change(rows)
    for [literal] in formula.clauses:
        rows[:, abs(literal) - 1] = literal > 0
    return rows


def biased_without_units(formula, count, seed):
    def change(rows):
        rows[:, 1] |= rows[:, 2]

    return _rows(formula, count, seed, change)


def hidden_bias_without_units(formula, count, seed):
    def change(rows):
        rows[:, -2] = rows[:, :-2].sum(axis=1) % 2

    return _rows(formula, count, seed, change)


def seldom_invalid(formula, count, seed):
    rows = _rows(formula, count, seed)
    rows[np.random.default_rng(seed + 1).random(count) < 0.002, -1] = False
    return rows
