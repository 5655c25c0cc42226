"""`samplercheck batch`"""

import sys
from typing import Any

import click

from samplercheck.cli import options
from samplercheck.cli.command import Command


@click.command("batch", cls=Command)
@click.argument("config", type=click.Path())
@click.option("--out", type=click.Path(), metavar="DIR", help="The directory for the results. Use it again to resume.")
@click.option("--dry-run", is_flag=True, help="Check the config and list its jobs.")
@options.jobs
@options.scheduler
@click.option("--parallel", type=options.CountType(), help="Audits to run at once.  [default: one for every 8 cores]")
def command(config: str, out: str | None, dry_run: bool, **executor_options: Any) -> None:
    """Run formulas by samplers by settings, from a YAML file.

    Each finished job is saved, and the same command resumes. A failed job does not stop the others: the exit code
    is then 4, or 2 if only inputs were at fault, or 5 after an internal error.

    \b
    Example, where nightly.yaml holds `formulas: ["*.cnf"]` and `samplers: [cmsgen, sts]`:
      samplercheck batch nightly.yaml --out runs/nightly
    """
    if not (out or dry_run):
        raise click.UsageError("Missing option '--out'.")
    from samplercheck.audit.batch import batch, list_jobs
    from samplercheck.cli.output import UNRELIABLE_EXIT_CODE, report_on_interrupt, write_outputs
    from samplercheck.records.batch import BatchRecord
    from samplercheck.reports.progress import display_progress
    from samplercheck.reports.views.batch import format_job_completion, format_job_list
    from samplercheck.reports.views.summary import render_summary_text

    if dry_run or not out:
        write_outputs(format_job_list(list_jobs(config, out)))
        return

    def write_reports(record: BatchRecord) -> None:
        write_outputs(render_summary_text(record))
        resume_hint = " The same command runs the rest." if record.unfinished or record.failures else ""
        click.echo(f"The results are in {out}.{resume_hint}", err=True)

    with report_on_interrupt(write_reports), display_progress() as progress:
        record = batch(
            config,
            out,
            progress=progress if sys.stderr.isatty() else None,
            on_step=lambda completion: print(format_job_completion(completion), file=sys.stderr),
            **executor_options,
        )
    write_reports(record)
    exit_codes = [failure.exit_code for failure in record.failures]
    if not all(pair.is_reliable for pair in record.pairs):
        exit_codes.append(UNRELIABLE_EXIT_CODE)
    click.get_current_context().exit(max(exit_codes, default=0))
