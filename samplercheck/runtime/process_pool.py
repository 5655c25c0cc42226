"""The executor that runs tasks on local worker processes."""

import pickle
import queue
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from samplercheck.runtime.executor import SharedValue
from samplercheck.runtime.resource_limits import check_memory_limits
from samplercheck.runtime.worker_process import WorkerSupervisor


class ProcessPool:
    """A pool of `jobs` local worker processes, each of which imports the modules in `preload`.

    The workers start immediately, so that their imports overlap the caller's initialization.

    Raises:
        InputError: A memory limit is too low for any audit.
    """

    def __init__(self, jobs: int, preload: Sequence[str] = ()) -> None:
        check_memory_limits()
        self._supervisors = [WorkerSupervisor(preload) for _ in range(jobs)]
        self._idle_supervisors: queue.LifoQueue[WorkerSupervisor] = queue.LifoQueue()
        self._threads = ThreadPoolExecutor(jobs)
        self._busy_supervisors: dict[Future[Any], WorkerSupervisor] = {}
        self._lock = threading.Lock()
        try:
            for supervisor in self._supervisors:
                supervisor.start_worker()
                self._idle_supervisors.put(supervisor)
        except BaseException:
            self.close()
            raise

    def submit(self, function: Callable[..., Any], context: SharedValue, *arguments: Any) -> Future[Any]:
        future: Future[Any] = Future()
        self._threads.submit(
            self._run_task, future, context, pickle.dumps((function, arguments), pickle.HIGHEST_PROTOCOL)
        )
        return future

    def cancel_tasks(self, futures: Sequence[Future[Any]]) -> None:
        with self._lock:
            for future in futures:
                if not future.cancel() and future in self._busy_supervisors:
                    self._busy_supervisors[future].cancel_task()

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        with self._lock:
            supervisors, self._supervisors = self._supervisors, []
            for supervisor in supervisors:
                supervisor.cancel_task()
        self._threads.shutdown()
        for supervisor in supervisors:
            supervisor.close()

    def _run_task(self, future: Future[Any], context: SharedValue, task: bytes) -> None:
        with self._lock:
            if not self._supervisors or not future.set_running_or_notify_cancel():
                return
            supervisor = self._busy_supervisors[future] = self._idle_supervisors.get()
            supervisor.is_cancelled = False
        try:
            future.set_result(supervisor.run_task(context.key, context.payload, task))
        except BaseException as error:
            future.set_exception(error)
        finally:
            with self._lock:
                del self._busy_supervisors[future]
                self._idle_supervisors.put(supervisor)
