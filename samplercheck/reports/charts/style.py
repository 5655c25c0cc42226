"""The panels, legend, colors and markers that all matplotlib figures share."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from samplercheck.records.tv import DISTANCE_TITLES
from samplercheck.reports.charts.fonts import escape_missing_glyphs

DISTANCE_AXIS_LABEL = "total variation distance"

# The Okabe-Ito palette, which is distinguishable with color vision deficiency.
_COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_MARKERS = "osD^vP"
_MAX_LABEL_LENGTH = 60


def create_panels(distance_keys: Sequence[str], height: float) -> tuple[Figure, dict[str, Axes]]:
    """Return a figure of `height` inches, and its panels by distance. `format_detection` depends on the width."""
    figure = Figure((3 + 3.2 * len(distance_keys), height), layout="constrained")
    all_axes = figure.subplots(1, len(distance_keys), sharey=True, squeeze=False)[0]
    panels = dict(zip(distance_keys, all_axes, strict=True))
    for key, axes in panels.items():
        axes.set_title(DISTANCE_TITLES[key], fontsize=11)
        axes.grid(color="0.88", lw=0.6)
        axes.set_axisbelow(True)
        axes.spines[["top", "right"]].set_visible(False)
    return figure, panels


def add_legend(figure: Figure, sampler_labels: Sequence[str], dotted_line_label: str | None) -> None:
    handles = [Line2D([], [], **get_sampler_style(index)) for index in range(len(sampler_labels))]
    labels = list(sampler_labels)
    if dotted_line_label:
        handles.append(Line2D([], [], color="0.4", ls=":"))
        labels.append(dotted_line_label)
    column_count = max(1, int(figure.get_figwidth() * 12) // (6 + max(map(len, labels), default=0)))
    legend = figure.legend(handles, [""] * len(labels), loc="outside lower center", ncols=column_count, frameon=False)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, parse_math=False)


def get_sampler_style(sampler_index: int) -> dict[str, Any]:
    return {
        "color": _COLORS[sampler_index % len(_COLORS)],
        "marker": _MARKERS[sampler_index % len(_MARKERS)],
        "ms": 4.5,
    }


def compute_offset(index: int, count: int) -> float:
    """Spread `count` items evenly over the range -0.5 to 0.5."""
    return (index + 0.5) / count - 0.5


def format_label(label: str) -> str:
    """Return a user's `label` with a limited length, and with only characters that can be drawn."""
    label = escape_missing_glyphs(label)
    half_length = _MAX_LABEL_LENGTH // 2
    return label if len(label) <= _MAX_LABEL_LENGTH else f"{label[:half_length]}…{label[-half_length:]}"
