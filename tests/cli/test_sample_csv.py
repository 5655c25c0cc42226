"""`sample --out FILE.csv` on Boolean variables."""

import pytest

import samplercheck
from tests.conftest import REPOSITORY_ROOT

NAMED_FORMULA = "c 1 Air, Con\nc 2 =A1\nc 3 twin\nc 4 twin\nc ind 5 4 3 2 1 0\np cnf 6 2\n1 2 0\n-3 5 0\n"


@pytest.mark.parametrize("kind", ["formula", "ising"])
def test_csv_has_names_and_is_read_back_as_the_same_rows(kind, run_cli_in_process, write_cnf, tmp_path, executor):
    problem = write_cnf(NAMED_FORMULA) if kind == "formula" else REPOSITORY_ROOT / "examples/ising/triangle.uai"
    run_cli_in_process("sample", problem, "--count", 20, "--seed", 1, "--out", "rows.csv")
    header = (tmp_path / "rows.csv").read_text().splitlines()[0]
    assert header == ('x5,x4,x3,x2,"Air, Con"' if kind == "formula" else "s0,s1,s2")
    expected = samplercheck.sample(problem, count=20, seed=1, executor=executor)
    actual = samplercheck.sample(problem, tmp_path / "rows.csv", 20, batch=1, executor=executor)
    assert sorted(actual.rows.tolist()) == sorted(expected.rows.tolist())
