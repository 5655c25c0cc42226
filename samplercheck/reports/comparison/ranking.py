"""Pools the runs of each sampler, and compares the samplers formula by formula.

Guarantee: if `Ranking.is_simultaneous`, then with probability at least 1 - `Ranking.delta` every interval of every run
contains its distance (union bound). The pooled intervals, their means and all wins then hold too, whichever distance
is ranked. No independence between runs is assumed.
"""

import statistics
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from samplercheck.core.errors import InputError
from samplercheck.records.batch import BatchRecord
from samplercheck.records.settings import Settings
from samplercheck.records.tv import DISTANCE_KINDS, Distance, Interval, TvRecord
from samplercheck.reports.comparison.layout import list_benchmark_names
from samplercheck.reports.comparison.sampler_groups import SamplerGroup, group_by_sampler
from samplercheck.reports.renderers.terminal import escape_control_characters
from samplercheck.reports.report_options import DEFAULT_OPTIONS, ReportOptions

_DISTANCE_PREFERENCE = ("output", "mean_marginal", "marginal")
"""On a tie, these precede the other distances."""
_ROUNDING_ERROR_PER_INTERVAL = 1e-15
_TRIVIAL_INTERVAL = Interval(0.0, 1.0)


class Target(NamedTuple):
    """A formula and a reference. Only distances from one target are compared."""

    benchmark: str
    description: str
    """The reference, and the settings that change the problem."""
    identity: Hashable


class Score(NamedTuple):
    wins: int
    ties: int
    losses: int


@dataclass(frozen=True)
class RankedSampler:
    group: SamplerGroup
    intervals: dict[str, dict[Target, Interval]]
    """By distance key and target, the interval pooled over the runs."""
    rates: dict[Target, float]
    """Rows per CPU second of the sampler."""
    conflict_count: int
    """The number of distances for which two runs have disjoint intervals. They are absent from `intervals`."""

    def get_two_sided_intervals(self, distance: str) -> dict[Target, Interval]:
        return {target: interval for target, interval in self.intervals[distance].items() if interval.upper < 1}

    def compare_with(self, other: "RankedSampler", distance: str) -> Score:
        """Count the targets on which both samplers have a two-sided interval. Intervals that touch are a tie."""
        others = other.get_two_sided_intervals(distance)
        pairs = [(own, others[key]) for key, own in self.get_two_sided_intervals(distance).items() if key in others]
        wins = sum(own.upper < opponent.lower for own, opponent in pairs)
        losses = sum(opponent.upper < own.lower for own, opponent in pairs)
        return Score(wins, len(pairs) - wins - losses, losses)


@dataclass(frozen=True)
class Ranking:
    samplers: list[RankedSampler]
    """In the order of the results."""
    distance: str
    target_count: int
    """Includes the formulas on which every job failed or drew no sample."""
    delta: float
    total_delta: float
    """The sum, over all intervals, of the probability that it misses."""
    is_simultaneous: bool
    """Whether `total_delta` is at most `delta`. If not, no win may be reported."""

    def list_targets(self, distance: str) -> list[Target]:
        """List the targets on which any sampler has an interval."""
        return list(dict.fromkeys(target for sampler in self.samplers for target in sampler.intervals[distance]))

    def compute_mean_interval(self, sampler: RankedSampler, distance: str) -> Interval | None:
        """Bound the mean distance over `list_targets`. A missing interval is [0, 1], so all rows are comparable."""
        if not sampler.intervals[distance]:
            return None
        intervals = [sampler.intervals[distance].get(key, _TRIVIAL_INTERVAL) for key in self.list_targets(distance)]
        return Interval(
            statistics.fmean(interval.lower for interval in intervals),
            statistics.fmean(interval.upper for interval in intervals),
        )

    def count_net_losses(self, sampler: RankedSampler) -> int:
        """Return losses minus wins, where a target that only one of two samplers answered is a loss of the other.

        It orders the rows, so that no sampler gains a rank by failing, or by a distance too large for an upper bound.
        """
        answered_count = len(sampler.get_two_sided_intervals(self.distance))
        net_losses = 0
        for other in self.samplers:
            score = sampler.compare_with(other, self.distance)
            net_losses += score.losses - score.wins + len(other.get_two_sided_intervals(self.distance)) - answered_count
        return net_losses

    def compute_throughput(self, sampler: RankedSampler) -> float | None:
        """Return the geometric mean rate over the targets on which every timed sampler has one."""
        timed_samplers = [other for other in self.samplers if other.rates]
        rates = [rate for key, rate in sampler.rates.items() if all(key in other.rates for other in timed_samplers)]
        return statistics.geometric_mean(rates) if rates else None


def build_ranking(record: BatchRecord, options: ReportOptions = DEFAULT_OPTIONS) -> Ranking:
    """Pool `record.results`. Raises InputError if none of them has `options.distance`."""
    if options.distance and not any(options.distance in audit.get_distances() for audit in record.results):
        raise InputError(f"no result has the {DISTANCE_KINDS[options.distance].label} distance")
    distances = [distance for audit in record.results for distance in audit.get_distances().values()]
    total_delta = sum(1 - distance.confidence for distance in distances)
    delta = options.delta or record.table_delta or Settings.delta
    is_simultaneous = total_delta <= delta + _ROUNDING_ERROR_PER_INTERVAL * len(distances)
    benchmarks = dict(zip(map(id, record.results), list_benchmark_names(record.results), strict=True))
    samplers = []
    for group in group_by_sampler(record):
        audits_by_target = defaultdict(list)
        for audit in group.audits:
            audits_by_target[_identify_target(audit, benchmarks[id(audit)])].append(audit)
        samplers.append(_pool_runs(group, audits_by_target, is_simultaneous))
    distance = options.distance or _select_distance(samplers)
    return Ranking(samplers, distance, _count_targets(record), delta, total_delta, is_simultaneous)


def _identify_target(audit: TvRecord, benchmark: str) -> Target:
    ref, settings = audit.ref, audit.settings
    # Only a sampler as the reference has a call size, and its distribution can depend on that and on its version.
    sampler_identity = (ref.version, ref.batch) if ref.batch else None
    ref_formula_hash = audit.ref_formula.sha256 if audit.ref_formula else None
    options = {"ref": ref.spec, "beta": settings.beta, "sampling-set": settings.sampling_set}
    description = ", ".join(f"{name} {value}" for name, value in options.items() if value is not None)
    identity = audit.formula.sha256, settings.format, ref_formula_hash, sampler_identity
    return Target(benchmark, escape_control_characters(description), identity)


def _pool_runs(
    group: SamplerGroup, audits_by_target: dict[Target, list[TvRecord]], is_simultaneous: bool
) -> RankedSampler:
    intervals: dict[str, dict[Target, Interval]] = {key: {} for key in DISTANCE_KINDS}
    rates, conflict_count = {}, 0
    for target, audits in audits_by_target.items():
        for key in DISTANCE_KINDS:
            runs = [run for audit in audits if (run := audit.get_distances().get(key)) and run.is_measured]
            if not runs:
                continue
            lowers, uppers = [run.lower for run in runs], [run.upper for run in runs]
            if not is_simultaneous:
                # The hull has the confidence of one run, which the intersection would not.
                intervals[key][target] = Interval(min(lowers), max(uppers))
            elif max(lowers) <= min(uppers):
                intervals[key][target] = Interval(max(lowers), min(uppers))
            else:
                conflict_count += 1
        timings = [timing for audit in audits if (timing := _get_timed_distance(audit))]
        if timings:
            rates[target] = sum(run.samples for run in timings) / sum(run.sampler_seconds for run in timings)
    return RankedSampler(group, intervals, rates, conflict_count)


def _get_timed_distance(audit: TvRecord) -> Distance | None:
    """Return a distance whose samples and sampler time are those of unconditioned calls of the sampler under test."""
    if audit.ref.batch or audit.test.is_recording:
        return None
    runs = audit.output, audit.marginal if audit.settings.method == "marginal" else None
    return next((run for run in runs if run and run.samples > 0 and run.sampler_seconds > 0), None)


def _select_distance(samplers: Sequence[RankedSampler]) -> str:
    """Return the distance with the most two-sided intervals, then with the most intervals."""

    def count_intervals(key: str) -> tuple[int, int]:
        two_sided_count = sum(len(sampler.get_two_sided_intervals(key)) for sampler in samplers)
        return two_sided_count, sum(len(sampler.intervals[key]) for sampler in samplers)

    return max(dict.fromkeys([*_DISTANCE_PREFERENCE, *DISTANCE_KINDS]), key=count_intervals)


def _count_targets(record: BatchRecord) -> int:
    """A job that failed or drew no sample has no complete target, so it counts only if its formula is new."""
    named_audits = list(zip(record.results, list_benchmark_names(record.results), strict=True))
    targets = {_identify_target(audit, name) for audit, name in named_audits if audit.test.batch}
    started_paths = {audit.formula.path for audit in record.results if audit.test.batch}
    paths = {audit.formula.path for audit in record.results}
    paths |= {failure.formula for failure in record.failures if failure.formula}
    return len(targets) + len(paths - started_paths)
