"""`batch`: runs the jobs of a config, and stores each outcome on completion so that any run can be resumed."""

import contextlib
from collections.abc import Callable
from functools import cache
from pathlib import Path

from samplercheck.audit.batch.jobs import JobContext, OutputDigestCache, compute_content_digest
from samplercheck.audit.batch.plan import BatchPlan, read_batch_plan
from samplercheck.audit.batch.scheduler import run_jobs
from samplercheck.audit.workers import workers
from samplercheck.core.errors import InputError, Interrupted, SamplerCheckError
from samplercheck.core.files import FilePath, write_output
from samplercheck.core.seeds import resolve_run_seed
from samplercheck.records.batch import BatchRecord, JobCompletion, JobFailure, JobListing, JobOutcome
from samplercheck.records.batch_store import CSV_FILE_NAME, SUMMARY_FILE_NAME, BatchIndex, BatchStore
from samplercheck.records.progress import ProgressCallback
from samplercheck.records.settings import MAX_JOBS
from samplercheck.reports.views.summary import render_results_csv, render_summary_markdown
from samplercheck.runtime.executor import Executor


def list_jobs(config: FilePath, out: FilePath | None = None) -> list[JobListing]:
    """List the jobs of `config`, and whether the directory `out` has their results. Runs and writes nothing."""
    if out is None:
        jobs = read_batch_plan(config).index_jobs(resolve_run_seed(None), cache(compute_content_digest))
        return [JobListing(str(job), False, job.requires_verification) for job in jobs.values()]
    store = BatchStore(out)
    jobs = read_batch_plan(config, store.owns_file).index_jobs(_resolve_seed(store), cache(compute_content_digest))
    return [
        JobListing(str(job), _load_result(store, key) is not None, job.requires_verification)
        for key, job in jobs.items()
    ]


def batch(
    config: FilePath,
    out: FilePath,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    parallel: int | None = None,
    executor: Executor | None = None,
    progress: ProgressCallback | None = None,
    on_step: Callable[[JobCompletion], None] | None = None,
) -> BatchRecord:
    """Run the jobs of a YAML config that have no current result in `out`, and write the same files as the command.

    Args:
        config: The path of the config.
        out: The output directory.
        jobs: The number of worker processes. It or `scheduler` replaces both values of the config.
        scheduler: The address of a Dask scheduler.
        parallel: The number of concurrent jobs; by default one for every 8 threads.
        executor: An open executor, used instead of `jobs` and `scheduler`.
        progress: Receives the progress of the current job, if jobs run one at a time.
        on_step: Called after each job.

    Returns:
        The outcomes in config order. A failed job is listed in `failures`, and the next run retries it.

    Raises:
        InputError: `config`, `out` or an option is invalid, or another batch is running in `out`.
        Interrupted: On Ctrl-C. Its `record` has the finished jobs.
    """
    if parallel is not None and not 1 <= parallel <= MAX_JOBS:
        raise InputError(f"parallel must be from 1 to {MAX_JOBS}")
    store = BatchStore(out)
    plan = read_batch_plan(config, store.owns_file)
    jobs, scheduler = plan.executor_options.apply_overrides(jobs, scheduler)
    with store.acquire_lock(_list_input_paths(plan)), contextlib.ExitStack() as stack:
        seed = _resolve_seed(store)
        get_digest = cache(compute_content_digest)
        jobs_by_key = plan.index_jobs(seed, get_digest)
        outcomes = {key: _load_result(store, key) for key in jobs_by_key}
        unverified = {
            key: outcomes[key] for key, job in jobs_by_key.items() if outcomes[key] and job.requires_verification
        }
        outcomes |= dict.fromkeys(unverified)

        def write_results() -> BatchRecord:
            labels = {key: job.label for key, job in jobs_by_key.items() if job.label}
            index = BatchIndex(seed, list(jobs_by_key), list(unverified), labels, plan.table_delta)
            record = index.build_record(outcomes.get)
            store.save_index(index)
            store.save_record(record)
            write_output(Path(out, CSV_FILE_NAME), render_results_csv(record))
            write_output(Path(out, SUMMARY_FILE_NAME), render_summary_markdown(record))
            return record

        if all(outcomes.values()):
            return write_results()
        executor = executor or stack.enter_context(workers(jobs, scheduler))
        # Also written before the jobs run, so that a killed run leaves no results of an earlier config or sampler.
        write_results()
        context = JobContext(executor, store.path, seed, get_digest, progress=progress)
        output_digests: OutputDigestCache = {}
        try:
            if unverified:
                for key, stored_outcome in list(unverified.items()):
                    stored_digests = store.load_output_digests(key)
                    if stored_digests is not None and stored_digests == jobs_by_key[key].compute_output_digests(
                        context, output_digests
                    ):
                        outcomes[key] = stored_outcome
                    else:
                        store.supersede(key)
                    del unverified[key]
                write_results()
            pending_jobs = {key: job for key, job in jobs_by_key.items() if outcomes[key] is None}
            finished_count = len(jobs_by_key) - len(pending_jobs)
            completions = run_jobs(pending_jobs, context, store, jobs, parallel, output_digests)
            with contextlib.closing(completions):
                for key, outcome in completions:
                    outcomes[key] = outcome
                    finished_count += 1
                    if on_step:
                        on_step(JobCompletion(str(jobs_by_key[key]), outcome, finished_count, len(jobs_by_key)))
        except KeyboardInterrupt:
            raise Interrupted(write_results()) from None
        except SamplerCheckError as error:
            write_results()
            raise type(error)(f"{error}\nThe finished jobs are saved in {out}; the same command resumes.") from None
        return write_results()


def _resolve_seed(store: BatchStore) -> int:
    """Return the stored default seed of the batch, or a random one for a new batch."""
    index = store.load_index()
    return index.seed if index else resolve_run_seed(None)


def _load_result(store: BatchStore, key: str) -> JobOutcome | None:
    """Return the stored result of job `key`, or None if the job has not run or has failed."""
    outcome = store.load_outcome(key)
    return None if isinstance(outcome, JobFailure) else outcome


def _list_input_paths(plan: BatchPlan) -> set[FilePath]:
    files = {source.file for job in plan.jobs for source in job.sources if source.file}
    specs = {sampler.spec for job in plan.jobs for sampler in job.samplers}
    return {plan.config_path, *files, *(path for spec in specs for path in spec.list_candidate_paths())}
