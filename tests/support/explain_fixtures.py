import time
from types import SimpleNamespace

import pytest

from samplercheck.session import seed_probe
from tests.support.explain_harness import ALL_CHECKS_CNF, ExplainHarness, build_unconstrained_cnf


@pytest.fixture(autouse=True)
def skip_seed_probe_delays(request, monkeypatch):
    """Remove the seed probe's sleeps, which only serve to detect clock-seeded samplers."""
    if request.node.get_closest_marker("seed_probe_delays"):
        return
    monkeypatch.setattr(seed_probe, "time", SimpleNamespace(time=time.time, sleep=lambda seconds: None))
    monkeypatch.setattr(seed_probe, "wait_for_next_second", lambda: None)


def _create_harness(directory, text):
    (directory / "formula.cnf").write_text(text)
    return ExplainHarness(directory / "formula.cnf")


@pytest.fixture(scope="session")
def all_checks_harness(tmp_path_factory):
    return _create_harness(tmp_path_factory.mktemp("all_checks"), ALL_CHECKS_CNF)


@pytest.fixture(scope="session")
def unconstrained_harness(tmp_path_factory):
    return _create_harness(tmp_path_factory.mktemp("unconstrained"), build_unconstrained_cnf(30))
