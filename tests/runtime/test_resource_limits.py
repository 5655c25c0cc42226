import os
import resource
import signal

import pytest

import samplercheck
from samplercheck.cli.failures import describe_failure
from samplercheck.runtime import resource_limits
from samplercheck.runtime.worker_process import WorkerExitError
from tests.conftest import FEATURES_CNF

V1_MEMBERSHIP = "4:memory:/docker/a\n2:cpu,cpuacct:/docker/a\n0::/\n"


@pytest.fixture
def mock_cgroup(tmp_path, monkeypatch):
    """A function that writes a cgroup file system for a process with 64 cores in its affinity mask."""
    monkeypatch.setattr(resource_limits, "_CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(resource_limits, "_MEMBERSHIP_PATH", tmp_path / "membership")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)

    def write_files(files, membership="0::/pod/job\n"):
        for name, text in (files | {"membership": membership}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)

    return write_files


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"pod/job/cpu.max": "max 100000\n", "pod/job/memory.max": "max\n"}, 64),
        ({"pod/job/cpu.max": "150000 100000\n"}, 2),
        ({"pod/job/cpu.max": "800000 100000\n", "pod/cpu.max": "10000 100000\n"}, 1),
        ({"cpu.max": "9900000 100000\n"}, 64),
        ({"pod/memory.max": "1300000000\n"}, 3),
        ({"pod/memory.max": "360000000\n"}, 1),
    ],
)
def test_worker_count_follows_cgroup_v2(files, expected, mock_cgroup):
    mock_cgroup(files)
    assert resource_limits.choose_worker_count() == expected


@pytest.mark.parametrize(("quota", "expected"), [("300000", 3), ("-1", 64)])
def test_worker_count_follows_cgroup_v1(quota, expected, mock_cgroup):
    files = {"cpu/cpu.cfs_quota_us": quota, "cpu/cpu.cfs_period_us": "100000"}
    mock_cgroup(files | {"memory/memory.limit_in_bytes": "9223372036854771712"}, V1_MEMBERSHIP)
    assert resource_limits.choose_worker_count() == expected
    assert resource_limits.find_container_memory_limit() is None


def test_system_without_proc_or_affinity_uses_all_cores(mock_cgroup, monkeypatch):
    monkeypatch.delattr(os, "sched_getaffinity")
    assert resource_limits.choose_worker_count() == os.cpu_count()


def test_small_container_is_refused(mock_cgroup):
    mock_cgroup({"memory/docker/a/memory.limit_in_bytes": "200000000\n"}, V1_MEMBERSHIP)
    with pytest.raises(
        samplercheck.InputError, match="container's memory is limited to 200 MB, and samplercheck needs"
    ):
        samplercheck.tv(FEATURES_CNF, "pysat", jobs=1)


def test_memory_failures_name_the_container_limit(mock_cgroup):
    mock_cgroup({"memory.max": "900000000\n"})
    for error in WorkerExitError(-signal.SIGKILL, None, ""), MemoryError():
        assert "container's memory is limited to 900 MB" in describe_failure(error).message


@pytest.mark.skipif(os.uname().sysname != "Linux", reason="only Linux enforces RLIMIT_AS")
@pytest.mark.parametrize("megabytes", [100, 700])
def test_small_address_space_is_named(megabytes, run_cli):
    def limit_address_space():
        resource.setrlimit(resource.RLIMIT_AS, (megabytes * 10**6,) * 2)

    result = run_cli("tv", FEATURES_CNF, "--test", "pysat", code=2, preexec_fn=limit_address_space)
    assert f"(ulimit -v) is limited to {megabytes} MB" in result.stderr
