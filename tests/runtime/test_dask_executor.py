"""A real Dask cluster on 127.0.0.1. Its workers are processes that run in another working directory."""

import json
import operator
import os
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from samplercheck import InputError, SamplerError, tv, workers
from samplercheck.audit.batch import batch
from samplercheck.audit.gate import gate
from samplercheck.runtime.executor import SharedValue
from samplercheck.runtime.worker_process import WorkerExitError
from tests.conftest import REPOSITORY_ROOT
from tests.support.batch_fixtures import get_seeded_fields, wait_until

distributed = pytest.importorskip("distributed")


def start_scheduler():
    """Dask always serves a few HTTP routes, so they too are bound to the loopback address."""
    no_dashboard = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    return distributed.LocalCluster(n_workers=0, host="127.0.0.1", scheduler_kwargs=no_dashboard)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    processes = []
    with start_scheduler() as local_cluster:

        def add_worker():
            options = ["--nthreads=1", "--no-nanny", "--no-dashboard", "--host=127.0.0.1"]
            command = [sys.executable, "-m", "dask", "worker", local_cluster.scheduler_address, *options]
            command.append("--dashboard-address=127.0.0.1:0")
            environment = os.environ | {"PYTHONPATH": str(REPOSITORY_ROOT)}
            working_directory = tmp_path_factory.mktemp("worker")
            processes.append(
                subprocess.Popen(command, cwd=working_directory, env=environment, stderr=subprocess.DEVNULL)
            )

        local_cluster.add_worker, local_cluster.worker_processes = add_worker, processes
        try:
            add_worker()
            add_worker()
            wait_until(lambda: len(local_cluster.scheduler.workers) == 2)
            yield local_cluster
        finally:
            for process in processes:
                process.kill()
                process.wait()


@pytest.fixture(scope="module")
def dask_executor(cluster):
    with workers(scheduler=cluster.scheduler_address) as executor:
        yield executor


def get_parent_pid(_):
    return os.getppid()


def write_pid_and_sleep(_, pid_path):
    Path(pid_path + "~").write_text(str(os.getpid()))
    Path(pid_path + "~").rename(pid_path)
    time.sleep(600)


@pytest.mark.slow
def test_tasks_spread_over_the_workers_and_the_context_is_sent_once(cluster, dask_executor):
    wait_until(lambda: dask_executor.count_threads() == 2)
    context = SharedValue(None)
    initial_keys = set(cluster.scheduler.tasks)
    assert (
        len({future.result(120) for future in [dask_executor.submit(get_parent_pid, context) for _ in range(8)]}) == 2
    )
    assert sum(key.startswith("bytes") for key in set(cluster.scheduler.tasks) - initial_keys) == 1


def test_exceptions_crashes_and_cancellation_match_local_pool(dask_executor, tmp_path):
    with pytest.raises(ZeroDivisionError):
        dask_executor.submit(operator.truediv, SharedValue(1), 0).result(120)
    with pytest.raises(WorkerExitError, match="code 7"):
        dask_executor.submit(os._exit, SharedValue(7)).result(120)
    future = dask_executor.submit(write_pid_and_sleep, SharedValue(None), str(tmp_path / "pid"))
    wait_until((tmp_path / "pid").exists)
    dask_executor.cancel_tasks([future])
    wait_until(lambda: not psutil.pid_exists(int((tmp_path / "pid").read_text())))
    assert dask_executor.submit(operator.add, SharedValue(1), 2).result(120) == 3


@pytest.mark.slow
def test_mcmc_reference_matches_local_pool(dask_executor, executor):
    formula = REPOSITORY_ROOT / "examples" / "features.cnf"
    remote, local = (tv(formula, "cmsgen", ref="mcmc", seed=3, executor=pool) for pool in (dask_executor, executor))
    assert remote.output.lower > 0.1 and get_seeded_fields(remote) == get_seeded_fields(local)


def test_results_match_local_pool_after_worker_is_killed(cluster, dask_executor, executor):
    formula, options, killed_processes = REPOSITORY_ROOT / "examples" / "features.cnf", {"seed": 3, "epsilon": 0.2}, []

    def kill_one_worker(tracks):
        if (
            not killed_processes
            and any(track.samples for track in tracks)
            and not all(track.stopped for track in tracks)
        ):
            killed_processes.append(next(process for process in cluster.worker_processes if process.poll() is None))
            killed_processes[0].kill()

    record = tv(formula, "cmsgen", executor=dask_executor, progress=kill_one_worker, **options)
    assert killed_processes and get_seeded_fields(record) == get_seeded_fields(
        tv(formula, "cmsgen", executor=executor, **options)
    )

    # Kill the only worker that holds this context, so that a new worker must get it from the scheduler.
    context = SharedValue(40)
    assert dask_executor.submit(operator.add, context, 1).result(120) == 41
    for process in cluster.worker_processes:
        process.kill()
    future = dask_executor.submit(operator.add, context, 2)
    cluster.add_worker()
    cluster.add_worker()
    assert future.result(120) == 42


@pytest.mark.slow
def test_batch_and_gate_from_the_command_line(cluster, write_config, run_cli, executor, tmp_path):
    path = write_config("formulas: ['*.cnf']\nsamplers: cmsgen\nmethod: output\nepsilon: 0.3\nseed: 1\n")
    run_cli("batch", path, "--out", "remote", "--scheduler", cluster.scheduler_address, "--parallel", 2)
    local_batch = batch(path, tmp_path / "local", executor=executor)
    assert list(map(get_seeded_fields, batch(path, tmp_path / "remote").results)) == list(
        map(get_seeded_fields, local_batch.results)
    )
    options = "--test", "waps", "--max-tv", 0.3, "--seed", 1, "--json", "-"
    result = run_cli("gate", write_config.directory / "a.cnf", *options, "--scheduler", cluster.scheduler_address)
    local_gate = gate([write_config.directory / "a.cnf"], "waps", max_tv=0.3, seed=1, executor=executor)
    assert json.loads(result.stdout)["results"][0]["output"]["upper"] == local_gate.results[0].output.upper


def test_scheduler_disconnect_stops_batch_without_job_failures(write_config, tmp_path, monkeypatch):
    monkeypatch.setattr("samplercheck.runtime.dask_executor._CONNECT_TIMEOUT_SECONDS", 2)
    path = write_config("formulas: ['*.cnf']\nsamplers: pysat\n")
    with ThreadPoolExecutor(1) as thread_pool:
        with start_scheduler() as empty_cluster:
            batch_future = thread_pool.submit(batch, path, tmp_path / "out", scheduler=empty_cluster.scheduler_address)
            wait_until(lambda: empty_cluster.scheduler.tasks)
        with pytest.raises(SamplerError, match="was lost"):
            batch_future.result(120)
    saved_record = json.loads((tmp_path / "out" / "results.json").read_text())
    assert (saved_record["failures"], saved_record["unfinished"]) == ([], 2)


def test_job_timeout_without_workers_is_a_failure(write_config, tmp_path):
    with start_scheduler() as empty_cluster:
        path = write_config(
            f"formulas: a.cnf\nsamplers: cmsgen\ntimeout: 0.3\nscheduler: {empty_cluster.scheduler_address}\n"
        )
        record = batch(path, tmp_path / "out")
    assert not record.results and len(record.failures) == 1


def test_unreachable_scheduler_raises_input_error(monkeypatch):
    monkeypatch.setattr("samplercheck.runtime.dask_executor._CONNECT_TIMEOUT_SECONDS", 0.3)
    with socket.socket() as bound_socket:
        bound_socket.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{bound_socket.getsockname()[1]}"
        with pytest.raises(InputError, match="cannot reach"), workers(scheduler=address):
            pass
