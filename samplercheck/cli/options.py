"""Options that several commands share. This module has no slow imports, so that `--help` is fast."""

from collections.abc import Callable
from typing import Any

import click
from click.shell_completion import CompletionItem

Decorator = Callable[[Any], Any]


class CountType(click.ParamType):
    """A positive integer, which may be written in scientific notation (1e6)."""

    name = "count"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        number = click.FLOAT.convert(value, param, ctx)
        if not (number >= 1 and number.is_integer()):
            self.fail(f"{value} is not a positive whole number", param, ctx)
        return int(number)


class SamplerSpecType(click.types.StringParamType):
    name = "spec"

    def shell_complete(self, ctx: click.Context, param: click.Parameter, incomplete: str) -> list[CompletionItem]:
        from samplercheck.samplers.registry import list_sampler_names

        return [CompletionItem(name) for name in list_sampler_names() if name.startswith(incomplete.lower())]


class OutputPath(click.Path):
    """An output file. It may replace only samplercheck's output in one of `formats`, see `format_detection`."""

    def __init__(self, *formats: str, is_report: bool = True) -> None:
        """With `is_report`, the earlier file is invalidated when the command starts."""
        super().__init__(allow_dash=True, readable=False)
        self.formats, self.is_report = formats, is_report


def list_sampling_set_files(sampling_set: str | None) -> list[str]:
    """Return the input file that the value of `--sampling-set` names, if any."""
    return [sampling_set[1:]] if sampling_set and sampling_set.startswith("@") else []


def combine_options(*decorators: Decorator) -> Decorator:
    def apply_decorators(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply_decorators


def create_epsilon_option(default: float, help_text: str) -> Decorator:
    return click.option("--epsilon", type=float, default=default, show_default=True, help=help_text)


delta = click.option(
    "--delta", type=float, default=0.05, show_default=True, help="Probability that an interval misses."
)
seed = click.option("--seed", type=int, help="Seed of the run.  [default: random, and recorded]")
jobs = click.option("--jobs", type=CountType(), help="Cores to use.  [default: all that this process may use]")
scheduler = click.option("--scheduler", metavar="ADDRESS", help="Run the work on this Dask cluster.")
json_file = click.option("--json", "json_path", type=OutputPath("json"), help="Write JSON; - is stdout.")
csv_file = click.option("--csv", "csv_path", type=OutputPath("csv"), help="Write CSV; - is stdout.")
html_file = click.option(
    "--html", "html_path", type=OutputPath("html"), help="Write a page that shows where the bias is."
)


def create_sampler_option(name: str, help_text: str, **settings: Any) -> Decorator:
    return click.option(name, type=SamplerSpecType(), show_default=True, help=help_text, **settings)


def create_test_option(*, required: bool = True) -> Decorator:
    return create_sampler_option("--test", "The sampler to audit; see `samplercheck samplers`.", required=required)


ref = create_sampler_option("--ref", "The reference sampler.", default="waps")


def _create_seconds_option(name: str, help_text: str) -> Decorator:
    return click.option(name, type=float, metavar="SECONDS", help=help_text)


sampling = combine_options(
    seed,
    jobs,
    click.option("--batch", type=CountType(), help="Rows per call.  [default: set by the sampler]"),
    _create_seconds_option("--timeout", "Limit for the whole run.  [default: 3600]"),
    _create_seconds_option("--call-timeout", "Limit for one call of a sampler.  [default: 120]"),
    _create_seconds_option(
        "--compile-timeout", "Limit for compiling the exact reference.  [default: 30; 120 where mcmc cannot replace it]"
    ),
    click.option("--pace", is_flag=True, default=None, help="One call per second, for a sampler seeded by the clock."),
    click.option("--beta", type=float, help="Inverse temperature, for an Ising file that has none."),
    click.option("--format", metavar="NAME", help="Read the file as an Ising model in this format."),
    click.option(
        "--sampling-set",
        metavar="LIST",
        help="Replace the sampling set: names or numbers, or @FILE.",
    ),
)
max_samples = click.option("--max-samples", type=CountType(), help="Budget for one formula.  [default: 2e7]")
