"""The geometry of the HTML report's charts. The template emits the SVG, so that user text is escaped."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import NamedTuple

from samplercheck.records.explain import Coverage
from samplercheck.records.fields import FieldHistogram
from samplercheck.records.tv import Distance, Marginal, RatioBin

_MAX_LABEL_COUNT = 4
_MAX_LABEL_LENGTH = 14
_MAX_NUMBER_LENGTH = 11
_CHARACTER_WIDTH = 6.2
_LINE_HEIGHT = 12
_LABEL_MARGIN = 6


class Frame(NamedTuple):
    """The size of a chart and the edges of its plot area, in pixels."""

    width: int = 320
    height: int = 250
    left: int = 46
    right: int = 302
    top: int = 10
    bottom: int = 208

    def scale_x(self, fraction: float) -> float:
        return round(self.left + fraction * (self.right - self.left), 1)

    def scale_y(self, fraction: float) -> float:
        return round(self.bottom - fraction * (self.bottom - self.top), 1)


FRAME = Frame()


class Shape(NamedTuple):
    style: str
    points: list[tuple[float, float]]


class Dot(NamedTuple):
    x: float
    y: float
    tooltip: str


class Label(NamedTuple):
    x: float
    y: float
    """(x, y) is the center of the text."""
    text: str

    @property
    def half_width(self) -> float:
        return len(self.text) * _CHARACTER_WIDTH / 2


@dataclass
class Chart:
    x_title: str
    y_title: str
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    shapes: list[Shape] = field(default_factory=list)
    dots: list[Dot] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)


def build_convergence_chart(distances: dict[str, Distance]) -> Chart | None:
    """Plot each interval as a step band against log10 of the sample count. None if no distance has a history."""
    plotted = {name: distance for name, distance in distances.items() if distance.history and distance.samples}
    if not plotted:
        return None
    min_exponent = math.floor(math.log10(max(1, min(distance.history[0][0] for distance in plotted.values())) / 1.5))
    max_exponent = math.log10(max(distance.samples for distance in plotted.values()) * 1.6)

    def scale_sample_count(samples: float) -> float:
        return FRAME.scale_x(
            (math.log10(max(samples, 10**min_exponent)) - min_exponent) / (max_exponent - min_exponent)
        )

    ticks = [
        (scale_sample_count(10**exponent), _format_power_of_ten(exponent))
        for exponent in range(min_exponent, math.floor(max_exponent) + 1)
    ]
    chart = Chart("samples", "distance", ticks, [(FRAME.scale_y(step / 4), f"{step / 4:g}") for step in range(5)])
    for name, distance in plotted.items():
        steps = [(0, 0.0, 1.0), *distance.history]
        ends = [*(samples for samples, _, _ in distance.history), distance.samples * 1.5]
        lower_points = []
        upper_points = []
        for (start, lower, upper), end in zip(steps, ends, strict=True):
            for x in (scale_sample_count(start), scale_sample_count(end)):
                lower_points.append((x, FRAME.scale_y(lower)))
                upper_points.append((x, FRAME.scale_y(upper)))
        chart.shapes.append(Shape(f"band {name}", upper_points + lower_points[::-1]))
    return chart


def build_marginals_chart(variables: Sequence[Marginal], expected_label: str) -> Chart | None:
    """Plot observed against expected marginals. None if `variables` is empty.

    `variables` is sorted by decreasing deviation. The first are labeled; overlapping later dots are omitted.
    """
    if not variables:
        return None
    ticks = [(step / 4, f"{step / 4:.0%}") for step in range(5)]
    x_ticks = [(FRAME.scale_x(fraction), text) for fraction, text in ticks]
    y_ticks = [(FRAME.scale_y(fraction), text) for fraction, text in ticks]
    chart = Chart(expected_label, "observed", x_ticks, y_ticks)
    chart.shapes.append(Shape("guide", [(FRAME.scale_x(0), FRAME.scale_y(0)), (FRAME.scale_x(1), FRAME.scale_y(1))]))
    dots_by_cell: dict[tuple[int, int], Dot] = {}
    for variable in variables:
        x, y = FRAME.scale_x(variable.expected), FRAME.scale_y(variable.observed)
        tooltip = f"{variable.name}: {variable.observed:.1%}, {expected_label} {variable.expected:.1%}"
        dots_by_cell.setdefault((round(x / 2), round(y / 2)), Dot(x, y, tooltip))
    chart.dots = list(dots_by_cell.values())[::-1]
    for variable in variables[:_MAX_LABEL_COUNT]:
        if abs(variable.observed - variable.expected) > 0.02:
            label = _position_label(chart, variable)
            if label:
                chart.labels.append(label)
    return chart


def _position_label(chart: Chart, variable: Marginal) -> Label | None:
    """Return a label next to the dot of `variable`, inside the chart and without overlap, or None."""
    name = variable.name if len(variable.name) <= _MAX_LABEL_LENGTH else variable.name[: _MAX_LABEL_LENGTH - 1] + "…"
    x, y = FRAME.scale_x(variable.expected), FRAME.scale_y(variable.observed)
    half_width = Label(x, y, name).half_width
    offsets = (half_width + _LABEL_MARGIN, 0), (-half_width - _LABEL_MARGIN, 0), (0, _LINE_HEIGHT), (0, -_LINE_HEIGHT)
    obstacles = [(dot.x, dot.y, 3.0) for dot in chart.dots]
    obstacles += [(label.x, label.y, label.half_width) for label in chart.labels]
    for x_offset, y_offset in offsets:
        label = Label(round(x + x_offset, 1), round(y + y_offset, 1), name)
        is_inside = (
            FRAME.left < label.x - half_width < FRAME.width - 2 * half_width and FRAME.top <= label.y <= FRAME.bottom
        )
        has_overlap = any(
            abs(other_x - label.x) <= half_width + other_half_width and abs(other_y - label.y) <= _LINE_HEIGHT - 2
            for other_x, other_y, other_half_width in obstacles
        )
        if is_inside and not has_overlap:
            return label
    return None


def build_ratios_chart(bins: Sequence[RatioBin]) -> Chart | None:
    """Plot the reference's and the sampler's mass in each bin as bars. None if `bins` is empty."""
    if not bins:
        return None
    max_mass = max(max(ratio_bin.test, ratio_bin.ref) for ratio_bin in bins)
    y_limit = next((limit for limit in (0.2, 0.4, 0.6, 0.8) if max_mass <= limit), 1.0)
    width = 1 / len(bins)
    x_ticks = [
        (
            FRAME.scale_x((index + 0.5) * width),
            f"{ratio_bin.ratio:g}" if ratio_bin.ratio >= 1 else f"1/{1 / ratio_bin.ratio:g}",
        )
        for index, ratio_bin in list(enumerate(bins))[::4]
    ]
    y_ticks = [(FRAME.scale_y(step / 4), f"{y_limit * step / 4:.0%}") for step in range(5)]
    chart = Chart("learned P/Q", "share of samples", x_ticks, y_ticks)
    chart.shapes = _build_bars([(ratio_bin.ref, ratio_bin.test) for ratio_bin in bins], y_limit)
    return chart


def build_histogram_chart(histogram: FieldHistogram) -> Chart:
    """Plot the reference's and the sampler's frequency of each bin as bars, with as many labels as fit."""
    bins = histogram.bins
    max_frequency = max(max(item.observed, item.expected) for item in bins)
    y_limit = next((limit for limit in (0.04, 0.08, 0.12, 0.2, 0.4, 0.6, 0.8) if max_frequency <= limit), 1.0)
    labels = [_shorten_number(item.start) for item in bins]
    label_width = max(map(len, labels)) * _CHARACTER_WIDTH + _LABEL_MARGIN
    stride = 1 << math.ceil(math.log2(max(1, label_width * len(bins) / (FRAME.right - FRAME.left))))
    x_ticks = [(FRAME.scale_x((index + 0.5) / len(bins)), labels[index]) for index in range(0, len(bins), stride)]
    y_ticks = [(FRAME.scale_y(step / 4), f"{y_limit * step / 4:.0%}") for step in range(5)]
    bars = _build_bars([(item.expected, item.observed) for item in bins], y_limit)
    return Chart(histogram.name, "share of samples", x_ticks, y_ticks, bars)


def _shorten_number(text: str) -> str:
    return text if len(text) <= _MAX_NUMBER_LENGTH else f"{Decimal(text):.3e}".replace("e+", "e")


def _build_bars(masses: Sequence[tuple[float, float]], y_limit: float) -> list[Shape]:
    """Return two bars for each pair of `masses`: the reference's, then the sampler's."""
    shapes = []
    for index, pair in enumerate(masses):
        for style, mass, offset in zip(("ref", "test"), pair, (0.08, 0.5), strict=True):
            left, right = (FRAME.scale_x((index + offset + x_offset) / len(masses)) for x_offset in (0, 0.42))
            low, high = FRAME.scale_y(0), FRAME.scale_y(mass / y_limit)
            shapes.append(Shape(f"bar {style}", [(left, low), (left, high), (right, high), (right, low)]))
    return shapes


def build_coverage_chart(coverage: Coverage) -> Chart:
    """Plot the coverage of the reference and of the sampler against log10 of the row count."""
    max_exponent = max(1.0, math.log10(coverage.row_counts[-1]))
    x_ticks = [
        (FRAME.scale_x(exponent / max_exponent), _format_power_of_ten(exponent))
        for exponent in range(math.floor(max_exponent) + 1)
    ]
    chart = Chart("rows", "pairs covered", x_ticks, [(FRAME.scale_y(step / 4), f"{step / 4:.0%}") for step in range(5)])
    x_values = [FRAME.scale_x(math.log10(row_count) / max_exponent) for row_count in coverage.row_counts]
    for style, fractions in (("ref", coverage.ref), ("test", coverage.test)):
        if fractions:
            chart.shapes.append(
                Shape(f"curve {style}", list(zip(x_values, map(FRAME.scale_y, fractions), strict=True)))
            )
    return chart


def _format_power_of_ten(exponent: int) -> str:
    return f"{10 ** (exponent % 3)}{' kMGT'[exponent // 3]}".strip() if 0 <= exponent < 15 else f"1e{exponent}"
