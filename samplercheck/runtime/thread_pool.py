"""A thread pool with a deadline, for kernels that release the GIL."""

import math
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from samplercheck.runtime.task_runner import Deadline

Item = TypeVar("Item")
Result = TypeVar("Result")


class ThreadPool:
    """Runs tasks on `jobs` threads, with cooperative cancellation after `timeout` seconds."""

    def __init__(self, jobs: int, timeout: float | None = None) -> None:
        self._thread_count = jobs
        self._deadline = Deadline(timeout or math.inf)

    def raise_if_expired(self) -> None:
        """Raise RunStopped if the deadline has expired. Tasks must call this every few tens of milliseconds."""
        self._deadline.raise_if_expired()

    def map_tasks(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Return `function(item)` for each item, in order. All threads are joined, even after Ctrl-C."""
        items = list(items)
        if self._thread_count == 1 or len(items) < 2:
            return [function(item) for item in items]
        with ThreadPoolExecutor(self._thread_count) as pool:
            try:
                return list(pool.map(function, items))
            except BaseException:
                self._deadline.request_stop("cancelled")
                raise
