"""`samplercheck report`"""

import click

from samplercheck.cli import options
from samplercheck.cli.command import Command
from samplercheck.records.tv import DISTANCE_KINDS
from samplercheck.reports.formats import REPORT_FORMATS, render_report, select_format
from samplercheck.reports.report_options import TABLE_NAMES, ReportOptions

_REPLACEABLE_FORMATS = [name for name, report_format in REPORT_FORMATS.items() if report_format.has_signature]


@click.command("report", cls=Command)
@click.argument("results", metavar="DIR_OR_JSON...", nargs=-1, required=True, type=click.Path())
@click.option(
    "--format",
    "format_name",
    type=click.Choice(list(REPORT_FORMATS), False),
    help="[default: from the suffix of --out, or table]",
)
@click.option(
    "--out", type=options.OutputPath(*_REPLACEABLE_FORMATS), metavar="FILE", help="The output file.  [default: stdout]"
)
@click.option("--table", type=click.Choice(TABLE_NAMES, False), help="Only this table.  [default: all that apply]")
@click.option("--columns", metavar="LIST", help="Only these columns: headings with commas between them.")
@click.option(
    "--rank-by",
    type=click.Choice(list(DISTANCE_KINDS), False),
    help="The distance of the ranking and its plots.  [default: the one with the most two-sided intervals]",
)
@click.option(
    "--delta",
    type=float,
    help="Rank only if all intervals hold together with probability 1 - delta.  [default: the batch's, or 0.05]",
)
@click.option(
    "--plot", type=options.OutputPath("plot"), metavar="FILE", help="Also draw the intervals: .png, .svg or .pdf."
)
@click.option(
    "--plot-by",
    type=click.Choice(["benchmark", "dimensions", "truth", "formula", "throughput"], False),
    default="benchmark",
    show_default=True,
    help="What to draw them against. The truth is the narrowest run of the same distance. "
    "formula and throughput show the ranking's distance, with seeds pooled.",
)
def command(
    results: tuple[str, ...],
    format_name: str | None,
    out: str | None,
    table: str | None,
    columns: str | None,
    rank_by: str | None,
    delta: float | None,
    plot: str | None,
    plot_by: str,
) -> None:
    """Make a table, a page or a plot from saved results.

    It reads batch directories, and the JSON of tv, gate, explain, ising and batch.

    \b
    Example:
      samplercheck report runs/nightly old.json --format markdown --plot distances.png
      samplercheck report runs/nightly --table ranking --columns answered,wins-ties-losses,rows/s --out ranking.tex
    """
    from samplercheck.audit.results import list_result_files, load_results
    from samplercheck.cli.output import validate_paths, write_outputs
    from samplercheck.core.files import STDOUT

    format_name = format_name or select_format(out)
    validate_paths(list_result_files(results))
    record = load_results(results)
    column_names = tuple(name.strip() for name in (columns or "").split(",") if name.strip())
    report_options = ReportOptions(table, column_names, rank_by, delta)
    text = render_report(record, format_name, report_options)
    image = b""
    if plot:
        from samplercheck.reports.charts.figures import render_plot

        image = render_plot(record, plot_by, plot, report_options)
    write_outputs(f"Wrote {out}.\n", (plot, lambda: image), (out or STDOUT, lambda: text))
    if not REPORT_FORMATS[format_name].lists_failures and (record.failures or record.unfinished):
        click.echo(f"Not in it: {len(record.failures)} failed and {record.unfinished} unfinished jobs.", err=True)
