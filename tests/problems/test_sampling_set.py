"""The `sampling_set` option, and names in literals."""

import pytest

from samplercheck.core.errors import InputError
from samplercheck.ising.model import IsingModel
from samplercheck.problems.loaders.registry import load_problem

CONTENT = "c 1 auth bool\nc 2 Dark Mode\nc 3 notes\np cnf 4 1\nc ind 1 2 3 0\nw 1 0.25\nw 4 0.75\n1 2 3 4 0\n"


@pytest.fixture
def load_formula(tmp_path):
    path = tmp_path / "f.cnf"
    path.write_text(CONTENT)
    return lambda sampling_set=None: load_problem(path, None, compile_timeout=1, sampling_set=sampling_set)


@pytest.mark.parametrize("option", ["4,2", "4 2 4 0", "x4, Dark Mode", '4 "Dark Mode"', "@"])
def test_option_replaces_the_set_and_selects_its_weights(load_formula, tmp_path, option):
    list_path = tmp_path / "set.txt"
    list_path.write_bytes(b"\xef\xbb\xbf4\r\n\r\nDark Mode \r\n")
    problem = load_formula(option.replace("@", f"@{list_path}"))
    assert problem.variables == [4, 2]
    assert problem.formula.weights.tolist() == [[0.25, 0.75], [0.5, 0.5]]


@pytest.mark.parametrize(
    ("option", "message"),
    [("", "lists no variable"), ("5", "are 1 to 4"), ("-auth", "lists -auth"), ("auht", "mean 'auth'"), ("@", "read")],
)
def test_invalid_option_raises_input_error(load_formula, option, message):
    with pytest.raises(InputError, match=message):
        load_formula(option)


def test_ising_model_rejects_the_option():
    with pytest.raises(InputError, match="--sampling-set is for formulas"):
        load_problem(IsingModel.of(2, [[0, 1]], 1), None, compile_timeout=1, sampling_set="1")


@pytest.mark.parametrize(
    "literals",
    ["-1 -2 3", 'not auth, !"Dark Mode" notes', "-auth not 'Dark Mode' 3", ["!auth", "not Dark Mode", "3", -1]],
)
def test_literals_take_names(load_formula, literals):
    assert load_formula().parse_subcube(literals) == (-1, -2, 3)


@pytest.mark.parametrize(
    ("literals", "message"),
    [("Dark Mode", "Quote a name"), ("auth -1", "both the literals auth and -1"), ([1.5], "integer or a name")],
)
def test_invalid_literals_raise_input_error(load_formula, literals, message):
    with pytest.raises(InputError, match=message):
        load_formula().parse_subcube(literals)
