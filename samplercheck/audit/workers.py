"""Where an audit's work runs."""

import atexit
import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from samplercheck.core.errors import InputError, SamplerError
from samplercheck.core.extras import import_extra
from samplercheck.records.settings import MAX_JOBS
from samplercheck.runtime.executor import Executor
from samplercheck.runtime.process_pool import ProcessPool
from samplercheck.runtime.resource_limits import choose_worker_count
from samplercheck.runtime.task_runner import Deadline, RunStopped, TaskRunner

_PRELOADED_MODULES = ["samplercheck.engine.worker_preload"]
_shared_pools: dict[tuple[object, ...], Executor] = {}
"""At most one pool, keyed by the process state that its workers inherited."""


@contextlib.contextmanager
def workers(jobs: int | None = None, scheduler: str | None = None) -> Iterator[Executor]:
    """Start worker processes. Pass them to many audits as `executor=`, and they start only once.

    Args:
        jobs: The number of local processes. By default, one for each usable core, or fewer in a container
            with little memory.
        scheduler: The address of a Dask scheduler, whose cluster then runs the work.

    Raises:
        InputError: `jobs` is out of range, both arguments are given, or the scheduler is unreachable.
    """
    if jobs is not None and not 1 <= jobs <= MAX_JOBS:
        raise InputError(f"jobs must be from 1 to {MAX_JOBS}")
    if scheduler is None:
        executor: Executor = ProcessPool(jobs or choose_worker_count(), _PRELOADED_MODULES)
    elif jobs is not None:
        raise InputError("--jobs is for this machine, and a cluster uses all its threads: give --jobs or --scheduler")
    else:
        import_extra("distributed", "cluster")
        from samplercheck.runtime.dask_executor import DaskExecutor

        executor = DaskExecutor(scheduler, _PRELOADED_MODULES)
    with contextlib.closing(executor):
        yield executor


def get_shared_workers() -> Executor:
    """Return workers that live until this process exits, or until the state that they inherit changes."""
    environment = tuple(item for item in os.environ.items() if item[0] != "PYTEST_CURRENT_TEST")
    key = os.getpid(), Path.cwd(), tuple(sys.path), environment
    if key not in _shared_pools:
        _close_shared_workers()
        _shared_pools[key] = ProcessPool(choose_worker_count(), _PRELOADED_MODULES)
    return _shared_pools[key]


@atexit.register
def _close_shared_workers() -> None:
    for (owner_pid, *_), pool in _shared_pools.items():
        # After a fork, the pool still belongs to the parent.
        if owner_pid == os.getpid():
            pool.close()
    _shared_pools.clear()


@contextlib.contextmanager
def open_task_runner(executor: Executor | None, jobs: int | None, timeout: float) -> Iterator[TaskRunner]:
    """Yield a runner with a deadline of `timeout` seconds, on `executor` or else on `jobs` new workers."""
    with contextlib.nullcontext(executor) if executor else workers(jobs) as active_executor:
        try:
            yield TaskRunner(active_executor, Deadline(timeout))
        except RunStopped:
            raise SamplerError(f"the {timeout:g} s limit (--timeout) passed before there was any result") from None
