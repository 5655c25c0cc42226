import csv
import hashlib
import io
import json
import math
import signal
import threading

import numpy as np
import pytest
from pydantic import TypeAdapter

from samplercheck.audit.ising import ising_divergences
from samplercheck.core.errors import InputError
from samplercheck.ising.model import IsingModel
from samplercheck.records.ising import IsingResult
from samplercheck.records.serialization import serialize_record
from samplercheck.reports.views.ising import render_ising_text
from samplercheck.runtime.thread_pool import ThreadPool
from tests.conftest import REPOSITORY_ROOT
from tests.ising.known_models import build_chain_model

EXAMPLES = REPOSITORY_ROOT / "examples" / "ising"
NU, MU, CUBIC = EXAMPLES / "grid4_colder.json", EXAMPLES / "grid4.json", EXAMPLES / "cubic200.gset"


def test_cli_writes_text_json_and_csv(run_cli_in_process, tmp_path):
    process_result = run_cli_in_process(
        "ising", NU, MU, "--divergence", "KL", "--divergence", "chi:3,renyi:2.0", "--json", "a", "--csv", "b"
    )
    record = json.loads((tmp_path / "a").read_text())
    assert list(record["divergences"]) == ["kl", "chi:3", "renyi:2"]
    assert record["nu"]["sha256"] == hashlib.sha256(NU.read_bytes()).hexdigest()
    kl = record["divergences"]["kl"]
    assert kl["lower"] == kl["value"] == kl["upper"] == pytest.approx(10 ** kl["log10"])
    assert f"{kl['value']:.9g}" in process_result.stdout and "parameter distance 0.05" in process_result.stdout
    assert float(next(csv.DictReader(io.StringIO((tmp_path / "b").read_text())))["value"]) == kl["value"]


def test_unreliable_result_has_a_reason_and_exit_code_3(run_cli_in_process):
    process_result = run_cli_in_process(
        "ising", CUBIC, CUBIC, "--beta", 3, "--nu-beta", 3.1, "--divergence", "kl", "--seed", 0, code=3
    )
    assert "kl is unreliable" in process_result.stdout and "did not mix" in process_result.stdout


def test_invalid_input_and_output_paths_are_rejected(run_cli_in_process):
    assert "Give --beta" in run_cli_in_process("ising", CUBIC, CUBIC, code=2).stderr
    assert "refusing to overwrite" in run_cli_in_process("ising", NU, MU, "--json", MU, code=2).stderr


def test_records_round_trip_and_render_beyond_the_float_range():
    overflowing = ising_divergences(build_chain_model(5000, 0.9), build_chain_model(5000, 0.3), "pearson")
    sampled = ising_divergences(CUBIC, CUBIC, beta=0.2, nu_beta=0.21, epsilon=0.1, seed=0)
    for record in (
        overflowing,
        sampled,
        ising_divergences(MU, MU),
        ising_divergences(NU, MU, oracle="mcmc", max_samples=1),
    ):
        assert TypeAdapter(IsingResult).validate_json(serialize_record(record)) == record
    log10 = overflowing.divergences["pearson"].log10
    assert f"{10 ** (log10 % 1):.8f}e+{int(log10)}" in render_ising_text(overflowing)
    assert "not a proof" in render_ising_text(sampled)


@pytest.mark.parametrize(
    "arguments",
    [
        *({name: value} for name in ("epsilon", "delta", "timeout", "jobs") for value in (math.nan, 0, -1, "1")),
        *({"divergences": name} for name in ("", "hellinger", "chi", "chi:1.5", "alpha:1", "alpha:nan", "renyi:-1")),
        {"divergences": []},
        {"max_samples": 0},
        {"seed": 1.5},
        {"seed": True},
        {"oracle": "wolff"},
        {"format": "npz"},
        {"beta": 1},
        {"nu_beta": 1},
        {"mu": build_chain_model(3, 0.1)},
        {"mu": "missing.json"},
    ],
    ids=str,
)
def test_invalid_arguments_are_rejected(arguments):
    with pytest.raises(InputError):
        ising_divergences(**{"nu": NU, "mu": MU} | arguments)


def test_sigint_stops_every_thread():
    thread_pool = ThreadPool(2)
    initial_threads = set(threading.enumerate())
    barrier = threading.Barrier(2)

    def run_until_cancelled(should_interrupt):
        barrier.wait()
        if should_interrupt:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        while True:
            thread_pool.raise_if_expired()

    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            thread_pool.map_tasks(run_until_cancelled, [False, True])
    finally:
        signal.signal(signal.SIGINT, previous_handler)
    for thread in set(threading.enumerate()) - initial_threads:
        thread.join(60)
        assert not thread.is_alive()


def test_dimod_model_in_memory_matches_its_file(tmp_path):
    dimod = pytest.importorskip("dimod")
    model = dimod.BQM({"b": 0.5, "a": -0.2}, {("a", "b"): 1}, 0, "BINARY")
    path = tmp_path / "model.json"
    path.write_text(json.dumps(model.to_serializable()))
    expected = ising_divergences(path, path, "kl", beta=1, nu_beta=2).divergences["kl"].value
    assert ising_divergences(model, path, "kl", beta=1, nu_beta=2).divergences["kl"].value == expected > 0


@pytest.mark.parametrize("edges", [[[1, 0], [1, 2]], [[0, 1], [0, 1]]])
def test_constructed_model_with_reversed_or_repeated_edges_has_the_same_divergence(edges):
    arguments = 3, np.array(edges), np.array([0.5, 0.2]), np.zeros(3)
    mu = IsingModel.of(3, [[0, 1], [1, 2]], [0.1, 0.2])
    actual, expected = (ising_divergences(create(*arguments), mu, "kl") for create in (IsingModel, IsingModel.of))
    assert actual.divergences == expected.divergences
