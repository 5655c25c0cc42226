"""The message and the exit code for each exception. Exit code 1 means a failed gate, so no exception maps to it."""

import os
import traceback
from typing import NamedTuple

import click

from samplercheck.core.errors import INTERNAL_ERROR_EXIT_CODE, InputError, SamplerCheckError
from samplercheck.runtime.resource_limits import describe_memory_limits

INTERRUPTED_EXIT_CODE = 130
TRACEBACK_VARIABLE = "SAMPLERCHECK_TRACEBACK"


class CommandFailure(NamedTuple):
    message: str
    exit_code: int


def describe_failure(error: BaseException) -> CommandFailure:
    """Return the message and exit code for `error`. An unexpected exception is an internal error."""
    match error:
        case KeyboardInterrupt() | click.Abort():
            return CommandFailure("Interrupted.", INTERRUPTED_EXIT_CODE)
        case SamplerCheckError():
            return CommandFailure(f"Error: {error}", error.exit_code)
        case click.ClickException():
            return CommandFailure(f"Error: {error.format_message()}", InputError.exit_code)
        case MemoryError():
            advice = f"Try smaller input, fewer --jobs, or a lower --max-samples. {describe_memory_limits()}".rstrip()
            return CommandFailure(f"Error: out of memory. {advice}", InputError.exit_code)
        case OSError():
            return CommandFailure(f"Error: {error}", InputError.exit_code)
    summary = f"{type(error).__name__}: {error}".splitlines()[0][:300]
    if os.environ.get(TRACEBACK_VARIABLE):
        details = "".join(traceback.format_exception(error)).rstrip()
    else:
        details = f"To print the traceback, run the command again with {TRACEBACK_VARIABLE}=1 in the environment."
    # Under a memory limit, loading a library or starting a thread fails with an arbitrary exception.
    message = f"Internal error: {summary}\n{details}\n{describe_memory_limits()}".rstrip()
    return CommandFailure(message, INTERNAL_ERROR_EXIT_CODE)
