"""`samplercheck samplers`"""

import click

from samplercheck.cli import options
from samplercheck.cli.command import Command


@click.command("samplers", cls=Command)
@click.option(
    "--json", "json_path", type=options.OutputPath("sampler list", is_report=False), help="Write JSON; - is stdout."
)
def command(json_path: str | None) -> None:
    """List the samplers: which are installed, what each supports, and how to install the others.

    \b
    Example:
      samplercheck samplers
    """
    from samplercheck.audit.samplers import available_samplers
    from samplercheck.cli.output import validate_paths, write_outputs
    from samplercheck.records.serialization import serialize_record
    from samplercheck.reports.views.samplers import render_samplers_text

    validate_paths()
    catalog = available_samplers()
    write_outputs(render_samplers_text(catalog), (json_path, lambda: serialize_record(catalog)))
