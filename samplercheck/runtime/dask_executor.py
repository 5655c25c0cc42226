"""The executor for a Dask cluster. Dask transfers pickled bytes; each task runs in a `WorkerSupervisor`."""

import contextlib
import itertools
import logging
import pickle
import secrets
import threading
import time
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import distributed

from samplercheck.core.errors import InputError, SamplerError
from samplercheck.runtime.executor import SharedValue
from samplercheck.runtime.worker_process import WorkerSupervisor
from samplercheck.version import __version__

_CONNECT_TIMEOUT_SECONDS = 10
_WORKER_REFRESH_SECONDS = 2
_IDLE_TIMEOUT_SECONDS = 120
_FETCH_THREAD_COUNT = 8


class DaskExecutor:
    """Runs tasks on the cluster at `address`, without a shared file system.

    It tolerates worker failures, because the scheduler can recompute all data that a worker held.

    Raises:
        InputError: The scheduler is unreachable, or the cluster cannot import samplercheck.
    """

    def __init__(self, address: str, preload: Sequence[str] = ()) -> None:
        self._address = address
        self._plugin_name = f"samplercheck-{secrets.token_hex(8)}"
        self._client = _connect_client(address)
        self._contexts: WeakKeyDictionary[SharedValue, distributed.Future] = WeakKeyDictionary()
        self._remote_futures: dict[Future[Any], distributed.Future] = {}
        self._fetch_pool = ThreadPoolExecutor(_FETCH_THREAD_COUNT)
        self._lock = threading.RLock()
        self._thread_addresses: list[str] = []
        self._next_refresh_time = 0.0
        self._submission_counter = itertools.count()
        try:
            self._client.register_plugin(_SupervisorPlugin(preload), name=self._plugin_name)
        except Exception as error:
            self._client.close()
            raise InputError(
                f"the cluster at {address} cannot load samplercheck ({error}).\n"
                f"Install samplercheck {__version__} for its scheduler and its workers."
            ) from None
        if not self.count_threads():
            logging.getLogger(__name__).warning("The cluster has no workers yet. The work starts when one joins.")

    def count_threads(self) -> int:
        """Return the cluster's current thread count. Raises SamplerError if the connection is lost."""
        with self._lock:
            if self._client.status != "running":
                raise self._build_connection_error()
            if time.monotonic() > self._next_refresh_time:
                try:
                    thread_counts = self._client.nthreads()
                except OSError:
                    raise self._build_connection_error() from None
                self._thread_addresses = [
                    worker
                    for thread_index in range(max(thread_counts.values(), default=0))
                    for worker in thread_counts
                    if thread_index < thread_counts[worker]
                ]
                self._next_refresh_time = time.monotonic() + _WORKER_REFRESH_SECONDS
            return len(self._thread_addresses)

    def submit(self, function: Callable[..., Any], context: SharedValue, *arguments: Any) -> Future[Any]:
        future: Future[Any] = Future()
        task = pickle.dumps((function, arguments), pickle.HIGHEST_PROTOCOL)
        with self._lock, warnings.catch_warnings():
            # Dask recommends `scatter` for large values, but scattered data is lost if its worker fails.
            warnings.filterwarnings("ignore", "Sending large graph")
            # Round-robin: by default Dask queues tasks on the worker that has their context, and work stealing is slow.
            worker_address = (
                self._thread_addresses[next(self._submission_counter) % len(self._thread_addresses)]
                if self.count_threads()
                else None
            )
            if context not in self._contexts:
                self._contexts[context] = self._client.submit(bytes, context.payload, pure=False)
            remote_future = self._remote_futures[future] = self._client.submit(
                _run_remote_task,
                self._plugin_name,
                __version__,
                context.key,
                self._contexts[context],
                task,
                pure=False,
                workers=worker_address,
                allow_other_workers=bool(worker_address),
            )
        remote_future.add_done_callback(partial(self._schedule_fetch, future))
        return future

    def cancel_tasks(self, futures: Sequence[Future[Any]]) -> None:
        for future in futures:
            with self._lock:
                remote_future = self._remote_futures.pop(future, None)
            if remote_future is not None:
                future.cancel()
                future.set_running_or_notify_cancel()
                remote_future.release()

    def close(self) -> None:
        self.cancel_tasks(list(self._remote_futures))
        if self._client.status == "running":
            with contextlib.suppress(OSError):
                self._client.unregister_worker_plugin(self._plugin_name)
        self._client.close()
        self._fetch_pool.shutdown(cancel_futures=True)

    def _schedule_fetch(self, future: Future[Any], remote_future: distributed.Future) -> None:
        """Fetch on `_fetch_pool`: Dask has one callback thread, and a fetch blocks while a lost result is
        recomputed.
        """
        with self._lock:
            if future in self._remote_futures:
                self._fetch_pool.submit(self._fetch_result, future, remote_future)

    def _fetch_result(self, future: Future[Any], remote_future: distributed.Future) -> None:
        try:
            is_success, result = pickle.loads(remote_future.result())
        except distributed.KilledWorker:
            is_success, result = False, SamplerError("Dask workers died repeatedly on one task; see their logs")
        except (CancelledError, OSError):
            is_success, result = False, self._build_connection_error()
        except BaseException as error:
            is_success, result = False, SamplerError(f"a Dask worker failed: {type(error).__name__}: {error}")
        with self._lock:
            if self._remote_futures.pop(future, None) is None:
                return
        remote_future.release()
        if is_success:
            future.set_result(result)
        else:
            future.set_exception(result)

    def _build_connection_error(self) -> SamplerError:
        return SamplerError(f"the connection to the Dask scheduler at {self._address} was lost")


def _connect_client(address: str) -> distributed.Client:
    if not address.strip():
        raise InputError("--scheduler needs an address, such as tcp://127.0.0.1:8786")
    try:
        return distributed.Client(address, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    except (TypeError, RuntimeError) as error:
        # Dask raises these for a tls:// address if its configuration has no certificates.
        raise InputError(
            f"cannot connect to the Dask scheduler at {address}: {error}\n"
            "A tls:// address needs distributed.comm.tls.ca-file, client.cert and client.key in Dask's configuration."
        ) from None


class _SupervisorPlugin(distributed.WorkerPlugin):
    """Manages one client's worker processes on one Dask worker, one process per concurrent task."""

    def __init__(self, preload: Sequence[str]) -> None:
        self._preload = preload

    def setup(self, worker: distributed.Worker) -> None:
        self._idle_supervisors: list[WorkerSupervisor] = []
        self._busy_supervisors: dict[Any, WorkerSupervisor] = {}
        self._executing_keys: set[Any] = set()
        self._lock = threading.Lock()
        self._idle_timer: threading.Timer | None = None
        self._is_closed = False

    def transition(self, key: Any, start: str, finish: str, **_: Any) -> None:
        """Kill the process of a released task. Dask only releases a running task, also after the client exits."""
        with self._lock:
            if finish == "executing":
                self._executing_keys.add(key)
                return
            self._executing_keys.discard(key)
            if key in self._busy_supervisors:
                self._busy_supervisors[key].cancel_task()

    def teardown(self, worker: distributed.Worker) -> None:
        with self._lock:
            self._is_closed = True
            for supervisor in self._busy_supervisors.values():
                supervisor.cancel_task()
        self._close_idle_supervisors()

    def run_task(self, task_key: Any, context_key: str, payload: bytes, task: bytes) -> Any:
        with self._lock:
            supervisor = self._busy_supervisors[task_key] = (
                self._idle_supervisors.pop() if self._idle_supervisors else WorkerSupervisor(self._preload)
            )
            supervisor.is_cancelled = self._is_closed or task_key not in self._executing_keys
        try:
            return supervisor.run_task(context_key, payload, task)
        finally:
            with self._lock:
                self._idle_supervisors.append(self._busy_supervisors.pop(task_key))
                # A killed client never unregisters its plugin, so idle processes need a timeout.
                if self._idle_timer:
                    self._idle_timer.cancel()
                self._idle_timer = threading.Timer(
                    0 if self._is_closed else _IDLE_TIMEOUT_SECONDS, self._close_idle_supervisors
                )
                self._idle_timer.daemon = True
                self._idle_timer.start()

    def _close_idle_supervisors(self) -> None:
        with self._lock:
            supervisors, self._idle_supervisors = self._idle_supervisors, []
        for supervisor in supervisors:
            supervisor.close()


def _run_remote_task(plugin_name: str, version: str, key: str, payload: bytes, task: bytes) -> bytes:
    """Run `task` on a Dask worker, and return pickled `(is_success, result)`.

    An exception is returned, not raised, so that the client receives it exactly as from the local pool.
    """
    worker = distributed.get_worker()
    try:
        if version != __version__:
            raise InputError(f"this is samplercheck {version}, but the worker {worker.address} has {__version__}")
        plugin: Any = worker.plugins[plugin_name]
        reply = True, plugin.run_task(worker.get_current_task(), key, payload, task)
    except CancelledError:
        # If the result is still required, the cancellation came from a worker shutdown or a lost input.
        raise distributed.Reschedule from None
    except Exception as error:
        reply = False, error
    return pickle.dumps(reply, pickle.HIGHEST_PROTOCOL)
