"""`samplercheck sample`"""

from typing import Any

import click

from samplercheck.cli import options
from samplercheck.cli.command import Command


@click.command("sample", cls=Command)
@click.argument("formula", type=click.Path())
@options.create_sampler_option("--sampler", "The sampler to draw from.", default="waps")
@click.option("--count", type=options.CountType(), default=10, show_default=True)
@click.option(
    "--given",
    default="",
    metavar="LITERALS",
    help="Fix these literals or conditions, such as '3 -17', 'auth !tls' or 'level >= 4, a < b'.",
)
@click.option("--call-seed", type=click.IntRange(1, 2**31 - 2), help="Make one call, with exactly this seed.")
@click.option(
    "--out", default="-", type=options.OutputPath("samples", is_report=False), help="Write here.  [default: stdout]"
)
@options.sampling
def command(out: str, given: str, jobs: int | None, **arguments: Any) -> None:
    """Draw samples: one per line, as signed literals, or as CSV for --out FILE.csv and integer fields.

    \b
    Example:
      samplercheck sample formula.cnf --sampler waps --count 1000 --out samples.txt
    """
    from samplercheck.audit.workers import workers
    from samplercheck.cli.output import validate_paths
    from samplercheck.core.files import write_output

    input_paths = [arguments["formula"], *options.list_sampling_set_files(arguments["sampling_set"])]
    validate_paths(input_paths, [arguments["sampler"]])
    with workers(jobs) as executor:
        from samplercheck.audit.sample import sample
        from samplercheck.reports.renderers.field_values import render_value_lines
        from samplercheck.reports.renderers.literals import render_sample_lines
        from samplercheck.reports.renderers.variable_values import render_bit_lines

        samples = sample(executor=executor, given=given, **arguments)
    if samples.field_layout:
        write_output(out, render_value_lines(samples.packed, samples.field_layout))
    else:
        write_output(out, render_bit_lines(samples) if out.lower().endswith(".csv") else render_sample_lines(samples))
    if samples.invalid:
        click.echo(f"Warning: {samples.invalid:,} of the samples drawn break the formula.", err=True)
    if arguments["seed"] is None and arguments["call_seed"] is None:
        click.echo(f"Seed {samples.seed}.", err=True)
