"""`assert_close`: a gate as one line of a test."""

from typing import Any

from samplercheck.audit.gate import gate
from samplercheck.audit.workers import get_shared_workers
from samplercheck.engine.builder import ProblemSource, SamplerSource
from samplercheck.records.gate import GateRecord
from samplercheck.reports.views.gate import format_failure_message


def assert_close(
    formula: ProblemSource, test: SamplerSource, max_tv: float | None = None, **options: Any
) -> GateRecord:
    """Assert that `gate` passes the sampler. All calls share one set of workers, unless `options` names others.

    Args:
        formula: A problem, or a list of problems.
        test: The sampler under test.
        max_tv: The limit on the distance. Default: 0.05, unless `max_increase` is given.
        **options: Any other argument of `gate`.

    Returns:
        The gate's record.

    Raises:
        AssertionError: The gate failed or, without `allow_inconclusive`, was undecided. The message holds the
            interval, the witness and the seed.
    """
    __tracebackhide__ = True
    if max_tv is None and options.get("max_increase") is None:
        max_tv = 0.05
    if options.get("jobs") is None and options.get("executor") is None:
        options["executor"] = get_shared_workers()
    record = gate(formula, test, max_tv=max_tv, **options)
    if not record.is_accepted:
        raise AssertionError(format_failure_message(record))
    return record
