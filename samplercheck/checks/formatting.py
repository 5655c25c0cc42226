"""Formats subcubes as text."""

from collections.abc import Sequence

from samplercheck.problems.base import Problem
from samplercheck.stats.subcube_search import MAX_SUBCUBE_LENGTH


def format_subcube(problem: Problem, subcube: Sequence[int]) -> str:
    """Return the conjunction as text, truncated to `MAX_SUBCUBE_LENGTH` conditions."""
    conditions = problem.describe_subcube(subcube)
    text = " and ".join(conditions[:MAX_SUBCUBE_LENGTH])
    return f"{text} and more" if len(conditions) > MAX_SUBCUBE_LENGTH else text
