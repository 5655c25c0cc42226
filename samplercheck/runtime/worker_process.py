"""The parent's side of a worker process: start, communication, restart and termination."""

import contextlib
import os
import pickle
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Sequence
from concurrent.futures import CancelledError
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from samplercheck.core.errors import SamplerError
from samplercheck.runtime import process_cleanup, worker_main
from samplercheck.runtime.resource_limits import describe_memory_limits
from samplercheck.runtime.subprocesses import describe_exit, kill_process_group, read_log_tail

# Parallelism comes from processes. One thread per worker also makes floating-point sums independent of --jobs.
_SINGLE_THREAD_ENVIRONMENT = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)

MAX_LOG_BYTES = 2**26
TIMEOUT_EXIT_CODE, OUTPUT_LIMIT_EXIT_CODE = -signal.SIGALRM, -signal.SIGXFSZ
"""The exit codes of a worker that exceeded the call timeout, and of one that exceeded `MAX_LOG_BYTES`."""


class WorkerExitError(SamplerError):
    """A worker process exited during a task. `active_call` is the value passed to `enforce_call_timeout`, or None."""

    def __init__(self, return_code: int, active_call: Any, log: str) -> None:
        super().__init__(return_code, active_call, log)
        self.return_code = return_code
        self.active_call = active_call
        self.log = log

    def __str__(self) -> str:
        parts = f"a worker process {describe_exit(self.return_code)}", self.log, describe_memory_limits()
        return "\n".join(filter(None, parts))


class WorkerProcess:
    """One worker process. It runs in a new session, so that it receives no terminal signals."""

    def __init__(self, preload: Sequence[str] = ()) -> None:
        self.scratch_directory = Path(tempfile.mkdtemp(prefix="samplercheck-"))
        self._cached_keys: list[str] = []
        parent_socket, child_socket = socket.socketpair()
        environment = {
            process_cleanup.WORKER_ENVIRONMENT_VARIABLE: str(self.scratch_directory),
            "TMPDIR": str(self.scratch_directory),
            **_SINGLE_THREAD_ENVIRONMENT,
        }
        bootstrap_code = (
            f"import sys; sys.path[:] = {sys.path!r}; from samplercheck.runtime.worker_main import main; main()"
        )
        with child_socket, (self.scratch_directory / worker_main.LOG_FILE_NAME).open("ab") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-u", "-c", bootstrap_code, str(child_socket.fileno()), *preload],
                env=os.environ | environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=(child_socket.fileno(),),
                start_new_session=True,
            )
        self._connection = Connection(parent_socket.detach())
        # The watchdog's `read` returns when this process exits, even by SIGKILL. A thread in the worker cannot do this,
        # because a sampler's native code can hold the GIL.
        cleanup_command = [
            sys.executable,
            "-P",
            process_cleanup.__file__,
            str(self.process.pid),
            str(self.scratch_directory),
        ]
        self._watchdog = subprocess.Popen(
            ["/bin/sh", "-c", 'read -r _; exec "$@"', "watchdog", *cleanup_command],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def run_task(self, key: str, payload: bytes, task: bytes) -> Any:
        """Run the pickled `task` with the pickled context `payload`, which the worker caches under `key`.

        Raises:
            WorkerExitError: The worker exited. An exception of the task itself is re-raised.
        """
        is_cached = key in self._cached_keys
        other_keys = [cached_key for cached_key in self._cached_keys if cached_key != key][
            1 - worker_main.MAX_CACHED_SHARED_VALUES :
        ]
        try:
            self._connection.send((key, None if is_cached else payload, [*other_keys, key], task))
            # A descendant can hold the connection open after the worker has exited.
            while not self._connection.poll(0.2):
                if self.process.poll() is not None:
                    raise EOFError
                if (self.scratch_directory / worker_main.LOG_FILE_NAME).stat().st_size > MAX_LOG_BYTES:
                    kill_process_group(self.process.pid)
                    raise self._build_exit_error(OUTPUT_LIMIT_EXIT_CODE)
            is_success, result = self._connection.recv()
        except (EOFError, OSError):
            raise self._build_exit_error() from None
        self._cached_keys = [*other_keys, key] if is_success else other_keys
        if not is_success:
            raise result
        return result

    def close(self) -> None:
        kill_process_group(self.process.pid)
        self.process.wait()
        process_cleanup.clean_up_worker(self.process.pid, self.scratch_directory)
        self._connection.close()
        self._watchdog.kill()
        self._watchdog.communicate()

    def _build_exit_error(self, return_code: int | None = None) -> WorkerExitError:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(2)
        kill_process_group(self.process.pid)
        active_call = None
        with contextlib.suppress(OSError, EOFError, pickle.UnpicklingError):
            active_call = pickle.loads((self.scratch_directory / worker_main.ACTIVE_CALL_FILE_NAME).read_bytes())
        return WorkerExitError(
            return_code or self.process.wait(),
            active_call,
            read_log_tail(self.scratch_directory / worker_main.LOG_FILE_NAME),
        )


class WorkerSupervisor:
    """Owns one worker process, and replaces it after it exits."""

    def __init__(self, preload: Sequence[str] = ()) -> None:
        self._preload = preload
        self._worker: WorkerProcess | None = None
        self._lock = threading.Lock()
        self.is_cancelled = False

    def start_worker(self) -> WorkerProcess:
        with self._lock:
            if self.is_cancelled:
                raise CancelledError
            self._worker = self._worker or WorkerProcess(self._preload)
            return self._worker

    def run_task(self, key: str, payload: bytes, task: bytes) -> Any:
        """Run a pickled `(function, arguments)`. Retry twice after SIGKILL or SIGTERM, which have external causes."""
        exit_count = 0
        while True:
            try:
                return self.start_worker().run_task(key, payload, task)
            except WorkerExitError as error:
                self.close()
                exit_count += 1
                if error.return_code not in (-signal.SIGKILL, -signal.SIGTERM) or exit_count > 2:
                    raise

    def cancel_task(self) -> None:
        with self._lock:
            self.is_cancelled = True
            if self._worker:
                kill_process_group(self._worker.process.pid)

    def close(self) -> None:
        with self._lock:
            if self._worker:
                self._worker.close()
            self._worker = None
