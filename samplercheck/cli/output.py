"""Validates the output paths, and writes a result to its files and to stdout."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import click

from samplercheck.cli.options import OutputPath
from samplercheck.core.errors import InputError, Interrupted
from samplercheck.core.files import STDOUT, FilePath, is_stdout, validate_output_paths, write_output
from samplercheck.records.format_detection import check_replaceable
from samplercheck.samplers.spec import SamplerSpec

UNRELIABLE_EXIT_CODE = 3
"""The exit code for an Ising result that failed its checks."""


def validate_paths(inputs: Iterable[FilePath | None] = (), specs: Iterable[str | None] = ()) -> None:
    """Check every output option of the current command, before any work. Files that `specs` name are inputs too."""
    context = click.get_current_context()
    outputs = [
        (context.params[str(parameter.name)], parameter.type.formats)
        for parameter in context.command.params
        if isinstance(parameter.type, OutputPath)
    ]
    spec_paths = [path for spec in specs if spec for path in SamplerSpec.parse(spec).list_candidate_paths()]
    validate_output_paths([path for path, _ in outputs], [*inputs, *spec_paths])
    for path, formats in outputs:
        check_replaceable(path, formats)


@contextlib.contextmanager
def report_on_interrupt(write_reports: Callable[[Any], None]) -> Iterator[None]:
    """On Ctrl-C, pass the partial record to `write_reports`, then re-raise, so that the exit code is 130."""
    try:
        yield
    except Interrupted as interrupt:
        write_reports(interrupt.record)
        raise


def render_html(record: Any) -> str:
    """Return the page of one `tv` or `explain` record. The import is deferred, because most runs write none."""
    from samplercheck.reports.renderers.html import render_html_report

    return render_html_report([record])


def write_outputs(summary: str, *files: tuple[str | None, Callable[[], str | bytes]]) -> None:
    """Write each (path, render) of `files` whose path is not None, and `summary` unless a path is stdout.

    One failed write does not stop the others, so a full disk or closed pipe does not lose a long run.

    Raises:
        InputError: A write failed. The message lists every failure.
    """
    outputs = [(path, render) for path, render in files if path is not None]
    if not any(is_stdout(path) for path, _ in outputs):
        outputs.append((STDOUT, lambda: summary))
    failures = []
    for path, render in outputs:
        try:
            write_output(path, render())
        except InputError as error:
            failures.append(str(error))
    if failures:
        raise InputError("\n".join(failures))
