"""`samplercheck explain`"""

from typing import Any

import click

from samplercheck.cli import options
from samplercheck.cli.command import Command


@click.command("explain", cls=Command)
@click.argument("formula", type=click.Path())
@options.create_test_option()
@options.ref
@click.option(
    "--witness",
    metavar="LITERALS",
    help="Only test the probability of this event, such as '3 -17', 'auth -cache' or 'level = 16, a < b'.",
)
@click.option(
    "--method",
    type=click.Choice(["output", "both"], False),
    default="output",
    show_default=True,
    help="The distances to measure. Both take as many samples as for tv.",
)
@options.create_epsilon_option(0.1, "Half-width of each distance's interval.")
@options.delta
@click.option("--max-samples", type=options.CountType(), help="Budget.  [default: 1e5, or 800 calls if that is more]")
@options.sampling
@options.scheduler
@options.html_file
@options.json_file
@options.csv_file
@click.option(
    "--variables-csv",
    "variables_csv_path",
    type=options.OutputPath("csv"),
    help="Write the frequency of every variable as CSV; - is stdout.",
)
def command(
    witness: str | None,
    html_path: str | None,
    json_path: str | None,
    csv_path: str | None,
    variables_csv_path: str | None,
    jobs: int | None,
    scheduler: str | None,
    **arguments: Any,
) -> None:
    """Show where a sampler goes wrong.

    Checks for known faults, tests uniformity, and finds a short subcube with the wrong probability.
    FORMULA is a DIMACS, UVL or SMT-LIB file, or an Ising model.

    \b
    Example:
      samplercheck explain formula.cnf --test cmsgen --html report.html
    """
    from samplercheck.audit.workers import workers
    from samplercheck.cli.output import render_html, report_on_interrupt, validate_paths, write_outputs

    validate_paths(
        [arguments["formula"], *options.list_sampling_set_files(arguments["sampling_set"])],
        [arguments["test"], arguments["ref"]],
    )
    with workers(jobs, scheduler) as executor:
        from samplercheck.audit.explain import explain
        from samplercheck.records.explain import ExplainRecord
        from samplercheck.records.serialization import serialize_record
        from samplercheck.reports.progress import display_progress
        from samplercheck.reports.renderers.csv import render_csv
        from samplercheck.reports.views.explain import build_explain_rows, render_explain_text
        from samplercheck.reports.views.variables import render_variables_csv

        def write_reports(record: ExplainRecord) -> None:
            write_outputs(
                render_explain_text(record),
                (json_path, lambda: serialize_record(record)),
                (csv_path, lambda: render_csv(build_explain_rows(record))),
                (variables_csv_path, lambda: render_variables_csv(record)),
                (html_path, lambda: render_html(record)),
            )

        with report_on_interrupt(write_reports), display_progress() as progress:
            record = explain(executor=executor, witness=witness, progress=progress, **arguments)
        write_reports(record)
