import subprocess
import sys

import numpy as np
import pytest

from samplercheck.cnf.ddnnf.circuit import verify_model_count
from samplercheck.cnf.ddnnf.decision_diagram import generate_nnf_lines
from samplercheck.cnf.ddnnf.distribution import CircuitDistribution
from samplercheck.cnf.ddnnf.nnf_reader import parse_renumbered_nnf
from samplercheck.cnf.formats.dimacs_reader import parse_dimacs
from samplercheck.cnf.propagation import UnitPropagator
from samplercheck.cnf.random_cnf import RandomCnf
from samplercheck.core import jit
from samplercheck.core.bit_planes import pack_bit_planes, unpack_bit_planes
from samplercheck.core.integer_parser import scan_integers
from samplercheck.core.packed_rows import compute_row_keys, pack_rows
from samplercheck.estimators.marginal.call_planes import CallPlanes, ColumnPairs, Segment
from samplercheck.estimators.marginal.pair_distances import PairMoments, compute_pair_distances


def run_circuit_kernels(seed):
    generator = np.random.default_rng(seed)
    formula = parse_dimacs(RandomCnf(12, 25, seed=seed).generate_dimacs(60).decode())
    nnf_text = "".join(generate_nnf_lines(formula.list_clauses(), 12, 10**9))
    circuit = parse_renumbered_nnf(nnf_text.encode(), 12, 12)
    distribution = CircuitDistribution(circuit, generator.dirichlet([0.3, 0.3], 12))
    rows = distribution.draw((), 20, 2**64 - 1 - seed)
    subcube = (1 if rows[0, 0] else -1, 5 if rows[0, 4] else -5)
    random_rows = np.vstack([rows, generator.random((50, 12)) < 0.5])
    return [
        *circuit,
        rows,
        verify_model_count(circuit, round(2**distribution.log2_solutions)),
        distribution.log_total_weight,
        distribution.compute_marginals(),
        distribution.find_open_columns(),
        distribution.compute_log_mass(subcube),
        distribution.draw(subcube, 5, seed),
        distribution.contains_rows(random_rows),
        *UnitPropagator(formula).propagate_rows(random_rows[:, :8], features=True),
    ]


def run_row_kernels(seed):
    generator = np.random.default_rng(seed)
    results = [*scan_integers(b"-2147483647 +300\n\n 2147483647 0\t7")]
    results.append(compute_row_keys(pack_rows(generator.random((9, 150)) < 0.5)))
    pairs = ColumnPairs(*np.triu_indices(4, 1))
    for batch_size in 1, 7, 64:
        test, ref = (CallPlanes.from_packed(pack_rows(generator.random((20, batch_size, 4)) < 0.4), 4) for _ in "12")
        columns, xors = (PairMoments(p, [Segment(test, ref)]) for p in (ColumnPairs.for_single_columns(4), pairs))
        radii = xors.tabulate_radii(0.05)
        results += compute_pair_distances(pairs, columns.compare_moments(), xors.compare_moments(), radii)
    return results


@pytest.mark.parametrize("run_kernels", [run_circuit_kernels, run_row_kernels])
def test_interpreted_and_compiled_kernels_give_identical_results(run_kernels, monkeypatch):
    seeds = range(6)
    with jit.force_compilation():
        expected_results = [result for seed in seeds for result in run_kernels(seed)]
    monkeypatch.setattr(jit._Kernel, "_should_interpret", lambda kernel, *_: kernel._count_steps is not None)
    results = [result for seed in seeds for result in run_kernels(seed)]
    for result, expected in zip(results, expected_results, strict=True):
        np.testing.assert_array_equal(result, expected, strict=True)


def test_reading_a_small_formula_imports_neither_numba_nor_scipy():
    script = (
        "import sys, samplercheck.audit.tv\n"
        "from samplercheck.cnf.formats.dimacs_reader import parse_dimacs\n"
        "parse_dimacs('p cnf 2 1\\n1 2 0')\n"
        "print(sorted({'numba', 'scipy'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == "[]\n"


@pytest.mark.parametrize("shape", [(0, 3), (5, 0), (1, 1), (64, 8), (131, 19)])
def test_bit_planes_hold_the_columns_and_zero_padding(shape):
    rows = np.random.default_rng(1).random(shape) < 0.5
    planes = pack_bit_planes(rows)
    assert planes.shape == (shape[1], -(-shape[0] // 64))
    assert (unpack_bit_planes(planes, shape[0]) == rows.T).all()
    assert np.bitwise_count(planes).sum() == rows.sum()
