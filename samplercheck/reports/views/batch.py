"""Progress lines of a running batch, and the job list of a dry run."""

from collections.abc import Sequence

from samplercheck.records.batch import JobCompletion, JobFailure, JobListing
from samplercheck.records.ising import IsingResult
from samplercheck.reports import number_format
from samplercheck.reports.renderers.terminal import escape_control_characters
from samplercheck.reports.views.ising import format_divergence_value
from samplercheck.reports.views.summary import format_distance


def format_job_completion(completion: JobCompletion) -> str:
    """Format the job's position and name, followed by its estimates or its error."""
    outcome = completion.outcome
    prefix = escape_control_characters(f"[{completion.finished_count}/{completion.job_count}] {completion.job}")
    if isinstance(outcome, JobFailure):
        return "\n    ".join([f"{prefix} failed:", *map(escape_control_characters, outcome.error.splitlines())])
    if isinstance(outcome, IsingResult):
        estimates = [
            f"{name} {format_divergence_value(result.value, result.log10, 4)}"
            for name, result in outcome.divergences.items()
        ]
    else:
        estimates = [f"{name} {format_distance(distance)}" for name, distance in outcome.get_distances().items()]
    return f"{prefix}: {', '.join(estimates)}, {number_format.format_duration(outcome.seconds)}"


def format_job_list(listings: Sequence[JobListing]) -> str:
    """Format one line for each job, followed by the counts."""
    states = [_get_job_state(listing) for listing in listings]
    lines = [
        escape_control_characters(f"{state}  {listing.job}") for state, listing in zip(states, listings, strict=True)
    ]
    noun = "job" if len(listings) == 1 else "jobs"
    summary = f"{len(listings):,} {noun}, {states.count('todo'):,} to run"
    if "verify" in states:
        summary += f", {states.count('verify'):,} to verify"
    return "\n".join([*lines, f"{summary}.\n"])


def _get_job_state(listing: JobListing) -> str:
    if not listing.has_result:
        return "todo"
    return "verify" if listing.requires_verification else "done"
