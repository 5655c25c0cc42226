"""Distances with their intervals, as matplotlib figures."""

import io
from collections import defaultdict
from collections.abc import Container, Sequence
from pathlib import PurePath
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from samplercheck.core.errors import InputError
from samplercheck.records.batch import BatchRecord
from samplercheck.records.tv import DISTANCE_TITLES, Distance, TvRecord
from samplercheck.reports.charts.fonts import apply_fallback_fonts
from samplercheck.reports.charts.ranking_figures import draw_formula_figure, draw_throughput_figure
from samplercheck.reports.charts.style import (
    DISTANCE_AXIS_LABEL,
    add_legend,
    compute_offset,
    create_panels,
    format_label,
    get_sampler_style,
)
from samplercheck.reports.comparison.layout import build_summary_layout
from samplercheck.reports.comparison.ranking import build_ranking
from samplercheck.reports.report_options import DEFAULT_OPTIONS, ReportOptions

MAX_PLOTTED_RESULTS = 400

_METADATA_WITHOUT_DATE: dict[str, dict[str, Any]] = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}


def draw_interval_figure(records: Sequence[TvRecord]) -> Figure:
    """Draw one interval for each benchmark and sampler, in one panel for each distance."""
    layout = build_summary_layout(records)
    height = 1.5 + len(layout.rows) * (0.12 + 0.13 * len(layout.samplers))
    figure, panels = _create_panels(records, layout.samplers, min(height, 100))
    for name, axes in panels.items():
        for row_index, row in enumerate(layout.rows):
            for index, sampler in enumerate(layout.samplers):
                if sampler in row.records and (distance := getattr(row.records[sampler], name)):
                    _draw_interval(
                        axes,
                        distance,
                        row_index + 0.7 * compute_offset(index, len(layout.samplers)),
                        index,
                        is_vertical=False,
                    )
            if row_index % 2:
                axes.axhspan(row_index - 0.5, row_index + 0.5, color="0.96", zorder=0)
        axes.set(xlim=(-0.02, 1.02), ylim=(len(layout.rows) - 0.5, -0.5), xlabel=DISTANCE_AXIS_LABEL)
        axes.grid(axis="y", visible=False)
    labels = [f"{format_label(row.benchmark)}\n{format_label(row.variant)}".strip() for row in layout.rows]
    figure.axes[0].set_yticks(range(len(labels)), labels, parse_math=False, fontsize=9)
    return figure


def draw_dimension_figure(records: Sequence[TvRecord]) -> Figure:
    """Draw the distances against the number of sampled variables."""
    layout = build_summary_layout(records)
    figure, panels = _create_panels(records, layout.samplers, 4)
    dimension_counts = sorted({row.dimensions for row in layout.rows})
    jitter_width = max(1, dimension_counts[-1] - dimension_counts[0]) / 25
    for name, axes in panels.items():
        for row in layout.rows:
            for index, sampler in enumerate(layout.samplers):
                if sampler in row.records and (distance := getattr(row.records[sampler], name)):
                    _draw_interval(
                        axes,
                        distance,
                        row.dimensions + jitter_width * compute_offset(index, len(layout.samplers)),
                        index,
                    )
        axes.set(
            ylim=(-0.02, 1.02),
            xlim=(dimension_counts[0] - 2 * jitter_width, dimension_counts[-1] + 2 * jitter_width),
            xlabel="dimensions",
        )
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    figure.axes[0].set_ylabel(DISTANCE_AXIS_LABEL)
    return figure


def draw_ground_truth_figure(records: Sequence[TvRecord]) -> Figure:
    """Draw each run against the ground truth: the run of the same distance with the narrowest interval.

    Raises:
        InputError: No distance was measured twice.
    """
    layout = build_summary_layout(records)
    runs: dict[tuple, list[tuple[Distance, float]]] = defaultdict(list)
    for row in layout.rows:
        for sampler, record in row.records.items():
            quantity = row.benchmark, record.ref.spec, record.ref_formula, record.test.batch, record.settings.beta
            for name, distance in record.get_distances().items():
                runs[name, layout.samplers.index(sampler), quantity].append((distance, record.epsilon))
    runs = {key: group for key, group in runs.items() if len(group) > 1}
    if not runs:
        raise InputError("this plot needs two runs of one sampler on one formula, one with a much smaller epsilon")
    figure, panels = _create_panels(records, layout.samplers, 4.6, {name for name, _, _ in runs})
    tolerances = set()
    max_truth = 0.1
    for (name, index, _), group in runs.items():
        (truth, _), *others = sorted(group, key=lambda run: run[0].upper - run[0].lower)
        for distance, epsilon in others:
            _draw_interval(panels[name], distance, (truth.lower + truth.upper) / 2, index)
            if distance.estimate is not None:
                panels[name].hlines(
                    distance.estimate, truth.lower, truth.upper, get_sampler_style(index)["color"], lw=0.8
                )
            tolerances.add((name, epsilon))
            max_truth = max(max_truth, truth.upper)
    for name, epsilon in tolerances:
        for shift in (-epsilon, epsilon):
            panels[name].plot([0, 1], [shift, 1 + shift], color="0.5", lw=0.8, ls="--", zorder=1)
    for axes in panels.values():
        axes.plot([0, 1], [0, 1], color="0.3", lw=0.8, zorder=1)
        axes.set(xlim=(0, min(1, 1.1 * max_truth)), ylim=(0, 1), xlabel="ground truth (dashed: ± epsilon)")
    figure.axes[0].set_ylabel("estimate and interval")
    return figure


def render_plot(record: BatchRecord, by: str, path: str, options: ReportOptions = DEFAULT_OPTIONS) -> bytes:
    """Return the image of the results against `by`: "benchmark", "dimensions", "truth", "formula" or "throughput".

    Raises:
        InputError: The suffix of `path` is not an image format, or the results do not suit the plot.
    """
    image_format = PurePath(path).suffix.lower().lstrip(".")
    if image_format not in _METADATA_WITHOUT_DATE:
        raise InputError(f"cannot draw {path}: a plot's name must end in .png, .svg or .pdf")
    records = record.results
    if not records:
        raise InputError("a plot needs results of tv, gate or explain, and there are none")
    ranking_plots = {"formula": draw_formula_figure, "throughput": draw_throughput_figure}
    if by in ranking_plots:
        return render_figure(ranking_plots[by](build_ranking(record, options)), image_format)
    if by == "benchmark" and len(records) > MAX_PLOTTED_RESULTS:
        raise InputError(f"a plot by benchmark shows up to {MAX_PLOTTED_RESULTS} results; use --plot-by dimensions")
    plots = {"benchmark": draw_interval_figure, "dimensions": draw_dimension_figure, "truth": draw_ground_truth_figure}
    return render_figure(plots[by](records), image_format)


def render_figure(figure: Figure, image_format: str) -> bytes:
    """Encode `figure` deterministically, so that a plot under version control changes only with its data."""
    apply_fallback_fonts(figure)
    image = io.BytesIO()
    # Font type 42 embeds TrueType. Publishers reject the default, Type 3.
    with matplotlib.rc_context({"svg.hashsalt": "samplercheck", "pdf.fonttype": 42}):
        figure.savefig(image, format=image_format, dpi=110, metadata=_METADATA_WITHOUT_DATE[image_format])
    return image.getvalue()


def _create_panels(
    records: Sequence[TvRecord], samplers: Sequence[str], height: float, keys: Container[str] = DISTANCE_TITLES
) -> tuple[Figure, dict[str, Axes]]:
    names = [name for name in DISTANCE_TITLES if name in keys and any(getattr(record, name) for record in records)]
    figure, panels = create_panels(names or ["output"], height)
    distances = [distance for record in records for distance in record.get_distances().values()]
    has_unconverged = any(distance.estimate is None and distance.is_measured for distance in distances)
    add_legend(
        figure,
        [format_label(sampler) for sampler in samplers],
        "not converged: bounds only" if has_unconverged else None,
    )
    return figure, panels


def _draw_interval(
    axes: Axes, distance: Distance, position: float, sampler_index: int, *, is_vertical: bool = True
) -> None:
    """Draw the interval, and a marker only if it has an estimate: the midpoint of a wide interval is not one."""

    def plot_values(values: list[float], **line_options: Any) -> None:
        positions = [position] * len(values)
        x, y = (positions, values) if is_vertical else (values, positions)
        axes.plot(x, y, **line_options)

    if not distance.is_measured:
        return
    style = get_sampler_style(sampler_index)
    line_style = ":" if distance.estimate is None else "-"
    cap = "_" if is_vertical else "|"
    plot_values([distance.lower, distance.upper], color=style["color"], ls=line_style, lw=1.2, marker=cap, ms=5)
    if distance.estimate is not None:
        plot_values([distance.estimate], **style)
