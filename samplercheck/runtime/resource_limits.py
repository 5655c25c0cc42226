"""The cores and the memory that this process may use, under CPU affinity, cgroups and `ulimit -v`."""

import contextlib
import math
import os
import resource
from collections.abc import Iterator
from pathlib import Path

from samplercheck.core.errors import InputError

_MEMBERSHIP_PATH = Path("/proc/self/cgroup")
_CGROUP_ROOT = Path("/sys/fs/cgroup")
_UNLIMITED_BYTES = 2**62
"""cgroup v1 reports no limit as a number above this."""
_MIN_CONTAINER_BYTES = 350_000_000
_MIN_ADDRESS_SPACE_BYTES = 1_000_000_000
"""Below these, the main process and one worker cannot be relied on to load their libraries and compile kernels."""
_MIN_IMPORT_BYTES = 500_000_000
_BYTES_PER_WORKER = 400_000_000
"""A worker on a medium formula, and its share of the main process."""


def count_usable_cores() -> int:
    """Return the number of cores in the affinity mask, or the CPU quota rounded up if that is less."""
    core_counts = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    for directory in _list_cgroup_directories("cpu"):
        values = _read_integers(directory, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
        if len(values) == 2:
            quota, period = values
            core_counts.append(math.ceil(quota / period))
    return min(core_counts)


def choose_worker_count() -> int:
    """Return the default number of workers: one for each usable core, as far as the container's memory allows."""
    memory_limit = find_container_memory_limit()
    if memory_limit is None:
        return count_usable_cores()
    return max(1, min(count_usable_cores(), memory_limit // _BYTES_PER_WORKER))


def check_memory_limits() -> None:
    """Raise InputError if a memory limit is too low for any audit. The kernel would end the run without a message."""
    for limit, minimum, name in (
        (find_container_memory_limit(), _MIN_CONTAINER_BYTES, "the container's memory"),
        (find_address_space_limit(), _MIN_ADDRESS_SPACE_BYTES, "the address space (ulimit -v)"),
    ):
        if limit is not None and limit < minimum:
            raise InputError(
                f"{name} is limited to {limit / 1e6:,.0f} MB, and samplercheck needs {minimum / 1e6:,.0f} MB"
            )


def check_address_space_for_imports() -> None:
    """Raise InputError if importing numpy and scipy may fail. OpenBLAS would then exit with code 1, or hang."""
    limit = find_address_space_limit()
    if limit is not None and limit < _MIN_IMPORT_BYTES:
        check_memory_limits()


def describe_memory_limits() -> str:
    """Return one sentence for each memory limit that is set, or "" if none is."""
    sentences = []
    if container_limit := find_container_memory_limit():
        sentences.append(f"The container's memory is limited to {container_limit / 1e6:,.0f} MB, for all --jobs.")
    if address_space_limit := find_address_space_limit():
        sentences.append(f"The address space is limited to {address_space_limit / 1e6:,.0f} MB (ulimit -v).")
    return " ".join(sentences)


def find_container_memory_limit() -> int | None:
    """Return the bytes that all processes of this cgroup may use together, or None if there is no limit."""
    limits = [
        limit
        for directory in _list_cgroup_directories("memory")
        for limit in _read_integers(directory, "memory.max", "memory.limit_in_bytes")
    ]
    return min((limit for limit in limits if limit < _UNLIMITED_BYTES), default=None)


def find_address_space_limit() -> int | None:
    """Return the bytes of address space that each process may use, or None if there is no limit."""
    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    return None if limit == resource.RLIM_INFINITY else limit


def _list_cgroup_directories(controller: str) -> Iterator[Path]:
    """Yield the v1 and v2 directories of this process's cgroup and of its ancestors, whose limits all apply."""
    try:
        memberships = os.fsdecode(_MEMBERSHIP_PATH.read_bytes()).splitlines()
    except OSError:
        return
    for membership in memberships:
        controllers, _, path = membership.partition(":")[2].partition(":")
        if not controllers or controller in controllers.split(","):
            mount_point = _CGROUP_ROOT / controller if controllers else _CGROUP_ROOT
            relative_path = Path(path.lstrip("/"))
            yield from (mount_point / ancestor for ancestor in (relative_path, *relative_path.parents))


def _read_integers(directory: Path, *file_names: str) -> list[int]:
    """Return the non-negative integers in those files that exist. This omits "max" and -1, which mean no limit."""
    words = []
    for file_name in file_names:
        with contextlib.suppress(OSError):
            words += (directory / file_name).read_text().split()
    return [int(word) for word in words if word.isdigit()]
