"""The base class of every subcommand."""

import contextlib
from collections import Counter
from collections.abc import Iterator
from typing import Any

import click

from samplercheck.cli.options import OutputPath
from samplercheck.cli.stale_reports import StaleReports, find_option_values


class Command(click.Command):
    """Refuses a repeated single-valued option, and invalidates the earlier reports at the output paths."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if ctx.resilient_parsing:
            # Shell completion parses the command line, and must not change files.
            return super().parse_args(ctx, args)
        ctx.obj = StaleReports(str(self.name))
        with _record_outcome(ctx.obj):
            if not set(args) & set(ctx.help_option_names):
                self._invalidate_reports(ctx.obj, args)
            self._check_repeated_options(ctx, args)
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with _record_outcome(ctx.obj):
                return super().invoke(ctx)
        finally:
            ctx.obj.delete_backups()

    def _invalidate_reports(self, reports: StaleReports, arguments: list[str]) -> None:
        formats = {
            option: parameter.type.formats
            for parameter in self.params
            if isinstance(parameter.type, OutputPath) and parameter.type.is_report
            for option in parameter.opts
        }
        failures = []
        for option, path in find_option_values(arguments, formats):
            try:
                reports.invalidate(path, formats[option])
            except OSError as error:
                failures.append(f"cannot replace the report of an earlier run, {path}: {error.strerror}")
        if failures:
            raise click.ClickException("\n".join(failures))

    def _check_repeated_options(self, ctx: click.Context, arguments: list[str]) -> None:
        _, _, occurrences = self.make_parser(ctx).parse_args(list(arguments))
        for parameter, count in Counter(occurrences).items():
            if count > 1 and isinstance(parameter, click.Option) and not (parameter.multiple or parameter.is_flag):
                raise click.UsageError(
                    f"Option '{parameter.opts[0]}' takes one value, and is given {count} times.", ctx
                )


@contextlib.contextmanager
def _record_outcome(reports: StaleReports) -> Iterator[None]:
    try:
        yield
    except click.exceptions.Exit:
        raise
    except BaseException as error:
        reports.record_failure(error)
        raise
