"""The `samplercheck` command: its subcommands, and failures as exit codes."""

import atexit
import contextlib
import gc
import importlib
import os
import signal
import sys
from collections.abc import Iterator
from typing import Any

import click

from samplercheck.cli.failures import describe_failure
from samplercheck.runtime.resource_limits import check_address_space_for_imports
from samplercheck.version import __version__

COMMANDS = ("tv", "gate", "explain", "fuzz", "batch", "report", "sample", "samplers", "ising")
_GC_ALLOCATION_THRESHOLD = 50_000


class CommandGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return importlib.import_module(f"samplercheck.cli.{cmd_name}").command if cmd_name in COMMANDS else None

    def make_context(self, *arguments: Any, **keywords: Any) -> click.Context:
        # --help and --version write their output during this call, which can fail.
        with _convert_failures_to_exit_codes():
            return super().make_context(*arguments, **keywords)

    def invoke(self, ctx: click.Context) -> Any:
        for signal_number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(signal_number, signal.default_int_handler)
        # Idle BLAS threads in this process would busy-wait on the cores that the workers need.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        # With the defaults, the garbage collector repeatedly traverses the imported modules, and again at exit.
        gc.set_threshold(_GC_ALLOCATION_THRESHOLD)
        atexit.register(gc.freeze)
        with _convert_failures_to_exit_codes():
            check_address_space_for_imports()
            return super().invoke(ctx)


@contextlib.contextmanager
def _convert_failures_to_exit_codes() -> Iterator[None]:
    try:
        yield
    except click.exceptions.Exit:
        raise
    except BaseException as error:
        # This includes SystemExit: commands exit through their context, so it comes from a library or a plugin.
        message, exit_code = describe_failure(error)
        with contextlib.suppress(OSError):
            if isinstance(error, click.UsageError):
                error.show()
            else:
                click.echo(message, err=True)
        _flush_standard_streams()
        sys.exit(exit_code)


def _flush_standard_streams() -> None:
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            # Python flushes again at exit, which would print a second error and change the exit code.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


@click.group(cls=CommandGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="samplercheck")
def main() -> None:
    """Measure how far a sampler is from the distribution it claims.

    \b
    Example:
      samplercheck tv formula.cnf --ref waps --test cmsgen
    """
