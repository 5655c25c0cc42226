"""Runs external programs with time and output limits, and kills their process groups afterwards."""

import contextlib
import os
import re
import resource
import signal
import subprocess
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from samplercheck.runtime.resource_limits import find_container_memory_limit

MAX_OUTPUT_BYTES = 2**29
STREAM_FILE_NAMES = ("stdout", "stderr")
_POLL_SECONDS = 0.05
_TAIL_BYTES = 2000
_TAIL_LINES = 20
_unreaped_seconds = 0.0
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


@dataclass(frozen=True)
class ProgramResult:
    """A program's exit status and output files. If `exceeded_limit` is set, the output must not be used."""

    return_code: int
    exceeded_limit: str | None
    stdout: Path
    stderr: Path

    def describe_termination(self) -> str:
        return self.exceeded_limit or describe_exit(self.return_code)


def run_program(
    argv: Sequence[str],
    scratch_directory: Path,
    *,
    timeout: float,
    max_output_bytes: int = MAX_OUTPUT_BYTES,
    cwd: Path | None = None,
) -> ProgramResult:
    """Run `argv` without a shell, in a new process group.

    The streams are redirected to files, not pipes, so a descendant that outlives the program cannot block the
    caller.

    Args:
        argv: The program and its arguments.
        scratch_directory: Receives the stdout and stderr files, and is the program's TMPDIR.
        timeout: The wall-clock limit in seconds.
        max_output_bytes: The limit on the growth of `scratch_directory`.
        cwd: The working directory; `scratch_directory` by default.

    Raises:
        OSError: The program cannot be started.
    """
    stdout, stderr = (scratch_directory / name for name in STREAM_FILE_NAMES)
    allowed_bytes = _measure_directory_bytes(scratch_directory) + max_output_bytes
    deadline = time.monotonic() + timeout
    exit_event = threading.Event()
    exceeded_limit: str | None = None

    def find_exceeded_limit() -> str | None:
        if _measure_directory_bytes(scratch_directory) > allowed_bytes:
            return f"wrote more than {max_output_bytes / 2**20:.0f} MiB"
        if time.monotonic() > deadline:
            return f"ran past the {timeout:g} s limit"
        return None

    def enforce_limits() -> None:
        nonlocal exceeded_limit
        while not exit_event.wait(_POLL_SECONDS):
            exceeded_limit = find_exceeded_limit()
            if exceeded_limit:
                kill_process_group(process.pid)
                return

    environment = os.environb | {b"TMPDIR": os.fsencode(scratch_directory)}
    with stdout.open("wb") as stdout_file, stderr.open("wb") as stderr_file:
        process = subprocess.Popen(
            argv,
            cwd=cwd or scratch_directory,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=stdout_file,
            stderr=stderr_file,
            process_group=0,
        )
    try:
        threading.Thread(target=enforce_limits, daemon=True).start()
        process.wait()
    finally:
        exit_event.set()
        kill_process_group(process.pid)
        process.wait()
    return ProgramResult(process.returncode, exceeded_limit or find_exceeded_limit(), stdout, stderr)


def get_child_cpu_seconds() -> float:
    """Return the CPU time of the reaped children of this process."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def add_unreaped_seconds(seconds: float) -> None:
    """Add a running child's CPU time to `get_cpu_seconds`; `getrusage` omits it until the child is reaped."""
    global _unreaped_seconds
    _unreaped_seconds += seconds


def get_cpu_seconds() -> float:
    return time.process_time() + get_child_cpu_seconds() + _unreaped_seconds


def kill_process_group(leader_pid: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(leader_pid, signal.SIGKILL)


def describe_exit(exit_code: int) -> str:
    # The kernel enforces a cgroup's memory limit by SIGKILL.
    if exit_code == -signal.SIGKILL and (memory_limit := find_container_memory_limit()):
        return f"was ended by signal 9 (Killed), possibly at the container's {memory_limit / 1e6:,.0f} MB memory limit"
    return (
        f"exited with code {exit_code}"
        if exit_code >= 0
        else f"was ended by signal {-exit_code} ({signal.strsignal(-exit_code)})"
    )


def read_log_tail(log_path: Path) -> str:
    """Return the last lines of `log_path` with control characters replaced, or "" if it is unreadable."""
    with contextlib.suppress(OSError), log_path.open("rb") as file:
        file.seek(max(0, log_path.stat().st_size - _TAIL_BYTES))
        lines = file.read(_TAIL_BYTES).decode(errors="replace").strip().splitlines()
        return _CONTROL_CHARACTER.sub("?", "\n".join(lines[-_TAIL_LINES:]))
    return ""


def _measure_directory_bytes(directory: Path) -> int:
    total_bytes = 0
    for parent, _, names in os.walk(directory):
        for name in names:
            with contextlib.suppress(OSError):
                total_bytes += Path(parent, name).lstat().st_size
    return total_bytes
