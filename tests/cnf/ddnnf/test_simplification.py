import numpy as np
import pytest

from samplercheck.cnf.ddnnf import nnf_reader
from samplercheck.cnf.ddnnf.circuit import Circuit, annotate_circuit, verify_model_count
from samplercheck.cnf.ddnnf.distribution import CircuitDistribution
from samplercheck.cnf.ddnnf.simplification import simplify_circuit
from samplercheck.cnf.formats.dimacs_reader import parse_dimacs
from tests.cnf.brute_force import compute_row_indices, enumerate_rows


def build_circuit(column_count, gates):
    """Build a circuit from `(is_or, children)` pairs in topological order."""
    starts = np.cumsum([0, *(len(children) for _, children in gates)], dtype=np.int32)
    children = np.array([child for _, gate_children in gates for child in gate_children], np.int32)
    return Circuit(2 * column_count, np.array([is_or for is_or, _ in gates]), starts, children)


def build_decision_tree(table, generator):
    """Build a decision tree for the truth table `table`, with no shared nodes and a random column order per branch."""
    column_count, gates = table.ndim, []

    def add_gate(is_or, children):
        gates.append((is_or, children))
        return 2 * column_count + len(gates) - 1

    def add_subtree(subtable, free_columns):
        if not free_columns:
            return add_gate(False, [])
        axis = int(generator.integers(len(free_columns))) if generator.random() < 0.3 else 0
        halves = [(value, subtable.take(value, axis)) for value in (0, 1)]
        remaining_columns = free_columns[:axis] + free_columns[axis + 1 :]
        branches = [
            add_gate(False, [2 * free_columns[axis] + value, add_subtree(half, remaining_columns)])
            for value, half in halves
            if half.any()
        ]
        return add_gate(True, branches)

    add_subtree(table, list(range(column_count)))
    return build_circuit(column_count, gates)


@pytest.mark.parametrize("seed", range(40))
def test_simplification_preserves_distribution_and_reduces_size(seed):
    generator = np.random.default_rng(seed)
    rows = enumerate_rows(8)
    constraint_columns = [rows[:, generator.choice(8, 3, replace=False)] for _ in range(generator.integers(1, 5))]
    is_solution = np.all(
        [np.append(True, generator.random(7) < 0.7)[compute_row_indices(subtable)] for subtable in constraint_columns],
        axis=0,
    )
    tree = build_decision_tree(is_solution.reshape([2] * 8), generator)
    true_weights = generator.uniform(0.1, 0.9, 8)
    weights = is_solution * np.where(rows, true_weights, 1 - true_weights).prod(axis=1)
    simplified = simplify_circuit(tree)
    distribution = CircuitDistribution(simplified, np.column_stack([1 - true_weights, true_weights]))
    assert np.exp(distribution.compute_log_probabilities(rows)) == pytest.approx(weights / weights.sum())
    assert verify_model_count(simplified, int(is_solution.sum()))
    assert len(simplified.children) < len(tree.children) / 2


def test_simplification_preserves_double_counting():
    circuit = build_circuit(2, [(False, [0, 2]), (False, [2, 0]), (True, [4, 5])])
    assert verify_model_count(circuit, 2)
    assert verify_model_count(simplify_circuit(circuit), 2)


def test_simplification_does_not_enlarge_and_chain():
    column_count = 3000
    chain = [
        (False, [1]),
        *((False, [2 * column + 1, 2 * column_count + column - 1]) for column in range(1, column_count)),
    ]
    circuit = build_circuit(column_count, [*chain, (True, list(range(2 * column_count, 3 * column_count)))])
    simplified, log_weights = simplify_circuit(circuit), np.log(np.full(2 * column_count, 0.5))
    assert len(simplified.children) <= len(circuit.children)
    assert annotate_circuit(simplified, log_weights)[0] == pytest.approx(annotate_circuit(circuit, log_weights)[0])


def test_decision_on_unsampled_variables_is_removed():
    formula = parse_dimacs("p cnf 2 2\nc ind 1 0\n1 -2 0\n-1 2 0\n")
    assert not len(nnf_reader.parse_nnf(b"o 1 0\nt 2 0\n1 2 1 2 0\n1 2 -1 -2 0\n", formula).children)
