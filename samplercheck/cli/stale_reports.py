"""Keeps the report of an earlier run from being read as the result of this run.

Before the options are validated, each earlier report is renamed to a backup and a placeholder takes its path, so
that even SIGKILL leaves no earlier result there. The run replaces the placeholder with its report or its error.
"""

import contextlib
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import click

from samplercheck.cli.failures import describe_failure
from samplercheck.core.errors import InputError
from samplercheck.core.files import write_output
from samplercheck.records.format_detection import detect_format, is_error_report

BACKUP_SUFFIX = ".samplercheck-backup"

_FORMULA_FORMAT = "unedited fuzz formula"
_FORMATS_WITHOUT_PLACEHOLDER = ("plot", _FORMULA_FORMAT)
_PENDING_MESSAGE = "The run has no result: it is still running, or it was killed."


class StaleReports:
    def __init__(self, command_name: str) -> None:
        self._command_name = command_name
        self._formats: dict[Path, str] = {}

    def invalidate(self, path: str, formats: Sequence[str]) -> None:
        """Do nothing unless `path` is a report in one of `formats`."""
        report_format = detect_format(path, formats)
        if report_format is None:
            return
        target = Path(path).resolve()
        self._formats[target] = report_format
        if is_error_report(target):
            self._write_error(target, _PENDING_MESSAGE, None)
            return
        backup = target.replace(_get_backup_path(target))
        if report_format not in _FORMATS_WITHOUT_PLACEHOLDER:
            self._write_error(target, _PENDING_MESSAGE, None)
            shutil.copymode(backup, target)

    def record_failure(self, error: BaseException) -> None:
        """Put the error in each report that the run did not write. A failed write leaves the placeholder."""
        self.report_moved_formulas()
        for target in self._formats:
            with contextlib.suppress(InputError, OSError):
                if is_error_report(target):
                    self._write_error(target, *describe_failure(error))

    def report_moved_formulas(self) -> None:
        """Say on stderr where each earlier formula is that the run did not replace, since no placeholder says it."""
        for target, report_format in self._formats.items():
            if report_format == _FORMULA_FORMAT and not target.exists():
                with contextlib.suppress(OSError):
                    click.echo(f"The formula of an earlier run was moved to {_get_backup_path(target)}.", err=True)

    def delete_backups(self) -> None:
        """Delete the backup of each report that the run did write."""
        for target in self._formats:
            with contextlib.suppress(OSError):
                if not is_error_report(target):
                    _get_backup_path(target).unlink()

    def _write_error(self, target: Path, message: str, exit_code: int | None) -> None:
        # Imported here, so that `--help` does not load rich.
        from samplercheck.reports.views.error_report import render_error_report

        if _get_backup_path(target).exists():
            message += f"\nThe report of an earlier run is in {_get_backup_path(target).name}."
        write_output(target, render_error_report(self._formats[target], self._command_name, message, exit_code))


def find_option_values(arguments: Sequence[str], options: Mapping[str, object]) -> Iterator[tuple[str, str]]:
    """Yield each (option, value) of `options` in `arguments`, also if click cannot parse the command line."""
    for argument, next_argument in zip(arguments, [*arguments[1:], ""], strict=False):
        if argument == "--":
            return
        option, separator, value = argument.partition("=")
        if option in options:
            yield option, value if separator else next_argument


def _get_backup_path(target: Path) -> Path:
    return target.with_name(target.name + BACKUP_SUFFIX)
