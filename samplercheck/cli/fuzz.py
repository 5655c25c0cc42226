"""`samplercheck fuzz`"""

from functools import partial
from typing import Any

import click

from samplercheck.cli import options
from samplercheck.cli.command import Command

_FIND_EXIT_CODE = 1


@click.command("fuzz", cls=Command)
@options.create_test_option()
@click.option("--max-tv", type=float, metavar="X", required=True, help="Search for an output distance above X.")
@click.option(
    "--out",
    "out_path",
    type=options.OutputPath("unedited fuzz formula"),
    metavar="FILE",
    help="Write the formula that is found, as DIMACS.  [default: print it]",
)
@click.option(
    "--features",
    metavar="LIST",
    help="What the sampler supports, of weights, xors and projection; or none.  "
    "[default: what a bundled sampler supports; none for your own]",
)
@click.option("--delta", type=float, default=0.05, show_default=True, help="Probability of a false find.")
@click.option("--max-samples", type=options.CountType(), help="Budget of the search.  [default: 5e5]")
@options.seed
@options.jobs
@click.option("--batch", type=options.CountType(), help="Rows per call.  [default: set by the sampler]")
@click.option("--timeout", type=float, metavar="SECONDS", help="Limit for the whole run.  [default: 3600]")
@click.option("--call-timeout", type=float, metavar="SECONDS", help="Limit for one call of a sampler.  [default: 120]")
@click.option("--pace", is_flag=True, default=None, help="One call per second, for a sampler seeded by the clock.")
@options.scheduler
@options.json_file
def command(
    out_path: str | None, json_path: str | None, jobs: int | None, scheduler: str | None, **arguments: Any
) -> None:
    """Search for a small formula on which a sampler is wrong.

    Exits 1 if it finds a distance above X, an invalid row or a crash, and 0 if it finds none.

    \b
    Example:
      samplercheck fuzz --test cmsgen --max-tv 0.2 --out worst.cnf
    """
    from samplercheck.audit.workers import workers
    from samplercheck.cli.output import validate_paths, write_outputs
    from samplercheck.core.files import is_stdout, is_stream, write_output

    validate_paths(specs=[arguments["test"]])
    with workers(jobs, scheduler) as executor:
        from samplercheck.audit.fuzz import fuzz
        from samplercheck.records.serialization import serialize_record
        from samplercheck.reports.views.fuzz import render_fuzz_text, set_formula_path

        record = fuzz(executor=executor, notify=partial(click.echo, err=True), **arguments)
    try:
        if record.find and out_path:
            write_output(out_path, record.find.dimacs)
            if not is_stream(out_path):
                record = set_formula_path(record, out_path)
    finally:
        # After a failed write the summary holds the formula, so the find is not lost.
        summary = "" if out_path and is_stdout(out_path) else render_fuzz_text(record)
        write_outputs(summary, (json_path, lambda: serialize_record(record)))
    context = click.get_current_context()
    context.obj.report_moved_formulas()
    context.exit(_FIND_EXIT_CODE if record.find else 0)
