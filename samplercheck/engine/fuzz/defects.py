"""The defects that need no statistics: a failed call, an invalid row, and ignored unit clauses."""

import re
from dataclasses import replace
from typing import NamedTuple

from samplercheck.cnf.solver_support import SolverSupport
from samplercheck.core.subcube import Rows, row_to_subcube
from samplercheck.engine.fuzz.candidate import Candidate
from samplercheck.problems.base import Problem
from samplercheck.records.fuzz import FailedCall, FindKind
from samplercheck.records.tv import InvalidExample
from samplercheck.runtime.subprocesses import describe_exit
from samplercheck.runtime.worker_process import OUTPUT_LIMIT_EXIT_CODE, TIMEOUT_EXIT_CODE, WorkerExitError
from samplercheck.session.counters import InvalidRow
from samplercheck.session.errors import SamplerCall, SamplerCallError

_ENVIRONMENT_FAILURE = re.compile(
    r"ran past the \S+ s limit|could not be started|ModuleNotFoundError|ImportError|No space left on device"
)
_MIN_IGNORED_UNIT_FRACTION = 0.1


class Defect(NamedTuple):
    kind: FindKind
    failed_call: FailedCall | None = None
    invalid_example: InvalidExample | None = None

    @property
    def signature(self) -> tuple[str, str]:
        """Equal for two instances of one defect, so that shrinking does not move to another."""
        reason = self.failed_call.reason if self.failed_call else ""
        return self.kind, re.sub(r"\d+", "", reason.partition(":")[0])

    def matches(self, other: "Defect | None") -> bool:
        return other is not None and other.signature == self.signature


def classify_failure(error: BaseException | None) -> Defect | None:
    """Return the crash that `error` reports, or None if it is no failed call or the formula may not be its cause.

    A timeout is no crash: it depends on the machine and its load.
    """
    if isinstance(error, SamplerCallError):
        call, reason = error.call, error.reason
    elif isinstance(error, WorkerExitError) and error.return_code not in (TIMEOUT_EXIT_CODE, OUTPUT_LIMIT_EXIT_CODE):
        call, reason = error.active_call, describe_exit(error.return_code)
    else:
        return None
    if not isinstance(call, SamplerCall) or _ENVIRONMENT_FAILURE.search(f"{reason}\n{error.log}"):
        return None
    return Defect("crash", failed_call=FailedCall(reason, error.log, call.seed))


def classify_invalid_rows(
    candidate: Candidate, problem: Problem, first_row: InvalidRow, invalid_rows: Rows, row_count: int
) -> Defect:
    """Return the defect of a sampler that returned `invalid_rows` among `row_count` rows."""
    clause, constraint = problem.find_violation(first_row.row) or (None, None)
    example = InvalidExample(
        literals=problem.get_user_literals(row_to_subcube(first_row.row)),
        call_seed=first_row.call_seed,
        clause=clause,
        constraint=constraint,
    )
    without_units = replace(candidate, clauses=tuple(clause for clause in candidate.clauses if len(clause) > 1))
    ignores_units = (
        without_units.is_well_formed
        and len(invalid_rows) >= _MIN_IGNORED_UNIT_FRACTION * row_count
        and SolverSupport(without_units.build_formula()).contains_rows(invalid_rows).all()
    )
    return Defect("ignored unit clauses" if ignores_units else "invalid row", invalid_example=example)
