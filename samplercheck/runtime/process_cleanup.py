"""Removes a worker's orphaned processes and scratch files.

As a script, `process_cleanup.py WORKER_PID SCRATCH_DIRECTORY`, it cleans up a worker whose parent has exited.
"""

import contextlib
import os
import shutil
import sys
import time
from pathlib import Path

import psutil

WORKER_ENVIRONMENT_VARIABLE = "SAMPLERCHECK_WORKER"
"""Holds the worker's scratch directory. Descendants inherit it, which identifies orphaned processes."""

_MAX_SCAN_COUNT = 100


def get_scratch_prefix() -> str:
    """Return the file name prefix by which `remove_temporary_files` finds this process's scratch files."""
    if WORKER_ENVIRONMENT_VARIABLE in os.environ:
        return Path(os.environ[WORKER_ENVIRONMENT_VARIABLE]).name + "."
    return "samplercheck-"


def remove_temporary_files(prefix: str) -> None:
    """Remove `/tmp/<prefix>.*`: waps.py ignores TMPDIR, and names its files there after its input file."""
    for path in Path("/tmp").glob(f"{prefix}.*"):
        with contextlib.suppress(OSError):
            path.unlink()


def clean_up_worker(worker_pid: int, scratch_directory: Path) -> None:
    """Kill a worker and all its descendants, including those outside its process group, and remove its files."""
    # A process can fork during a scan, so repeat until a scan kills no process.
    for _ in range(_MAX_SCAN_COUNT):
        killed_count = sum(
            _kill_if_descendant(process, worker_pid, scratch_directory) for process in psutil.process_iter()
        )
        if killed_count == 0:
            break
        time.sleep(0.005)
    shutil.rmtree(scratch_directory, ignore_errors=True)
    remove_temporary_files(scratch_directory.name)


def _kill_if_descendant(process: psutil.Process, worker_pid: int, scratch_directory: Path) -> bool:
    with contextlib.suppress(psutil.Error, OSError):
        is_descendant = os.getsid(process.pid) == worker_pid or process.environ().get(
            WORKER_ENVIRONMENT_VARIABLE
        ) == str(scratch_directory)
        if is_descendant and process.status() != psutil.STATUS_ZOMBIE:
            process.kill()
            return True
    return False


if __name__ == "__main__":
    clean_up_worker(int(sys.argv[1]), Path(sys.argv[2]))
