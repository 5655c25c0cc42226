"""Exact transition matrices of the compiled moves, obtained by injecting their random numbers."""

import itertools

import numpy as np
import pytest

from samplercheck.cnf.mcmc import dependency_graph
from samplercheck.cnf.mcmc.gate_circuit import apply_moves
from samplercheck.cnf.mcmc.kernel import build_kernel
from samplercheck.core.bit_planes import ALL_BITS, unpack_bit_planes
from tests.cnf.brute_force import compute_row_indices, enumerate_rows, enumerate_solutions, generate_random_formula
from tests.cnf.mcmc.formulas import NAMED_FORMULAS, enumerate_distribution, generate_structured_formula
from tests.support.random_streams import find_stream

TOLERANCE = 1e-12


class EnumeratedKernel:
    """A kernel with every valid row loaded."""

    def __init__(self, formula):
        self.kernel = build_kernel(formula)
        self.rows, self.probabilities = enumerate_distribution(formula)
        self.planes, self.is_valid = self.kernel.encode_rows(self.rows)
        self.sources = np.arange(len(self.rows))

    def find_row_indices(self, planes):
        rows = unpack_bit_planes(self.kernel.get_column_planes(planes), len(self.rows)).T
        indices = np.searchsorted(compute_row_indices(self.rows), compute_row_indices(rows))
        assert np.array_equal(self.rows[indices], rows)
        return indices

    def apply_local_move(self, move, stream, proposal=ALL_BITS):
        planes, moves = self.planes.copy(), self.kernel.local_moves
        proposals = np.full((1, planes.shape[1]), proposal)
        apply_moves(moves.circuit, moves.table, np.array([move], np.int32), planes, proposals, stream)
        return planes

    def apply_global_move(self, inputs, uniforms):
        planes, flips = self.planes.copy(), np.zeros_like(self.planes)
        flips[list(inputs)] = ALL_BITS
        self.kernel.global_moves.apply_step(planes, flips, self.is_valid, uniforms)
        return self.find_row_indices(planes)

    def build_matrix(self, find_targets):
        """`find_targets(uniforms)` gives each row's successor. Its acceptance threshold is bracketed to TOLERANCE."""
        targets = find_targets(np.zeros(len(self.rows)))
        thresholds = np.minimum(1, self.probabilities[targets] / self.probabilities)
        assert np.array_equal(find_targets(thresholds - TOLERANCE), targets)
        is_certain = thresholds + TOLERANCE >= 1
        rejected = find_targets(np.where(is_certain, 0, thresholds + TOLERANCE))
        assert np.array_equal(rejected, np.where(is_certain, targets, self.sources))
        matrix = np.diag(1 - thresholds)
        matrix[self.sources, targets] += thresholds
        return matrix

    def build_local_matrix(self, move):
        def find_targets(uniforms):
            planes = np.zeros_like(self.planes)
            for row, value in enumerate(uniforms):
                moved = self.apply_local_move(move, find_stream(row, value))
                planes[:, row >> 6] |= moved[:, row >> 6] & np.uint64(1 << (row & 63))
            targets = self.find_row_indices(planes)
            # The gates, which later moves read, must be those of the new row.
            expected = unpack_bit_planes(self.planes, len(self.rows))[:, targets]
            assert np.array_equal(unpack_bit_planes(planes, len(self.rows)), expected)
            return targets

        assert np.array_equal(self.apply_local_move(move, np.uint64(0), np.uint64(0)), self.planes)
        return (np.eye(len(self.rows)) + self.build_matrix(find_targets)) / 2

    def build_global_matrices(self):
        inputs = self.kernel.global_moves.inputs
        for block in itertools.chain(*(itertools.combinations(inputs, size) for size in (1, 2, 3))):
            yield self.build_matrix(lambda uniforms, block=block: self.apply_global_move(block, uniforms))


def check_kernel(formula):
    """Return the numbers of local and of global moves that change some row."""
    enumerated = EnumeratedKernel(formula)
    kernel, probabilities, identity = enumerated.kernel, enumerated.probabilities, np.eye(len(enumerated.rows))
    assert np.array_equal(
        kernel.find_valid_rows(enumerate_rows(formula.dimensions)), enumerate_solutions(formula)[1] > 0
    )
    assert np.ptp(kernel.compute_log_weights(enumerated.rows) - np.log(probabilities)) < TOLERANCE
    local = {move: enumerated.build_local_matrix(move) for move in set(kernel.local_moves.schedule.tolist())}
    global_matrices = list(enumerated.build_global_matrices())
    for matrix in [*local.values(), *global_matrices]:
        flows = probabilities[:, None] * matrix
        assert np.abs(flows - flows.T).max() < TOLERANCE
    forward = backward = identity
    for move in kernel.local_moves.schedule:
        forward, backward = forward @ local[move], local[move] @ backward
    assert np.abs(probabilities @ forward - probabilities).max() < TOLERANCE
    assert np.abs(probabilities[:, None] * forward - (probabilities[:, None] * backward).T).max() < TOLERANCE
    return [sum(not np.allclose(matrix, identity) for matrix in kind) for kind in (local.values(), global_matrices)]


@pytest.mark.parametrize("name", NAMED_FORMULAS)
def test_moves_are_reversible_on_named_formulas(name):
    assert sum(check_kernel(NAMED_FORMULAS[name])) > 0


@pytest.mark.parametrize(
    ("generate_formula", "count"), [(generate_random_formula, 150), (generate_structured_formula, 60)]
)
def test_moves_are_reversible_on_random_formulas(generate_formula, count):
    generator = np.random.default_rng(1)
    formulas = [generate_formula(generator) for _ in range(count)]
    counts = np.sum([check_kernel(formula) for formula in formulas if enumerate_solutions(formula)[1].any()], axis=0)
    assert counts.min() > 50


def test_inputs_with_expensive_cones_get_global_moves(monkeypatch):
    monkeypatch.setattr(dependency_graph, "_MIN_TOTAL_COST", 30)
    monkeypatch.setattr(dependency_graph, "_TOTAL_COST_PER_TRIPLE", 0)
    assert min(check_kernel(NAMED_FORMULAS["feature_model"])) > 0
