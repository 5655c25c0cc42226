"""The distances that each `--method` reports, and the estimators that can bound them."""

from collections.abc import Callable
from typing import NamedTuple

from samplercheck.core.errors import InputError
from samplercheck.estimators.base import DistanceEstimator
from samplercheck.estimators.exact import ExactDistanceEstimator
from samplercheck.estimators.marginal.estimator import MarginalDistanceEstimator
from samplercheck.estimators.output.besag_clifford import BesagCliffordEstimator
from samplercheck.estimators.output.estimator import OutputDistanceEstimator
from samplercheck.estimators.subcond.dist_estimate import DistEstimateEstimator
from samplercheck.estimators.subcond.estimator import SubcondDistanceEstimator
from samplercheck.records.settings import Settings
from samplercheck.session.comparison import Comparison

OUTPUT_DISTANCE = "output"
SUBCOND_DISTANCE = "subcond"
MARGINAL_DISTANCE = "marginal"
MEAN_MARGINAL_DISTANCE = "mean_marginal"

ESTIMATORS: list[DistanceEstimator] = [
    MarginalDistanceEstimator(),
    ExactDistanceEstimator(),
    BesagCliffordEstimator(),
    OutputDistanceEstimator(),
    SubcondDistanceEstimator(),
]
"""For each distance, the first that covers it and has no skip reason runs."""


class MethodDefinition(NamedTuple):
    distance_names: tuple[str, ...]
    list_estimators: Callable[[Settings], list[DistanceEstimator]] = lambda settings: ESTIMATORS
    default_batch_size: int | None = None
    """None for the sampler's own."""


METHODS = {
    "both": MethodDefinition((OUTPUT_DISTANCE, SUBCOND_DISTANCE)),
    "output": MethodDefinition((OUTPUT_DISTANCE,)),
    "subcond": MethodDefinition((SUBCOND_DISTANCE,)),
    "marginal": MethodDefinition((MARGINAL_DISTANCE, MEAN_MARGINAL_DISTANCE)),
    "paper": MethodDefinition(
        (SUBCOND_DISTANCE,),
        lambda settings: [DistEstimateEstimator(settings.delta, settings.rounds), MarginalDistanceEstimator()],
        1000,
    ),
}


def select_estimator(distance_name: str, comparison: Comparison, settings: Settings) -> DistanceEstimator | str:
    """Return the estimator for one distance, or why none applies."""
    skip_reason = f"--method {settings.method} has no estimator for the {distance_name} distance"
    for estimator in METHODS[settings.method].list_estimators(settings):
        if distance_name in estimator.distance_names:
            skip_reason = estimator.get_skip_reason(comparison) or ""
            if not skip_reason:
                return estimator
    return skip_reason


def list_estimated_distances(comparison: Comparison, settings: Settings) -> list[str]:
    """Return one distance for each estimator that the method runs on `comparison`.

    Raises:
        InputError: No estimator of the method applies.
    """
    distance_names, covered_names, skip_reasons = [], set[str](), []
    for distance_name in METHODS[settings.method].distance_names:
        selection = select_estimator(distance_name, comparison, settings)
        if isinstance(selection, str):
            skip_reasons.append(selection)
        elif distance_name not in covered_names:
            distance_names.append(distance_name)
            covered_names.update(selection.distance_names)
    if not distance_names:
        raise InputError(skip_reasons[0])
    return distance_names
