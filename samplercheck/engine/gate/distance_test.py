"""One distance of the new release, and of the old one, compared with a gate's limits."""

from collections.abc import Callable
from typing import NamedTuple

from samplercheck.engine.estimator_run import EstimatorRun
from samplercheck.engine.gate.criterion import GateCriterion
from samplercheck.estimators.base import Bounds
from samplercheck.records.gate import Increase
from samplercheck.records.tv import DISTANCE_KINDS, Distance


class Condition(NamedTuple):
    """The requirement that a quantity is at most `limit`."""

    subject: str
    bounds: Bounds
    limit: float
    estimators: list[EstimatorRun]
    """Those that can narrow `bounds`."""

    @property
    def is_met(self) -> bool:
        return self.bounds.upper <= self.limit

    @property
    def is_violated(self) -> bool:
        return self.bounds.lower > self.limit

    @property
    def estimate(self) -> float:
        return self.bounds.point_estimate or 0.0


class DistanceTest:
    def __init__(
        self, distance_name: str, criterion: GateCriterion, estimators: list[EstimatorRun], baseline: Distance | None
    ) -> None:
        """`estimators` has the new release's, and then the old one's unless `baseline` holds its interval."""
        self.distance_name = distance_name
        self.estimators = estimators
        self._criterion = criterion
        self._baseline = baseline

    @property
    def is_met(self) -> bool:
        return all(condition.is_met for condition in self.list_conditions())

    def list_conditions(self) -> list[Condition]:
        subject, criterion = f"the {DISTANCE_KINDS[self.distance_name].label} distance", self._criterion
        conditions = []
        if criterion.max_tv is not None:
            conditions.append(Condition(subject, self.estimators[0].bounds, criterion.max_tv, self.estimators[:1]))
        if criterion.max_increase is not None:
            increase = self._subtract_old_bounds()
            conditions.append(
                Condition(f"the increase in {subject}", increase, criterion.max_increase, self.estimators)
            )
        return conditions

    def find_failure(self) -> str | None:
        for condition in self.list_conditions():
            if condition.is_violated:
                return f"{condition.subject} is above {condition.limit:g}"
        return None

    def select_estimator(
        self, epsilon: float, should_narrow: Callable[[Condition], bool] = lambda condition: True
    ) -> EstimatorRun | None:
        """Return the estimator with the widest interval among those that can still decide a condition."""
        candidates = [
            estimator
            for condition in self.list_conditions()
            if not condition.is_met and should_narrow(condition)
            for estimator in condition.estimators
            if not estimator.stop_reason and estimator.bounds.width > 2 * epsilon
        ]
        return max(candidates, key=lambda estimator: estimator.bounds.width, default=None)

    def build_increase(self) -> Increase:
        bounds = self._subtract_old_bounds()
        return Increase(self.distance_name, bounds.lower, bounds.upper)

    def _subtract_old_bounds(self) -> Bounds:
        new, old = self.estimators[0].bounds, Bounds()
        if len(self.estimators) > 1:
            old = self.estimators[1].bounds
        elif self._baseline:
            old = Bounds(self._baseline.lower, self._baseline.upper, point_estimate=self._baseline.estimate)
        return Bounds(
            new.lower - old.upper,
            new.upper - old.lower,
            point_estimate=_get_estimate(new) - _get_estimate(old),
            residual_upper_bound=new.residual_upper_bound - max(old.residual_upper_bound, old.lower),
        )


def _get_estimate(bounds: Bounds) -> float:
    return bounds.lower if bounds.point_estimate is None else bounds.point_estimate
