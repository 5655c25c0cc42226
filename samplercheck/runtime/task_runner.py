"""Runs tasks on an executor until the run's deadline expires or a stop is requested."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, wait
from typing import Any, NamedTuple, TypeVar

from samplercheck.runtime.executor import Executor, SharedValue
from samplercheck.runtime.isolation import Liveness, get_liveness, terminate_unused_children
from samplercheck.runtime.local_function import LOCAL_TASK_LOCK

Result = TypeVar("Result")

_POLL_SECONDS = 0.05
_NO_CONTEXT = SharedValue(None)


class RunStopped(Exception):
    """The deadline expired or a stop was requested. The message is the reason; unfinished tasks are cancelled."""


class Deadline:
    """A run's time limit, `timeout` seconds from construction, and its cancellation state."""

    def __init__(self, timeout: float = math.inf) -> None:
        self._expiry_time = time.monotonic() + timeout
        self._stop_reason: str | None = None

    @property
    def remaining_seconds(self) -> float:
        return self._expiry_time - time.monotonic()

    def request_stop(self, reason: str) -> None:
        """Expire the deadline now. The first `reason` is retained."""
        self._stop_reason = self._stop_reason or reason

    def raise_if_expired(self) -> None:
        """Raise RunStopped if the timeout has elapsed or a stop was requested."""
        if self._stop_reason or self.remaining_seconds < 0:
            raise RunStopped(self._stop_reason or "timeout")


class TaskRunner(NamedTuple):
    """An executor together with the deadline of one run."""

    executor: Executor
    deadline: Deadline

    def iterate_results(
        self, function: Callable[..., Result], context: SharedValue, argument_lists: Iterable[Sequence[Any]]
    ) -> Iterator[Result]:
        """Yield `function(context.value, *arguments)` for each item of `argument_lists`.

        Results are in submission order, because completion order would bias samples towards fast tasks.
        If `context` holds a `LocalFunction`, the tasks run one at a time in the calling thread.

        Raises:
            RunStopped: The deadline expired. The remaining tasks are cancelled.
        """
        self.deadline.raise_if_expired()
        if context.is_process_local:
            for arguments in argument_lists:
                with LOCAL_TASK_LOCK:
                    self.deadline.raise_if_expired()
                    result = function(context.value, *arguments)
                yield result
            return
        pending_futures: deque[Future[Result]] = deque()
        try:
            pending_futures.extend(
                self.executor.submit(_run_task, context, get_liveness(), function, arguments)
                for arguments in argument_lists
            )
            while pending_futures:
                self.deadline.raise_if_expired()
                if wait([pending_futures[0]], _POLL_SECONDS).done:
                    yield pending_futures.popleft().result()
        finally:
            self.executor.cancel_tasks(pending_futures)

    def run_task(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """Return `function(*arguments)`, computed on a worker so that it can be cancelled and cleaned up."""
        [result] = self.iterate_results(_call_without_context, _NO_CONTEXT, [(function, arguments)])
        return result


def _run_task(value: Any, liveness: Liveness, function: Callable[..., Result], arguments: Sequence[Any]) -> Result:
    """On a worker: terminate the sampler processes of finished audits, then call `function`."""
    terminate_unused_children(liveness)
    return function(value, *arguments)


def _call_without_context(_: None, function: Callable[..., Result], arguments: Sequence[Any]) -> Result:
    return function(*arguments)
