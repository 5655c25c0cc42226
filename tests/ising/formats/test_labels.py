"""Spins have dimod's order and labels."""

import json
import tempfile
from pathlib import Path

import numpy as np
import pytest

from samplercheck.audit.ising import ising_divergences
from samplercheck.core.errors import InputError
from samplercheck.problems.loaders.registry import load_problem
from tests.ising.known_models import compute_probabilities, enumerate_states

dimod = pytest.importorskip("dimod")
coo = pytest.importorskip("dimod.serialization.coo")


def build_bqm(labels):
    linear = {label: 0.25 * (index + 1) for index, label in enumerate(labels)}
    bqm = dimod.BinaryQuadraticModel(linear, {}, 0, "SPIN")
    bqm.add_quadratic(labels[0], labels[2], -0.75)
    return bqm


def load_text(text):
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "model.json")
        path.write_text(text)
        return load_problem(path, None, compile_timeout=1, beta=1)


def serialize_bqm(bqm, labels):
    """The JSON of `bqm` with its variables in the order of `labels`, which `to_serializable` would sort."""
    linear, (heads, tails, quadratic), _ = bqm.to_numpy_vectors(labels)
    vectors = {"linear_biases": linear, "quadratic_head": heads, "quadratic_tail": tails, "quadratic_biases": quadratic}
    lists = {key: vector.tolist() for key, vector in vectors.items()}
    return json.dumps(bqm.to_serializable() | lists | {"variable_labels": labels})


def assert_matches_sample_set(problem, bqm):
    columns = list(dimod.ExactSolver().sample(bqm).variables)
    assert list(problem.labels) == columns
    weights = np.exp(-bqm.energies((np.where(enumerate_states(len(columns)), 1, -1), columns)))
    assert compute_probabilities(problem.model) == pytest.approx(weights / weights.sum())


@pytest.mark.parametrize(
    "labels",
    [
        [(0, 10), (0, 2), (1, 0), (0, -1)],
        ["x10", "x2", "x", "x y", "é", "Z"],
        [10, -2, 2.5, 9],
        [("a", (10, 1)), ("a", (9, 1)), ("B", (0, 0))],
        ["b", 10, (0, 1), 2],
    ],
)
def test_json_column_order_matches_dimod_sample_set(labels):
    bqm = build_bqm(labels)
    for text in json.dumps(bqm.to_serializable()), serialize_bqm(bqm, labels):
        assert_matches_sample_set(load_text(text), bqm)


def test_coo_has_only_the_listed_labels():
    bqm = build_bqm([1000, 128, 4_000_000_000, 7])
    header, *lines = coo.dumps(bqm, vartype_header=True).splitlines()
    problem = load_text("\n".join([header, *reversed(lines)]))
    assert_matches_sample_set(problem, bqm)
    assert [problem.describe_literal(literal) for literal in (1, -2)] == ["s7", "not s128"]


def test_reports_name_spins_by_label():
    assert (
        load_text(json.dumps(build_bqm([(0, 10), (0, 2), (0, 3)]).to_serializable())).describe_literal(3) == "(0, 10)"
    )
    assert load_text(json.dumps(build_bqm(["b", "a", "c"]).to_serializable())).describe_literal(-1) == "not a"
    assert load_text("2 1\n1 2 1\n").describe_literal(1) == "s1"


def test_unsortable_labels_are_matched_between_files(tmp_path):
    labels = ["b", 10, (0, 1), 2]
    texts = [serialize_bqm(build_bqm(labels), order) for order in (labels, labels[::-1])]
    first, second = map(load_text, texts)
    assert second.model != first.model == second.align_columns(first).model
    with pytest.raises(InputError, match="same variable labels"):
        load_text(json.dumps(build_bqm([1, 2, 3, 4]).to_serializable())).align_columns(first)
    paths = tmp_path / "nu", tmp_path / "mu"
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text)
    assert ising_divergences(*paths, "kl", beta=1).divergences["kl"].value == 0


def test_label_omitted_from_a_coo_file_is_an_isolated_spin(tmp_path):
    for name, lines in ("nu", "3 9 1\n5 5 0.5"), ("mu", "3 9 1"), ("shifted", "4 10 1"):
        (tmp_path / name).write_text(f"# vartype=SPIN\n{lines}\n")
    tv = ising_divergences(tmp_path / "nu", tmp_path / "mu", "tv", beta=1).divergences["tv"].value
    assert tv == pytest.approx(np.tanh(0.5) / 2)
    with pytest.raises(InputError, match="only one has 10"):
        ising_divergences(tmp_path / "shifted", tmp_path / "mu", beta=1)
