"""Runs the jobs of a batch concurrently on one shared executor."""

import contextlib
import threading
import traceback
from collections.abc import Callable, Generator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor, wait
from typing import Any

from samplercheck.audit.batch.config_names import rename_in_error
from samplercheck.audit.batch.jobs import BatchJob, JobContext, OutputDigestCache
from samplercheck.core.errors import INTERNAL_ERROR_EXIT_CODE, InputError, SamplerCheckError, SamplerError
from samplercheck.records.batch import JobOutcome
from samplercheck.records.batch_store import BatchStore
from samplercheck.records.settings import MAX_JOBS
from samplercheck.records.tv import TvRecord
from samplercheck.runtime.executor import Executor, SharedValue
from samplercheck.runtime.resource_limits import count_usable_cores

_THREADS_PER_JOB = 8
"""The approximate number of threads that one audit can use."""
_POLL_SECONDS = 0.2


def run_jobs(
    jobs: Mapping[str, BatchJob],
    context: JobContext,
    store: BatchStore,
    core_count: int | None,
    parallel: int | None,
    output_digests: OutputDigestCache,
) -> Generator[tuple[str, JobOutcome], None, None]:
    """Run `jobs`, save each outcome in `store`, and yield (key, outcome) in order of completion.

    Each job has a coordinating thread; all computation runs on `context.executor`. `parallel` is the number of
    concurrent jobs, by default derived from the cluster's thread count or `core_count`. Closing the generator
    cancels the running jobs.
    """
    count_cluster_threads = getattr(context.executor, "count_threads", None)
    shared_executor = _CancellableExecutor(context.executor)
    pending_keys = list(jobs)[::-1]
    running_keys: dict[Future[JobOutcome], str] = {}

    def run_job(key: str, job_context: JobContext) -> JobOutcome:
        job = jobs[key]
        stable_digests = None
        try:
            digests_before = job.compute_output_digests(job_context, output_digests)
            outcome: JobOutcome = job.run(job_context)
            # The digests differ if the sampler ignores its seed, or was edited while the batch ran.
            if digests_before is not None and digests_before == job.compute_output_digests(job_context, {}):
                stable_digests = digests_before
        except SamplerCheckError as error:
            outcome = job.create_failure(_describe_error(job, error), error.exit_code)
        except (OSError, MemoryError) as error:
            outcome = job.create_failure(f"{type(error).__name__}: {error}", InputError.exit_code)
        except Exception as error:
            message = f"internal error: {type(error).__name__}: {error}\n{traceback.format_exc()}"
            outcome = job.create_failure(message.rstrip(), INTERNAL_ERROR_EXIT_CODE)
        shared_executor.raise_if_closed()
        # This call raises if the scheduler is unreachable, which must not be stored as a job failure.
        if count_cluster_threads and not count_cluster_threads() and _has_timed_out(outcome):
            outcome = job.create_failure("the cluster had no workers when time ran out", SamplerError.exit_code)
        store.save_outcome(key, outcome, stable_digests)
        return outcome

    with ThreadPoolExecutor(MAX_JOBS) as thread_pool, contextlib.closing(shared_executor):
        while pending_keys or running_keys:
            thread_count = count_cluster_threads() if count_cluster_threads else core_count or count_usable_cores()
            concurrency = parallel or max(1, thread_count // _THREADS_PER_JOB)
            job_context = context._replace(
                executor=shared_executor,
                thread_count=1 if count_cluster_threads else max(1, thread_count // concurrency),
                progress=context.progress if concurrency == 1 else None,
            )
            while pending_keys and len(running_keys) < concurrency:
                key = pending_keys.pop()
                running_keys[thread_pool.submit(run_job, key, job_context)] = key
            for future in wait(running_keys, _POLL_SECONDS, FIRST_COMPLETED).done:
                yield running_keys.pop(future), future.result()


class _CancellableExecutor:
    """An executor wrapper. `close` cancels the tasks submitted through it, and leaves the wrapped executor open."""

    def __init__(self, executor: Executor) -> None:
        self._executor = executor
        self._pending_futures: set[Future[Any]] = set()
        self._closed = threading.Event()

    def raise_if_closed(self) -> None:
        if self._closed.is_set():
            raise CancelledError

    def submit(self, function: Callable[..., Any], context: SharedValue, *arguments: Any) -> Future[Any]:
        self.raise_if_closed()
        future = self._executor.submit(function, context, *arguments)
        self._pending_futures.add(future)
        future.add_done_callback(self._pending_futures.discard)
        if self._closed.is_set():
            self.cancel_tasks([future])
        return future

    def cancel_tasks(self, futures: Sequence[Future[Any]]) -> None:
        self._executor.cancel_tasks(futures)

    def close(self) -> None:
        self._closed.set()
        self.cancel_tasks(list(self._pending_futures.copy()))


def _describe_error(job: BatchJob, error: SamplerCheckError) -> str:
    files = [(str(source.file), source.name) for source in job.sources if source.file]
    return rename_in_error(str(error), files, [(str(sampler.spec), sampler.name) for sampler in job.samplers])


def _has_timed_out(outcome: JobOutcome) -> bool:
    distances = outcome.get_distances().values() if isinstance(outcome, TvRecord) else ()
    return any(distance.stopped == "timeout" for distance in distances)
