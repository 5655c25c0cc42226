"""Runs the tasks of compiler_main.py concurrently, under one deadline and a memory limit for each process."""

import contextlib
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, Self

import psutil

from samplercheck.cnf.ddnnf import compiler_main
from samplercheck.core.errors import InputError, SamplerError
from samplercheck.runtime.resource_limits import find_address_space_limit, find_container_memory_limit
from samplercheck.runtime.subprocesses import describe_exit, read_log_tail

MEMORY_VARIABLE = "SAMPLERCHECK_COMPILE_MEMORY_GB"

_DEFAULT_MEMORY_GB = 2
_MIN_POLL_SECONDS, _MAX_POLL_SECONDS = 0.005, 0.05
_OXIDD_STACK_BYTES = 2**26
_CONTAINER_MEMORY_FRACTION = 0.25
"""Of a container's memory, for each of two compiler processes. The workers and the main process need the rest."""
_OUT_OF_MEMORY_MESSAGES = (
    "bad_alloc",
    "outofmemory",
    "out of memory",
    "cannot allocate memory",
    "failed to map",
    "memory allocation of",
)


class CompilationError(SamplerError):
    """Compilation or verification failed, or exceeded a limit."""


class CompilerLimits:
    """A deadline `timeout` seconds from now, and the memory limits of each process.

    `memory_bytes` limits the address space, beyond what d4 reserves, and `resident_bytes` the resident memory.
    """

    def __init__(self, timeout: float) -> None:
        self.timeout = timeout
        self._deadline = time.monotonic() + timeout
        self.memory_bytes = _read_memory_limit()
        self._memory_source = MEMORY_VARIABLE
        if (process_limit := find_address_space_limit()) and process_limit < self.memory_bytes:
            self.memory_bytes, self._memory_source = process_limit, "ulimit -v"
        self.resident_bytes = self.memory_bytes
        container_limit = None if os.environ.get(MEMORY_VARIABLE) else find_container_memory_limit()
        if container_limit and _CONTAINER_MEMORY_FRACTION * container_limit < self.memory_bytes:
            self.resident_bytes = int(_CONTAINER_MEMORY_FRACTION * container_limit)
            self._memory_source = f"{_CONTAINER_MEMORY_FRACTION:.0%} of the container's; {MEMORY_VARIABLE} sets it"

    def check_deadline(self, step: str) -> None:
        if time.monotonic() > self._deadline:
            raise CompilationError(f"{step} ran past the {self.timeout:g} s limit")

    @contextlib.contextmanager
    def suspend_deadline(self) -> Iterator[None]:
        """Postpone the deadline by the duration of the block, whose first run after an install compiles kernels."""
        start_time = time.monotonic()
        try:
            yield
        finally:
            self._deadline += time.monotonic() - start_time

    def describe_memory_limit(self) -> str:
        return f"the {self.resident_bytes / 1e9:.3g} GB memory limit ({self._memory_source})"


class CompilerTask(NamedTuple):
    program_name: str
    process: subprocess.Popen[bytes]
    result_path: Path
    log_path: Path


class CompilerProcesses:
    """A context manager that owns a scratch directory and child processes. On exit it kills and removes them."""

    def __init__(self, limits: CompilerLimits) -> None:
        self._limits = limits
        self._tasks: list[CompilerTask] = []
        self._temporary_directory = tempfile.TemporaryDirectory()
        self.scratch_directory = Path(self._temporary_directory.name)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for task in self._tasks:
            task.process.kill()
            task.process.wait()
        self._temporary_directory.cleanup()

    def start_task(self, name: str, program_name: str, *arguments: object) -> CompilerTask:
        """Start the task `name` of compiler_main.py. Error messages call it `program_name`."""
        result_path = self.scratch_directory / f"{name}{len(self._tasks)}"
        log_path = result_path.with_suffix(".log")
        argv = [sys.executable, "-P", compiler_main.__file__, self._limits.memory_bytes, name, result_path, *arguments]
        environment = os.environ | {
            "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
            "TMPDIR": str(self.scratch_directory),
            # Each BLAS thread reserves address space, which counts towards the memory limit.
            "OPENBLAS_NUM_THREADS": "1",
            # So does OxiDD's thread, by default 1 GiB.
            "OXIDD_STACK_SIZE": str(_OXIDD_STACK_BYTES),
        }
        with log_path.open("wb") as log_file:
            process = subprocess.Popen(
                list(map(str, argv)),
                cwd=self.scratch_directory,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=log_file,
            )
        self._tasks.append(CompilerTask(program_name, process, result_path, log_path))
        return self._tasks[-1]

    def wait_for_result(self, task: CompilerTask) -> Path:
        """Return the result file of `task`.

        Raises:
            CompilationError: The deadline passed, or any task failed.
        """
        poll_seconds = _MIN_POLL_SECONDS
        while True:
            for started_task in self._tasks:
                if started_task.process.poll():
                    raise CompilationError(self._describe_failure(started_task))
                if _measure_resident_bytes(started_task.process) > self._limits.resident_bytes:
                    raise CompilationError(
                        f"{started_task.program_name} exceeded {self._limits.describe_memory_limit()}"
                    )
            if task.process.returncode == 0:
                return task.result_path
            self._limits.check_deadline(task.program_name)
            time.sleep(poll_seconds)
            poll_seconds = min(_MAX_POLL_SECONDS, 1.05 * poll_seconds)

    def _describe_failure(self, task: CompilerTask) -> str:
        log = read_log_tail(task.log_path)
        if task.process.returncode == compiler_main.OUT_OF_MEMORY_EXIT_CODE or any(
            message in log.lower() for message in _OUT_OF_MEMORY_MESSAGES
        ):
            return f"{task.program_name} exceeded {self._limits.describe_memory_limit()}"
        log_suffix = f" ({log.splitlines()[-1]})" if log else ""
        return f"{task.program_name} {describe_exit(task.process.returncode)}{log_suffix}"


def _measure_resident_bytes(process: subprocess.Popen[bytes]) -> int:
    if process.returncode is None:
        with contextlib.suppress(psutil.Error):
            return psutil.Process(process.pid).memory_info().rss
    return 0


def _read_memory_limit() -> int:
    text = os.environ.get(MEMORY_VARIABLE) or str(_DEFAULT_MEMORY_GB)
    try:
        memory_bytes = float(text) * 1e9
    except ValueError:
        memory_bytes = math.nan
    if not 0 < memory_bytes < math.inf:
        raise InputError(f"{MEMORY_VARIABLE} must be a positive number of gigabytes, not {text!r}")
    return int(memory_bytes)
