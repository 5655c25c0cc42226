"""The pooled intervals of a ranking, as matplotlib figures of one panel that fit the text width of a paper."""

from collections import Counter
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from samplercheck.core.errors import InputError
from samplercheck.records.tv import DISTANCE_KINDS, Interval
from samplercheck.reports.charts.style import (
    DISTANCE_AXIS_LABEL,
    add_legend,
    compute_offset,
    create_panels,
    format_label,
    get_sampler_style,
)
from samplercheck.reports.comparison.ranking import Ranking, Target

MAX_PLOTTED_FORMULAS = 200
MAX_PLOTTED_SAMPLERS = 20


def draw_formula_figure(ranking: Ranking) -> Figure:
    """Draw each sampler's interval on each formula. Raises InputError if there is none, or too many."""
    targets = ranking.list_targets(ranking.distance)
    if len(targets) > MAX_PLOTTED_FORMULAS:
        raise InputError(f"a plot by formula shows up to {MAX_PLOTTED_FORMULAS} formulas; use --plot-by dimensions")
    intervals = [interval for sampler in ranking.samplers for interval in sampler.intervals[ranking.distance].values()]
    sampler_count = len(ranking.samplers)
    figure, axes = _create_figure(ranking, intervals, 1 + len(targets) * (0.14 + 0.12 * sampler_count))
    for row_index, target in enumerate(targets):
        for index, sampler in enumerate(ranking.samplers):
            if interval := sampler.intervals[ranking.distance].get(target):
                position = row_index + 0.8 * compute_offset(index, sampler_count)
                _draw_interval(axes, interval, position, index, is_vertical=False)
        if row_index % 2:
            axes.axhspan(row_index - 0.5, row_index + 0.5, color="0.96", zorder=0)
    axes.set(xlim=_compute_limits(intervals), ylim=(len(targets) - 0.5, -0.5), xlabel=DISTANCE_AXIS_LABEL)
    axes.grid(axis="y", visible=False)
    axes.set_yticks(range(len(targets)), _list_target_labels(targets), parse_math=False, fontsize=9)
    return figure


def draw_throughput_figure(ranking: Ranking) -> Figure:
    """Draw each sampler's mean distance against its rows per second. Raises InputError if no sampler has both."""
    points = []
    for index, sampler in enumerate(ranking.samplers):
        interval, rate = ranking.compute_mean_interval(sampler, ranking.distance), ranking.compute_throughput(sampler)
        if interval and rate:
            points.append((index, interval, rate))
    if not points:
        raise InputError(
            "no sampler has both a distance and a throughput; that needs unconditioned calls, a reference that is no "
            "sampler, and a formula that all samplers ran"
        )
    indices, intervals, rates = zip(*points, strict=True)
    figure, axes = _create_figure(ranking, intervals, 3.2, indices)
    for index, interval, rate in points:
        _draw_interval(axes, interval, rate, index, is_vertical=True)
    axes.set(xscale="log", xlim=(min(rates) / 4, max(rates) * 4), xlabel="rows per CPU second")
    axes.set(ylim=_compute_limits(intervals), ylabel=DISTANCE_AXIS_LABEL)
    if (target_count := len(ranking.list_targets(ranking.distance))) > 1:
        axes.set_title(f"{axes.get_title()}, averaged over {target_count} formulas", fontsize=11)
    return figure


def _create_figure(
    ranking: Ranking, intervals: Sequence[Interval], panel_height: float, drawn_indices: Sequence[int] | None = None
) -> tuple[Figure, Axes]:
    """The legend marks the samplers that are absent from `drawn_indices`; by default, those without an interval."""
    if not intervals:
        raise InputError(f"no run measured the {DISTANCE_KINDS[ranking.distance].label} distance")
    if len(ranking.samplers) > MAX_PLOTTED_SAMPLERS:
        raise InputError(f"this plot shows up to {MAX_PLOTTED_SAMPLERS} samplers")
    labels = []
    for index, sampler in enumerate(ranking.samplers):
        label = format_label(sampler.group.name)
        if not sampler.intervals[ranking.distance] or (drawn_indices is not None and index not in drawn_indices):
            label += " (not measured)"
        elif sampler.group.is_reimplementation:
            label += " (reimplemented)"
        labels.append(label)
    figure, panels = create_panels([ranking.distance], min(100, panel_height + 0.2 * len(labels)))
    add_legend(figure, labels, "lower bound only" if any(interval.upper >= 1 for interval in intervals) else None)
    return figure, panels[ranking.distance]


def _draw_interval(axes: Axes, interval: Interval, position: float, sampler_index: int, *, is_vertical: bool) -> None:
    """Put the sampler's marker on each bound, and none between them: a pooled interval has no point estimate."""
    is_two_sided = interval.upper < 1
    positions, bounds = [position, position], [interval.lower, interval.upper]
    x, y = (positions, bounds) if is_vertical else (bounds, positions)
    line_style, marked_indices = ("-", [0, 1]) if is_two_sided else (":", [0])
    axes.plot(x, y, **get_sampler_style(sampler_index), ls=line_style, lw=1.6, markevery=marked_indices)


def _compute_limits(intervals: Sequence[Interval]) -> tuple[float, float]:
    max_upper = max(0.01, *(interval.upper for interval in intervals))
    return -0.03 * max_upper, 1.04 * max_upper


def _list_target_labels(targets: Sequence[Target]) -> list[str]:
    counts = Counter(target.benchmark for target in targets)
    return [
        format_label(target.benchmark)
        + (f"\n{format_label(target.description)}" if counts[target.benchmark] > 1 else "")
        for target in targets
    ]
