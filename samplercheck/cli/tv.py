"""`samplercheck tv`"""

from typing import Any, get_args

import click

from samplercheck.cli import options
from samplercheck.cli.command import Command
from samplercheck.records.settings import Method


@click.command("tv", cls=Command)
@click.argument("formula", type=click.Path())
@options.create_test_option()
@options.ref
@click.option(
    "--ref-formula", type=click.Path(), help="Run the reference on this file: two formulas, or two weightings."
)
@click.option(
    "--method",
    type=click.Choice(get_args(Method), False),
    default="both",
    show_default=True,
    help="The distances to bound. `both` is output and SUBCOND, with the marginal distances from the same rows.",
)
@click.option("--rounds", type=options.CountType(), help="For --method paper: runs of DistEstimateCore.")
@options.create_epsilon_option(0.1, "Half-width of each interval.")
@options.delta
@options.max_samples
@options.sampling
@options.scheduler
@options.html_file
@options.json_file
@options.csv_file
def command(
    html_path: str | None,
    json_path: str | None,
    csv_path: str | None,
    jobs: int | None,
    scheduler: str | None,
    **arguments: Any,
) -> None:
    """Bound a sampler's total variation distance from a reference.

    FORMULA is a DIMACS, UVL or SMT-LIB file, or an Ising model.

    \b
    Example:
      samplercheck tv formula.cnf --ref waps --test cmsgen
    """
    from samplercheck.audit.workers import workers
    from samplercheck.cli.output import render_html, report_on_interrupt, validate_paths, write_outputs

    inputs = [
        arguments["formula"],
        arguments["ref_formula"],
        *options.list_sampling_set_files(arguments["sampling_set"]),
    ]
    validate_paths(inputs, [arguments["test"], arguments["ref"]])
    # Start the workers before the slow imports, so that their imports run concurrently.
    with workers(jobs, scheduler) as executor:
        from samplercheck.audit.tv import tv
        from samplercheck.records.serialization import serialize_record
        from samplercheck.records.tv import TvRecord
        from samplercheck.reports.progress import display_progress
        from samplercheck.reports.renderers.csv import render_csv
        from samplercheck.reports.views.tv import build_tv_row, render_tv_text

        def write_reports(record: TvRecord) -> None:
            write_outputs(
                render_tv_text(record),
                (json_path, lambda: serialize_record(record)),
                (csv_path, lambda: render_csv([build_tv_row(record)])),
                (html_path, lambda: render_html(record)),
            )

        with report_on_interrupt(write_reports), display_progress() as progress:
            record = tv(
                executor=executor,
                locate_bias=html_path is not None,
                progress=progress,
                notify=lambda line: click.echo(line, err=True),
                **arguments,
            )
        write_reports(record)
