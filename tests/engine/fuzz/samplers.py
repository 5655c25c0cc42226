"""An exact sampler by enumeration, and variants of it with one defect each."""

import dataclasses
import functools
import os
import time

import numpy as np


@functools.lru_cache(8)
def enumerate_models(variable_count, clauses, xors):
    """Return the satisfying assignments, extending them by one variable at a time."""
    rows = np.zeros((1, 0), bool)
    for variable in range(1, variable_count + 1):
        rows = np.column_stack([rows.repeat(2, axis=0), np.tile([False, True], len(rows))])
        for constraints, operator in ((clauses, np.logical_or), (xors, np.logical_xor)):
            for literals in constraints:
                if max(map(abs, literals)) == variable:
                    rows = rows[operator.reduce(rows[:, np.abs(literals) - 1] == (np.array(literals) > 0), axis=1)]
    return rows


@functools.lru_cache(8)
def enumerate_projections(variable_count, clauses, xors, sampling_set, is_distinct):
    rows = enumerate_models(variable_count, clauses, xors)[:, np.array(sampling_set) - 1]
    return np.unique(rows, axis=0) if is_distinct else rows


def enumerate_solutions(cnf, is_distinct=True):
    clauses, xors = (tuple(map(tuple, constraints)) for constraints in (cnf.clauses, cnf.xors))
    return enumerate_projections(cnf.variables, clauses, xors, tuple(cnf.sampling_set), is_distinct)


def sample_exactly(cnf, count, seed, is_distinct=True):
    rows = enumerate_solutions(cnf, is_distinct)
    weights = np.ones(len(rows))
    for variable, weight in cnf.weights.items():
        weights *= np.where(rows[:, cnf.sampling_set.index(variable)], weight, 1 - weight)
    return rows[np.random.default_rng(seed).choice(len(rows), count, p=weights / weights.sum())]


def ignore_weights(cnf, count, seed):
    return sample_exactly(dataclasses.replace(cnf, weights={}), count, seed)


def ignore_xors(cnf, count, seed):
    return sample_exactly(dataclasses.replace(cnf, xors=[]), count, seed)


def ignore_projection(cnf, count, seed):
    return sample_exactly(cnf, count, seed, is_distinct=False)


def ignore_unit_clauses(cnf, count, seed):
    clauses = [clause for clause in cnf.clauses if len(clause) > 1]
    return sample_exactly(dataclasses.replace(cnf, clauses=clauses), count, seed)


def ignore_long_clauses(cnf, count, seed):
    clauses = [clause for clause in cnf.clauses if len(clause) < 3]
    return sample_exactly(dataclasses.replace(cnf, clauses=clauses), count, seed)


def has_negative_binary_clause(cnf):
    return any(len(clause) == 2 and max(clause) < 0 for clause in cnf.clauses)


def raise_on_negative_clause(cnf, count, seed):
    if has_negative_binary_clause(cnf):
        raise IndexError("watch list is empty")
    return sample_exactly(cnf, count, seed)


def exit_on_negative_clause(cnf, count, seed):
    if has_negative_binary_clause(cnf):
        os._exit(7)
    return sample_exactly(cnf, count, seed)


def import_on_negative_clause(cnf, count, seed):
    if has_negative_binary_clause(cnf):
        raise ModuleNotFoundError("No module named 'preprocessor'")
    return sample_exactly(cnf, count, seed)


def hang_on_negative_clause(cnf, count, seed):
    if has_negative_binary_clause(cnf):
        time.sleep(600)
    return sample_exactly(cnf, count, seed)


def raise_always(cnf, count, seed):
    raise RuntimeError("no licence")


def sample_at_fixed_distance(cnf, count, seed):
    """Oversample the first solution, so that the distance is 0.2 on every unweighted formula with several solutions."""
    solutions, rows = enumerate_solutions(cnf), sample_exactly(cnf, count, seed)
    if len(solutions) > 1:
        rows[np.random.default_rng([seed, 1]).random(count) < 0.2 / (1 - 1 / len(solutions))] = solutions[0]
    return rows
