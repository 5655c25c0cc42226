import json
import shlex
from pathlib import Path

import pytest

from samplercheck.engine.fuzz import search
from samplercheck.engine.fuzz.evaluation import MEDIUM_SAMPLE, SMALL_SAMPLE
from samplercheck.records.dimacs_signature import add_dimacs_signature
from tests.engine.fuzz import samplers

EARLIER_FORMULA = add_dimacs_signature("p cnf 2 1\n1 2 0\n")


@pytest.fixture(autouse=True)
def shorten_rounds(monkeypatch):
    monkeypatch.setattr(search, "_STAGES", ((6, SMALL_SAMPLE), (1, MEDIUM_SAMPLE)))
    monkeypatch.setattr(search, "_MUTATION_COUNT", 0)


def test_written_formula_reproduces_the_interval(invoke_cli):
    arguments = "fuzz --test cmsgen --max-tv 0.05 --batch 64 --max-samples 5e3 --seed 1 --out w.cnf --json r.json"
    assert "Witness: " in invoke_cli(arguments, exit_code=1).stdout
    report = json.loads(Path("r.json").read_text())
    assert Path("w.cnf").read_text() == report["find"]["dimacs"]
    reproduced = json.loads(invoke_cli([*shlex.split(report["find"]["command"])[1:], "--json", "-"]).stdout)
    assert reproduced["formula"] == report["audit"]["formula"]
    assert reproduced["output"]["history"] == report["audit"]["output"]["history"]
    assert reproduced["output"]["lower"] > 0.05
    assert "cmsgen" in invoke_cli("report r.json").stdout


def test_written_formula_reproduces_the_crash(invoke_cli):
    spec = f"py:{samplers.__file__}:exit_on_negative_clause"
    arguments = ["fuzz", "--test", spec, "--max-tv", "0.2", "--batch", "512", "--seed", "1", "--out", "w.cnf"]
    find = json.loads(invoke_cli([*arguments, "--json", "-"], exit_code=1).stdout)["find"]
    assert (find["kind"], find["variables"]) == ("crash", 2)
    assert "exited with code 7" in invoke_cli(shlex.split(find["command"])[1:], exit_code=4).output


def test_run_without_find_moves_the_earlier_formula(invoke_cli):
    Path("w.cnf").write_text(EARLIER_FORMULA)
    result = invoke_cli("fuzz --test waps --max-tv 0.2 --max-samples 1 --seed 1 --out w.cnf")
    assert not Path("w.cnf").exists()
    assert Path("w.cnf.samplercheck-backup").read_text() == EARLIER_FORMULA
    assert "w.cnf.samplercheck-backup" in result.output


def test_other_and_edited_formulas_are_not_overwritten(invoke_cli):
    for text in ("p cnf 2 1\n1 2 0\n", EARLIER_FORMULA.replace("1 2 0", "1 -2 0")):
        Path("w.cnf").write_text(text)
        assert "refusing to overwrite" in invoke_cli("fuzz --test cmsgen --max-tv 0.2 --out w.cnf", exit_code=2).output
        assert Path("w.cnf").read_text() == text
