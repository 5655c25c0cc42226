"""The worker process's entry point. It runs tasks, and records the active call for the parent to read after a crash."""

import contextlib
import gc
import importlib
import os
import pickle
import signal
import sys
import traceback
from collections.abc import Iterator
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from samplercheck.core.errors import SamplerCheckError
from samplercheck.runtime.exception_transport import PortableException
from samplercheck.runtime.process_cleanup import WORKER_ENVIRONMENT_VARIABLE
from samplercheck.runtime.subprocesses import read_log_tail

ACTIVE_CALL_FILE_NAME = "active-call"
LOG_FILE_NAME = "log"
MAX_CACHED_SHARED_VALUES = 4
_NO_ACTIVE_CALL = pickle.dumps(None)
_scratch_directory: Path | None = None
_active_call_descriptor: int | None = None
_log_descriptor = -1


@contextlib.contextmanager
def enforce_call_timeout(active_call: object, timeout: float) -> Iterator[None]:
    """Record `active_call` for the parent, and terminate this worker if the block exceeds `timeout` seconds.

    Native code cannot be interrupted in any other way. Outside a worker, this has no effect.
    """
    if _active_call_descriptor is None:
        yield
        return
    os.pwrite(_active_call_descriptor, pickle.dumps(active_call), 0)
    # Truncate, so that the log and its size limit cover only this call's output.
    if os.lseek(_log_descriptor, 0, os.SEEK_END):
        os.ftruncate(_log_descriptor, 0)
    signal.setitimer(signal.ITIMER_REAL, timeout)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        os.pwrite(_active_call_descriptor, _NO_ACTIVE_CALL, 0)


def read_call_log() -> str:
    """Return the tail of the latest call's output, or "" outside a worker."""
    return "" if _scratch_directory is None else read_log_tail(_scratch_directory / LOG_FILE_NAME)


def propagate_external_kill(exit_code: int) -> None:
    """In a worker whose child was killed by SIGKILL or SIGTERM, exit likewise, so that the pool retries the task."""
    if _scratch_directory is not None and -exit_code in (signal.SIGKILL, signal.SIGTERM):
        signal.raise_signal(-exit_code)


def main() -> None:
    global _active_call_descriptor, _log_descriptor, _scratch_directory
    connection = Connection(int(sys.argv[1]))
    _scratch_directory = Path(os.environ[WORKER_ENVIRONMENT_VARIABLE])
    os.set_inheritable(connection.fileno(), False)
    _active_call_descriptor = os.open(_scratch_directory / ACTIVE_CALL_FILE_NAME, os.O_WRONLY | os.O_CREAT)
    _log_descriptor = os.open(_scratch_directory / LOG_FILE_NAME, os.O_WRONLY)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    # Imports create many objects and little garbage, so the collector is kept from traversing them.
    gc.disable()
    for module in sys.argv[2:]:
        importlib.import_module(module)
    gc.freeze()
    gc.enable()
    with contextlib.suppress(EOFError, OSError):
        _serve_tasks(connection)


def _serve_tasks(connection: Connection) -> None:
    contexts: dict[str, Any] = {}
    while True:
        key, payload, retained_keys, task = connection.recv()
        try:
            contexts = {cached_key: context for cached_key, context in contexts.items() if cached_key in retained_keys}
            if payload is not None:
                contexts[key] = pickle.loads(payload)
            function, arguments = pickle.loads(task)
            reply = (True, function(contexts[key], *arguments))
        except Exception as error:
            if not isinstance(error, SamplerCheckError):
                error.add_note(traceback.format_exc())
            reply = (False, PortableException(error))
        connection.send(reply)
