"""`samplercheck gate`"""

import contextlib
from functools import partial
from typing import Any

import click
from click.core import ParameterSource

from samplercheck.cli import options
from samplercheck.cli.command import Command
from samplercheck.cli.failures import describe_failure
from samplercheck.core.errors import InputError

_EXIT_CODES = {"fail": 1, "inconclusive": 3}


@click.command("gate", cls=Command)
@click.argument("formulas", nargs=-1, type=click.Path())
@options.create_test_option(required=False)
@click.option("--suite", type=click.Path(), help="Read the formulas and options from this YAML file.")
@click.option("--max-tv", type=float, metavar="X", help="Pass only if the distance is at most X on every formula.")
@options.create_sampler_option("--against", "The last release, for --max-increase.")
@click.option("--baseline", type=click.Path(), metavar="REPORT", help="The last release's JSON, in place of --against.")
@click.option(
    "--max-increase", type=float, metavar="X", help="Pass only if no more than X worse than the last release."
)
@click.option("--allow-inconclusive", is_flag=True, default=None, help="Exit 0 unless some formula fails.")
@click.option(
    "--allow-dependent", is_flag=True, default=None, help="Accept any dependence between the rows of one call."
)
@click.option(
    "--require",
    multiple=True,
    metavar="CHECK",
    help="Also fail on this check of explain, or on all. Repeat it for several.",
)
@options.ref
@click.option(
    "--method",
    type=click.Choice(["output", "subcond", "marginal"], False),
    help="The distance to test.  [default: output]",
)
@click.option("--epsilon", type=float, help="Stop as inconclusive at this half-width.  [default: use the budget]")
@options.delta
@options.max_samples
@options.sampling
@options.scheduler
@options.json_file
@options.csv_file
@click.option("--junit", "junit_path", type=options.OutputPath("junit"), help="Write JUnit XML.")
@click.option("--markdown", "markdown_path", type=options.OutputPath("markdown"), help="Write a Markdown summary.")
def command(
    json_path: str | None,
    csv_path: str | None,
    junit_path: str | None,
    markdown_path: str | None,
    jobs: int | None,
    scheduler: str | None,
    formulas: tuple[str, ...],
    suite: str | None,
    **arguments: Any,
) -> None:
    """Pass or fail a sampler on a suite of formulas, for CI.

    Exits 0 if it passes, 1 if it fails, and 3 if the budget ends before a decision.

    \b
    Examples:
      samplercheck gate a.cnf b.cnf --test cmsgen --max-tv 0.1 --junit gate.xml
      samplercheck gate --suite release.yaml --markdown summary.md
    """
    from samplercheck.audit.workers import workers
    from samplercheck.cli.output import report_on_interrupt, validate_paths, write_outputs

    _check_usage(formulas, suite, arguments["test"])
    sampling_set_paths = options.list_sampling_set_files(arguments["sampling_set"])
    if suite:
        from samplercheck.audit.suite import read_suite

        get_source = click.get_current_context().get_parameter_source
        explicit_options = {
            name: value for name, value in arguments.items() if get_source(name) is not ParameterSource.DEFAULT
        }
        loaded_suite = read_suite(suite, explicit_options)
        validate_paths([suite, *loaded_suite.files, *sampling_set_paths], loaded_suite.specs.values())
        jobs, scheduler = loaded_suite.executor_options.apply_overrides(jobs, scheduler)
    else:
        validate_paths(
            [*formulas, arguments["baseline"], *sampling_set_paths],
            [arguments[name] for name in ("test", "ref", "against")],
        )
    with workers(jobs, scheduler) as executor:
        from samplercheck.audit.gate import gate
        from samplercheck.records.gate import GateRecord
        from samplercheck.records.serialization import serialize_record
        from samplercheck.reports.progress import display_progress
        from samplercheck.reports.renderers.csv import render_csv
        from samplercheck.reports.views.error_report import render_error_report
        from samplercheck.reports.views.gate import (
            build_gate_rows,
            render_gate_junit,
            render_gate_markdown,
            render_gate_text,
        )

        def write_reports(record: GateRecord) -> None:
            write_outputs(
                render_gate_text(record),
                (json_path, lambda: serialize_record(record)),
                (csv_path, lambda: render_csv(build_gate_rows(record))),
                (junit_path, lambda: render_gate_junit(record)),
                (markdown_path, lambda: render_gate_markdown(record)),
            )

        notify = partial(click.echo, err=True)
        try:
            with report_on_interrupt(write_reports), display_progress() as progress:
                if suite:
                    record = loaded_suite.run_gate(executor, progress, notify)
                else:
                    record = gate(formulas, executor=executor, progress=progress, notify=notify, **arguments)
        except Exception as error:
            # CI displays the JUnit and Markdown files, so write the error to them even without an earlier report.
            render = partial(render_error_report, command_name="gate", **describe_failure(error)._asdict())
            with contextlib.suppress(InputError):
                write_outputs("", (junit_path, partial(render, "junit")), (markdown_path, partial(render, "markdown")))
            raise
        write_reports(record)
    click.get_current_context().exit(0 if record.is_accepted else _EXIT_CODES[record.verdict])


def _check_usage(formulas: tuple[str, ...], suite: str | None, test: str | None) -> None:
    for path in formulas:
        if path.lower().endswith((".yaml", ".yml")):
            raise click.UsageError(f"{path} is not a formula. For a suite, pass --suite {path}.")
    if bool(formulas) == bool(suite):
        raise click.UsageError("Give either formulas or --suite FILE.")
    if not suite and test is None:
        raise click.UsageError("Missing option '--test'.")
