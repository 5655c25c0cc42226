"""Turns a failed call into an error that says what happened, keeps the input, and gives the command to repeat it."""

import contextlib
import shlex
import tempfile
import textwrap
from collections.abc import Iterator, Mapping
from pathlib import Path

from samplercheck.checks.formatting import format_subcube
from samplercheck.core.errors import SamplerError
from samplercheck.runtime.subprocesses import describe_exit
from samplercheck.runtime.worker_process import (
    MAX_LOG_BYTES,
    OUTPUT_LIMIT_EXIT_CODE,
    TIMEOUT_EXIT_CODE,
    WorkerExitError,
)
from samplercheck.samplers.adapter import Adapter, Request
from samplercheck.session.errors import SamplerCall, SamplerCallError


@contextlib.contextmanager
def translate_call_errors(samplers: Mapping[str, tuple[Request, Adapter]]) -> Iterator[None]:
    """Convert a failed call into a SamplerError with a reproduction command. `samplers` is keyed by role."""
    try:
        yield
    except WorkerExitError as error:
        if not isinstance(error.active_call, SamplerCall):
            raise
        request, adapter = samplers[error.active_call.role]
        limit_reasons = {
            TIMEOUT_EXIT_CODE: f"ran past the {request.call_timeout:g} s limit",
            OUTPUT_LIMIT_EXIT_CODE: f"wrote more than {MAX_LOG_BYTES >> 20} MiB",
        }
        reason = limit_reasons.get(error.return_code, describe_exit(error.return_code))
        raise _build_sampler_error(request, adapter, error.active_call, reason, error.log) from None
    except SamplerCallError as error:
        if error.call is None:
            raise
        raise _build_sampler_error(*samplers[error.call.role], error.call, error.reason, error.log) from error.__cause__


def _build_sampler_error(request: Request, adapter: Adapter, call: SamplerCall, reason: str, log: str) -> SamplerError:
    subcube_text = f", {len(call.subcube)} of its variables fixed" if call.subcube else ""
    if call.subcube and request.problem.field_names:
        subcube_text = f", given {format_subcube(request.problem, call.subcube)}"
    lines = [f"{request.spec} {reason} (on {request.problem.path}, seed {call.seed}{subcube_text})."]
    if log:
        lines += ["  Its last output:", textwrap.indent(log, "    | ", lambda _: True)]
    if "s limit" in reason:
        lines.append("  If it is only slow, raise --call-timeout or lower --batch.")
    if request.spec.source:
        given = request.problem.format_given(call.subcube)
        arguments = f"count={call.row_count}, call_seed={call.seed}, given={given}"
        return SamplerError(
            "\n".join([*lines, f"  Reproduce with: samplercheck.sample(problem, sampler, {arguments})"])
        )
    directory = Path(tempfile.mkdtemp(prefix="samplercheck-failure-"))
    command = adapter.save_failed_call(directory, call.subcube, call.row_count, call.seed) or shlex.join(
        [
            *("samplercheck", "sample", *request.problem.save_failed_input(directory, call.subcube)),
            *("--sampler", str(request.spec), "--count", str(call.row_count), "--call-seed", str(call.seed)),
            *("--call-timeout", f"{request.call_timeout:g}"),
        ]
    )
    return SamplerError("\n".join([*lines, f"  The input is kept in {directory}", f"  Reproduce with: {command}"]))
