"""The examples that are Python programs run, and give the results that they describe."""

import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.mark.parametrize("name", ["test_rejection_sampler_is_uniform", "test_random_phases_are_not_uniform"])
def test_pysat_example_passes(name, executor, monkeypatch):
    monkeypatch.setattr("samplercheck.audit.assertions.get_shared_workers", lambda: executor)
    runpy.run_path(str(EXAMPLES / "test_pysat_sampler.py"))[name]()


def test_annealer_example_separates_the_two_schedules(capsys):
    pytest.importorskip("dwave.samplers")
    runpy.run_path(str(EXAMPLES / "annealer_in_memory.py"), run_name="__main__")
    calibrated_line, default_line = capsys.readouterr().out.splitlines()
    assert calibrated_line.startswith("anneal_to_beta: 0.00 to 0.")
    assert float(default_line.split()[1]) > 0.4
