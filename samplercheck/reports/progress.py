"""The progress of a run on stderr: a live display on a terminal, and periodic log lines otherwise."""

import contextlib
import time
from collections.abc import Iterator, Sequence

from rich.live import Live
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from samplercheck.records.progress import Progress, ProgressCallback
from samplercheck.reports import number_format
from samplercheck.reports.renderers.terminal import create_console

_BAR_WIDTH = 24
_MIN_LOG_INTERVAL_SECONDS = 5.0


@contextlib.contextmanager
def display_progress() -> Iterator[ProgressCallback]:
    """Yield a callback that displays the current intervals. A live display is erased on exit."""
    console = create_console(stderr=True)
    if console.is_terminal and not console.is_dumb_terminal:
        with Live(
            Spinner("dots", "Preparing the reference"), console=console, transient=True, redirect_stdout=False
        ) as live:
            yield lambda states: live.update(_build_table(states))
        return
    next_log_time = time.monotonic() + _MIN_LOG_INTERVAL_SECONDS

    def log_progress(states: Sequence[Progress]) -> None:
        nonlocal next_log_time
        if states and time.monotonic() >= next_log_time:
            next_log_time = time.monotonic() + max(
                _MIN_LOG_INTERVAL_SECONDS, max(progress.seconds for progress in states) / 5
            )
            console.print("; ".join(map(_format_log_entry, states)))

    yield log_progress


def _build_table(states: Sequence[Progress]) -> Table:
    table = Table.grid(padding=(0, 2))
    for progress in states:
        start = min(_BAR_WIDTH - 1, int(progress.lower * _BAR_WIDTH))
        length = max(1, round(progress.upper * _BAR_WIDTH) - start)
        bar = Text.assemble(("─" * start, "dim"), ("━" * length, "cyan"), ("─" * (_BAR_WIDTH - start - length), "dim"))
        table.add_row(progress.name, bar, *_format_cells(progress))
    return table


def _format_log_entry(progress: Progress) -> str:
    return f"{progress.name} {', '.join(filter(None, _format_cells(progress)))}"


def _format_cells(progress: Progress) -> list[str]:
    if progress.stopped:
        status = "done"
    elif progress.seconds_left:
        qualifier = "at most" if progress.may_stop_early else "about"
        status = f"{qualifier} {number_format.format_duration(progress.seconds_left)} left"
    else:
        status = ""
    return [
        number_format.format_interval(progress.lower, progress.upper),
        f"{number_format.format_count(progress.samples)} samples",
        status,
    ]
