"""Formats proportions and paths for check results and reports."""

import math


def format_proportions(observed: float, expected: float) -> str:
    """Format both with enough digits to distinguish them."""
    digits = next((digits for digits in (0, 1, 2) if abs(observed - expected) >= 0.03 / 10**digits), 2)
    return f"{format_percent(observed, digits)} of samples, should be {format_percent(expected, digits)}"


def format_percent(proportion: float, digits: int = 0) -> str:
    """Format with at least `digits` decimals, and more where it would round to 0% or 100%."""
    margin = min(proportion, 1 - proportion)
    if 1e-9 < margin < 0.1:
        digits = max(digits, math.ceil(-math.log10(margin)) - 1)
    return f"{proportion:.{digits}%}"


def format_path_argument(path: str) -> str:
    """Return `path` in a form that a command does not parse as an option."""
    return f"./{path}" if path.startswith("-") else path
