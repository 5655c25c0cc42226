import gzip
import hashlib

import pytest

from samplercheck.core.errors import InputError
from samplercheck.ising.model import IsingModel
from samplercheck.problems.cnf import CnfProblem
from samplercheck.problems.ising import IsingProblem
from samplercheck.problems.loaders import registry

CNF_CONTENT = b"p cnf 2 1\n1 2 0\n"
MODEL_CONTENT = b'{"n": 2, "edges": [[0, 1, 0.5]], "fields": [0, 0]}'


def load_source(source, **options):
    return registry.load_problem(source, None, compile_timeout=1, **options)


@pytest.mark.parametrize(
    ("name", "content", "options", "expected_class"),
    [
        ("formula.cnf", CNF_CONTENT, {}, CnfProblem),
        ("formula", CNF_CONTENT, {}, CnfProblem),
        ("formula.json.cnf.gz", CNF_CONTENT, {}, CnfProblem),
        ("model.JSON", MODEL_CONTENT, {}, IsingProblem),
        ("model.json.gz", MODEL_CONTENT, {}, IsingProblem),
        ("model.txt", MODEL_CONTENT, {"format": "json"}, IsingProblem),
    ],
)
def test_suffix_or_format_selects_the_loader(tmp_path, name, content, options, expected_class):
    path = tmp_path / name
    path.write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    problem = load_source(path, **options)
    assert type(problem) is expected_class
    assert problem.sha256 == hashlib.sha256(content).hexdigest()


def test_unsupported_source_type_raises_input_error():
    with pytest.raises(InputError, match=r"expected the path .* got float"):
        load_source(1.5)


def test_beta_with_dimacs_raises_input_error(tmp_path):
    path = tmp_path / "formula.cnf"
    path.write_bytes(CNF_CONTENT)
    with pytest.raises(InputError, match="--beta is for Ising models"):
        load_source(path, beta=1.0)


def test_object_is_subject_to_the_dimension_limit(monkeypatch):
    monkeypatch.setattr(registry, "MAX_DIMENSIONS", 2)
    assert load_source(IsingModel.of(2, [[0, 1]], 0.5)).describe_subcube((1, -2)) == ["s0", "not s1"]
    with pytest.raises(InputError, match="<model> samples 3 variables; the limit is 2"):
        load_source(IsingModel.of(3, [[0, 1]], 0.5))
