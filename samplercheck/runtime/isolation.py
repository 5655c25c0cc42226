"""Runs user code in a dedicated child process, so that it shares no module or global state with other user code."""

import contextlib
import gc
import itertools
import os
import secrets
import select
import signal
import sys
import threading
import weakref
from collections.abc import Callable
from multiprocessing.connection import Connection, Pipe
from typing import Any, NamedTuple, NoReturn

import numpy as np
import psutil

from samplercheck.core.errors import SamplerError
from samplercheck.runtime.exception_transport import PortableException
from samplercheck.runtime.subprocesses import add_unreaped_seconds, describe_exit, get_cpu_seconds

MAX_CHILD_COUNT = 32
"""Per worker. Beyond it, the least recently used child is terminated."""
_POLL_MILLISECONDS = 200

_Key = tuple[str, int]
"""The ID of the process that created an `IsolatedFunction`, and a serial number."""

_CLIENT_ID = secrets.token_hex(8)
_serial_numbers = itertools.count()
_live_keys: set[_Key] = set()
_children: dict[_Key, "_ChildProcess"] = {}
_key_lock = threading.Lock()
_call_lock = threading.RLock()


class ChildExitError(SamplerError):
    """The child process exited during a call. A negative `exit_code` is a signal number."""

    def __init__(self, exit_code: int) -> None:
        super().__init__(exit_code)
        self.exit_code = exit_code

    def __str__(self) -> str:
        return describe_exit(self.exit_code)


class IsolatedFunction:
    """Calls `function` in a child of the calling process, which is forked at the first call.

    Pickled copies of one instance use the same child within a worker, so the state of `function` persists between
    calls and tasks. The child is terminated after the original instance has been garbage-collected.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        with _key_lock:
            self._key = _CLIENT_ID, next(_serial_numbers)
            _live_keys.add(self._key)
        weakref.finalize(self, _release_key, self._key)

    def __call__(self, *arguments: Any) -> Any:
        """Return the result of `function` or raise its exception. Raises ChildExitError if the child exits."""
        with _call_lock:
            child = _children.pop(self._key) if self._key in _children else _ChildProcess(self._function)
            _children[self._key] = child
            if len(_children) > MAX_CHILD_COUNT:
                _terminate_child(next(iter(_children)))
            try:
                is_success, result = child.call_function(arguments)
            except BaseException:
                _terminate_child(self._key)
                raise
        if not is_success:
            raise result
        return result


class Liveness(NamedTuple):
    """A snapshot of the `IsolatedFunction` instances that the client references. Each task carries one."""

    live_keys: frozenset[_Key]
    next_key: _Key


def get_liveness() -> Liveness:
    with _key_lock:
        return Liveness(frozenset(_live_keys), (_CLIENT_ID, next(_serial_numbers)))


def terminate_unused_children(liveness: Liveness) -> None:
    """Terminate the children whose instance was released. One created after the snapshot is retained."""
    client_id, next_serial_number = liveness.next_key
    for key in set(_children) - liveness.live_keys:
        if key[0] == client_id and key[1] < next_serial_number:
            _terminate_child(key)


def _release_key(key: _Key) -> None:
    _live_keys.discard(key)
    _terminate_child(key)


def _terminate_child(key: _Key) -> None:
    if child := _children.pop(key, None):
        child.terminate()


class _ChildProcess:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.connection, child_connection = Pipe()
        self._exit_code: int | None = None
        self._cpu_seconds = 0.0
        # Fork, because a new interpreter would import numpy and numba again for every audit.
        self._pid = os.fork()
        if self._pid == 0:
            self.connection.close()
            _serve_calls(function, child_connection)
        child_connection.close()
        # `Connection.poll` builds a selector each time, which costs as much as a small call.
        self._poller = select.poll()
        self._poller.register(self.connection, select.POLLIN)

    def call_function(self, arguments: tuple[Any, ...]) -> tuple[bool, Any]:
        try:
            self.connection.send(arguments)
            # A descendant can hold the connection open after the child has exited.
            while not self._poller.poll(_POLL_MILLISECONDS):
                if psutil.Process(self._pid).status() == psutil.STATUS_ZOMBIE:
                    raise EOFError
            is_success, result, total_seconds = self.connection.recv()
        except (EOFError, OSError):
            raise ChildExitError(self.terminate()) from None
        add_unreaped_seconds(total_seconds - self._cpu_seconds)
        self._cpu_seconds = total_seconds
        return is_success, result

    def terminate(self) -> int:
        """Kill the child and its descendants, and return its exit code."""
        if self._exit_code is None:
            with contextlib.suppress(psutil.Error):
                for descendant in psutil.Process(self._pid).children(recursive=True):
                    with contextlib.suppress(psutil.Error):
                        descendant.kill()
            os.kill(self._pid, signal.SIGKILL)
            self._exit_code = os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])
            add_unreaped_seconds(-self._cpu_seconds)
            self.connection.close()
        return self._exit_code


def _serve_calls(function: Callable[..., Any], connection: Connection) -> NoReturn:
    try:
        # Finalizers of inherited objects must run in the parent only.
        gc.freeze()
        while _children:
            _children.popitem()[1].connection.close()
        # Unlike `random`, numpy does not reseed its global generator after a fork.
        np.random.seed()
        start_seconds = get_cpu_seconds()
        while True:
            arguments = connection.recv()
            try:
                reply = True, function(*arguments)
            except Exception as error:
                reply = False, PortableException(error)
            with contextlib.suppress(OSError, ValueError):
                sys.stdout.flush()
            connection.send((*reply, get_cpu_seconds() - start_seconds))
    finally:
        os._exit(1)
