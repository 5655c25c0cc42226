"""Number formatting. Bounds are rounded outwards, so a printed interval keeps its coverage."""

import math

from samplercheck.records.tv import Distance


def select_digit_count(width: float) -> int:
    """Return the number of decimal digits for an interval of this `width`."""
    if width >= 0.05:
        return 2
    return 3 if width >= 0.005 else 4


def format_interval(lower: float, upper: float) -> str:
    digit_count = select_digit_count(upper - lower)
    scale = 10**digit_count
    rounded_lower = math.floor(lower * scale) / scale
    rounded_upper = math.ceil(upper * scale) / scale
    if upper >= 1:
        return f"at least {rounded_lower:.{digit_count}f}" if rounded_lower > 0 else "0 to 1"
    return f"{rounded_lower:.{digit_count}f} to {rounded_upper:.{digit_count}f}"


def format_distance_interval(distance: Distance) -> str:
    return format_interval(distance.lower, distance.upper) if distance.is_measured else "not run"


def format_estimate(distance: Distance) -> str:
    """Format the point estimate, or the upper bound if the interval contains 0: a point would imply a bias."""
    if distance.estimate is None:
        return "-"
    if distance.lower == 0 < distance.upper:
        return f"at most {format_interval(0, distance.upper).split()[-1]}"
    return f"{distance.estimate:.{select_digit_count(distance.upper - distance.lower)}f}"


def format_count(number: float) -> str:
    return f"{number:.0f}" if number < 10_000 else _shorten_exponent(f"{number:.1e}")


def format_solution_count(log2_count: float | None) -> str:
    if log2_count is None:
        return "solutions not counted"
    if log2_count >= 64:
        return f"2^{log2_count:.0f} solutions"
    solution_count = round(2**log2_count)
    text = f"{solution_count:,}" if solution_count < 10**6 else _shorten_exponent(f"{solution_count:.2e}")
    return f"{text} solution" if solution_count == 1 else f"{text} solutions"


def format_duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def format_percentage(fraction: float) -> str:
    return f"{100 * fraction:.4g}%" if fraction < 0.9999 else f"{100 * fraction:.12g}%"


def _shorten_exponent(text: str) -> str:
    return text.replace("e+0", "e").replace("e+", "e")
