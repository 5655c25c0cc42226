"""The executor interface, and an implementation that runs tasks in the calling process."""

import pickle
import secrets
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import cached_property
from typing import Any, Protocol

from samplercheck.runtime.local_function import LocalFunctionError, has_local_functions


class SharedValue:
    """A large value that many tasks share. It is sent to each worker once."""

    def __init__(self, value: Any) -> None:
        self.key = secrets.token_hex(16)
        self.value = value

    @cached_property
    def payload(self) -> bytes:
        return pickle.dumps(self.value, pickle.HIGHEST_PROTOCOL)

    @cached_property
    def is_process_local(self) -> bool:
        """True if the value holds a `LocalFunction`, so that its tasks cannot run on a worker."""
        if not has_local_functions():
            return False
        try:
            return not self.payload
        except Exception as error:
            # An executor that pickles reports any other error itself.
            return isinstance(error, LocalFunctionError)


class Executor(Protocol):
    """Runs pure functions. Any thread may submit."""

    def submit(self, function: Callable[..., Any], context: SharedValue, *arguments: Any) -> Future[Any]:
        """Start `function(context.value, *arguments)`."""

    def cancel_tasks(self, futures: Sequence[Future[Any]]) -> None:
        """Cancel `futures`, whether pending or running."""

    def close(self) -> None:
        """Cancel all tasks, and remove all processes and scratch files."""


class InProcessExecutor:
    """Runs each task synchronously, without timeouts. For trusted, fast samplers, as in the calibration."""

    def submit(self, function: Callable[..., Any], context: SharedValue, *arguments: Any) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_result(function(context.value, *arguments))
        return future

    def cancel_tasks(self, futures: Sequence[Future[Any]]) -> None:
        """Do nothing: every task has finished when `submit` returns."""

    def close(self) -> None:
        """Do nothing: this executor has no resources."""
