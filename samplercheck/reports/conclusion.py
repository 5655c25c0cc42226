"""The main result of a record, in one sentence."""

from typing import Literal, NamedTuple

from samplercheck.core.formatting import format_proportions
from samplercheck.records.explain import ExplainRecord
from samplercheck.records.gate import GateResult
from samplercheck.records.tv import DISTANCE_KINDS, Distance, TvRecord, Witness
from samplercheck.reports import number_format

ConclusionStatus = Literal["good", "bad", "open"]
"""No fault was detected, a fault was detected, or the run is undecided. These are also CSS class names."""

_STATUS_BY_VERDICT: dict[str, ConclusionStatus] = {"pass": "good", "fail": "bad", "inconclusive": "open"}


class Conclusion(NamedTuple):
    status: ConclusionStatus
    sentence: str


def build_conclusion(record: TvRecord) -> Conclusion:
    """Summarize a record of `tv`, `explain` or `gate`."""
    if isinstance(record, GateResult):
        return Conclusion(_STATUS_BY_VERDICT[record.verdict], f"Gate: {record.verdict}. {record.reason}")
    if isinstance(record, ExplainRecord):
        return _summarize_checks(record)
    return _summarize_distances(record)


def describe_witness(witness: Witness) -> str:
    return f"{' and '.join(witness.labels)}: {format_proportions(witness.observed, witness.expected)}"


def _summarize_checks(record: ExplainRecord) -> Conclusion:
    spec = record.test.spec
    checks = [check for check in record.checks.values() if check]
    if failure_count := sum(not check.passed for check in checks):
        return Conclusion("bad", f"{spec} fails {failure_count} of {len(checks)} checks")
    if (record.witness and record.witness.confirmed) or any(
        distance and distance.lower > 0 for distance in (record.output, record.marginal)
    ):
        qualifier = f", though it passes {len(checks)} checks" if checks else ""
        return Conclusion("bad", f"{spec} is biased{qualifier}")
    if record.stopped:
        return Conclusion("open", f"The run was cut short ({record.stopped}) before it found a fault in {spec}")
    if not record.checks:
        return Conclusion(
            "open", f"This {'event' if record.formula.fields else 'subcube'} does not show a bias of {spec}"
        )
    if record.ref.kind == "mcmc":
        return Conclusion("open", f"{spec} passes the {len(checks)} checks that need no exact reference")
    return Conclusion("good", f"No fault found in {spec}: it passes all {len(checks)} checks that apply")


def _summarize_distances(record: TvRecord) -> Conclusion:
    spec = record.test.spec
    reference_spec = "the exact distribution" if record.ref.kind == "mcmc" else record.ref.spec
    if record.invalid_samples:
        return Conclusion("bad", f"{spec} returns samples that break the formula")
    distances = record.get_distances()
    for key, distance in distances.items():
        if distance.lower > 0:
            return Conclusion("bad", f"{spec} differs from {reference_spec}: its {_describe_distance(key, distance)}")
    if record.witness:
        return Conclusion("bad", f"{spec} is biased")
    for key, distance in distances.items():
        if distance.upper < 1 and key != "mean_marginal":
            # Only the output distance bounds the bias of the samples from above.
            status: ConclusionStatus = "good" if distance.converged and key == "output" else "open"
            description = _describe_distance(key, distance)
            return Conclusion(status, f"No difference between {spec} and {reference_spec} was found: the {description}")
    if record.output and record.output.stopped == "lower bound only":
        return Conclusion("open", f"The distance of {spec} is unknown: mcmc gives only a lower bound, which is 0")
    return Conclusion("open", f"The run ended before it could bound the distance of {spec} from {reference_spec}")


def _describe_distance(key: str, distance: Distance) -> str:
    return f"{DISTANCE_KINDS[key].label} distance is {number_format.format_distance_interval(distance)}"
