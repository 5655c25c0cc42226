"""The ranking of a batch: a row for each sampler, as a table with notes, and as CSV rows."""

import math
from dataclasses import replace
from typing import NamedTuple

from samplercheck.core.errors import InputError
from samplercheck.records.tv import DISTANCE_KINDS, Interval
from samplercheck.reports import number_format
from samplercheck.reports.comparison.ranking import RankedSampler, Ranking, Score
from samplercheck.reports.document import Column, Table, split_table

MAX_RANKED_SAMPLERS = 100


class _Row(NamedTuple):
    sampler: RankedSampler
    answered_count: int
    means: dict[str, Interval | None]
    scores: list[Score | None]
    """Against each row. None against itself, and if the intervals do not hold together."""
    throughput: float | None


def build_ranking_table(ranking: Ranking) -> Table:
    """Raises InputError for more than `MAX_RANKED_SAMPLERS` samplers."""
    rows = _build_rows(ranking)
    columns = [Column("sampler", wrapping="characters"), Column("answered", alignment="right")]
    columns += [Column(DISTANCE_KINDS[key].label, alignment="right") for key in rows[0].means]
    first_score_index = len(columns)
    has_scores = ranking.is_simultaneous and len(rows) > 1
    if has_scores:
        columns += [Column(row.sampler.group.name, "wins-ties-losses", "right", wrapping="characters") for row in rows]
    first_cost_index = len(columns)
    columns += [Column("rows/s", alignment="right"), Column("call size", alignment="right"), Column("implementation")]
    cells = [
        [
            row.sampler.group.name,
            f"{row.answered_count}/{ranking.target_count}",
            *(number_format.format_interval(mean.lower, mean.upper) if mean else "-" for mean in row.means.values()),
            *(_format_score(score) for score in row.scores if has_scores),
            _format_throughput(row.throughput),
            _format_call_sizes(row.sampler.group.call_sizes),
            row.sampler.group.implementation or "-",
        ]
        for row in rows
    ]
    table = Table(columns, cells)
    return replace(table, split=lambda: split_table(table, [first_score_index, first_cost_index]))


def build_ranking_rows(ranking: Ranking) -> list[dict[str, object]]:
    """Return the CSV rows, with unrounded values. A key precedes a sampler's name, so no heading is a formula."""
    rows = _build_rows(ranking)
    csv_rows = []
    for row in rows:
        group = row.sampler.group
        cells: dict[str, object] = {
            "sampler": group.name,
            "answered": row.answered_count,
            "formulas": ranking.target_count,
            "ranked_by": ranking.distance,
            "table_confidence": 1 - ranking.delta if ranking.is_simultaneous else None,
        }
        for key, mean in row.means.items():
            cells |= {f"{key}_{bound}": getattr(mean, bound, None) for bound in ("lower", "upper")}
        for opponent, score in zip(rows, row.scores, strict=True):
            cells |= {f"{key} {opponent.sampler.group.name}": getattr(score, key, None) for key in Score._fields}
        cells |= {
            "rows_per_second": row.throughput,
            "call_size": _format_call_sizes(group.call_sizes) if group.call_sizes else None,
            "implementation": group.implementation,
        }
        csv_rows.append(cells)
    return csv_rows


def list_ranking_notes(ranking: Ranking) -> list[str]:
    label = DISTANCE_KINDS[ranking.distance].label
    if ranking.is_simultaneous:
        notes = [
            f"Ranked by the {label} distance. A win is a formula on which a sampler's interval lies below the other's; "
            "in a tie they overlap. A formula is answered, and compared, only with a two-sided interval.",
            "All intervals and wins of the ranking hold together with probability at least "
            f"{number_format.format_percentage(1 - ranking.delta)}.",
        ]
    else:
        remedy = "Run the samplers in one batch, which splits delta"
        if ranking.total_delta < 1:
            remedy += f", or accept that with report --delta {math.ceil(ranking.total_delta * 1000) / 1000:g}"
        notes = [
            f"Not ranked: the deltas of the intervals add up to {ranking.total_delta:.3g}, above {ranking.delta:g}, "
            f"so no confidence is claimed for the whole table. {remedy}."
        ]
    notes.append(
        "A sampler's distance is its mean over the formulas, with seeds pooled and 0 to 1 for a missing formula. "
        "rows/s is in the sampler's own CPU time, as the geometric mean over the formulas that all samplers ran."
    )
    notes += [
        f"Runs of {sampler.group.name} on one formula have disjoint intervals, so its distribution may change between "
        f"runs; {sampler.conflict_count} of its pooled intervals are left out."
        for sampler in ranking.samplers
        if sampler.conflict_count
    ]
    return notes


def _build_rows(ranking: Ranking) -> list[_Row]:
    """Sort by `count_net_losses`, then by the upper bound on the mean. Without wins, keep the order of the results."""
    samplers, distance = ranking.samplers, ranking.distance
    if len(samplers) > MAX_RANKED_SAMPLERS:
        raise InputError(
            f"a ranking has at most {MAX_RANKED_SAMPLERS} samplers, and these results have {len(samplers)}"
        )

    def list_scores(sampler: RankedSampler, opponents: list[RankedSampler]) -> list[Score | None]:
        return [
            sampler.compare_with(other, distance) if ranking.is_simultaneous and other is not sampler else None
            for other in opponents
        ]

    def compute_sort_key(sampler: RankedSampler) -> tuple[bool, int, float]:
        mean = ranking.compute_mean_interval(sampler, distance)
        is_unanswered = not sampler.get_two_sided_intervals(distance)
        return is_unanswered, ranking.count_net_losses(sampler), mean.upper if mean else 1.0

    if ranking.is_simultaneous:
        samplers = sorted(samplers, key=compute_sort_key)
    keys = [key for key in DISTANCE_KINDS if ranking.list_targets(key)]
    return [
        _Row(
            sampler,
            len(sampler.get_two_sided_intervals(distance)),
            {key: ranking.compute_mean_interval(sampler, key) for key in keys},
            list_scores(sampler, samplers),
            ranking.compute_throughput(sampler),
        )
        for sampler in samplers
    ]


def _format_score(score: Score | None) -> str:
    return "-".join(map(str, score)) if score else "-"


def _format_throughput(rate: float | None) -> str:
    if rate is None:
        return "-"
    return f"{rate:.2g}" if rate < 10 else f"{float(f'{rate:.2g}'):,.0f}"


def _format_call_sizes(sizes: list[int]) -> str:
    if len(sizes) > 1:
        return f"{sizes[0]} to {sizes[-1]}"
    return str(sizes[0]) if sizes else "-"
