"""`samplercheck ising`"""

from typing import Any

import click

from samplercheck.cli import options
from samplercheck.cli.command import Command
from samplercheck.cli.output import UNRELIABLE_EXIT_CODE, validate_paths, write_outputs


@click.command("ising", cls=Command, short_help="Divergences between two Ising models.")
@click.argument("nu", type=click.Path())
@click.argument("mu", type=click.Path())
@click.option(
    "--divergence",
    "divergence_names",
    metavar="NAME",
    multiple=True,
    help="tv, kl, reverse-kl, js, hellinger2, pearson, chi:A, alpha:A or renyi:A. Repeat it for several."
    "  [default: tv, kl, hellinger2]",
)
@options.create_epsilon_option(0.01, "Relative error to reach.")
@options.delta
@click.option("--beta", type=float, help="Inverse temperature for dimod, COO and Gset files.")
@click.option("--nu-beta", type=float, help="Inverse temperature for NU, if it differs from --beta.")
@click.option("--format", metavar="NAME", help="json, uai, dimod, coo or gset.  [default: from the content]")
@click.option(
    "--oracle",
    metavar="NAME",
    default="auto",
    help="Force sampling by mcmc, glauber, swendsen-wang, cftp or elimination.  [default: exact if it fits]",
)
@click.option("--max-samples", type=options.CountType(), help="Sample budget, including pilot runs.  [default: 3e7]")
@click.option("--timeout", type=float, metavar="SECONDS", help="Stop sampling after this long, and report.")
@options.seed
@options.jobs
@options.json_file
@options.csv_file
def command(
    nu: str, mu: str, divergence_names: tuple[str, ...], json_path: str | None, csv_path: str | None, **settings: Any
) -> None:
    """Compute divergences D(NU || MU) between two Ising models, exactly or to a relative error.

    Each result states its basis: exact, iid or mcmc. If the checks fail it is unreliable, and the exit code is 3.

    \b
    Examples:
      samplercheck ising nu.json mu.json --divergence kl --divergence renyi:2
      samplercheck ising graph.gset graph.gset --nu-beta 0.21 --beta 0.2
    """
    from samplercheck.audit.ising import DEFAULT_DIVERGENCES, ising_divergences
    from samplercheck.records.serialization import serialize_record
    from samplercheck.reports.renderers.csv import render_csv
    from samplercheck.reports.views.ising import build_ising_rows, render_ising_text

    validate_paths([nu, mu])
    record = ising_divergences(
        nu,
        mu,
        [name for argument in divergence_names for name in argument.split(",")] or DEFAULT_DIVERGENCES,
        **settings,
    )
    write_outputs(
        render_ising_text(record),
        (json_path, lambda: serialize_record(record)),
        (csv_path, lambda: render_csv(build_ising_rows(record))),
    )
    if not record.is_reliable:
        click.get_current_context().exit(UNRELIABLE_EXIT_CODE)
