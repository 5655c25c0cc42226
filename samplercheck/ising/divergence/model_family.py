"""The sampled models mu + t (nu - mu) of one run, and the divergences that depend on them."""

from collections.abc import Iterable

from samplercheck.ising.divergence.definitions import Divergence
from samplercheck.ising.divergence.exact import EliminationSolver
from samplercheck.ising.divergence.intermediate_model import IntermediateModel
from samplercheck.ising.divergence.model_pair import ModelPair
from samplercheck.ising.divergence.result import DivergenceInterval
from samplercheck.records.ising import DivergenceRoute


class ModelFamily:
    """Holds only the models that an active divergence requires. A divergence is active until it is unreliable.

    If `elimination_solver` is given, it provides the sampling tables and exact partition function ratios.
    """

    def __init__(
        self, pair: ModelPair, divergences: Iterable[Divergence], elimination_solver: EliminationSolver | None
    ) -> None:
        self.pair = pair
        self.elimination_solver = elimination_solver
        self.max_flip_change = 2 * pair.delta.max_local_field
        """The maximum change of Delta when one spin is negated."""
        self.route: DivergenceRoute | None = None
        self.active_divergences = list(divergences)
        self.unreliable_intervals: dict[str, DivergenceInterval] = {}
        self.models: dict[float, IntermediateModel] = {}
        """By position t, in ascending order."""
        self._created_models: list[IntermediateModel] = []

    @property
    def sample_count(self) -> int:
        """The total so far, including pilot runs, burn-in and removed models."""
        return sum(model.sample_count for model in self._created_models)

    @property
    def uses_bridge_sampling(self) -> bool:
        return self.route == "large-distance" and self.elimination_solver is None

    def add_models(self, models: list[IntermediateModel]) -> None:
        self._created_models += models
        self.models = dict(sorted((self.models | {model.t: model for model in models}).items()))

    def get_sample_counts(self) -> dict[float, int]:
        """Return the number of retained samples of each model, by position."""
        return {t: model.delta.size for t, model in self.models.items()}

    def get_anchors(self, divergence: Divergence) -> tuple[float, ...]:
        return (0,) if self.route == "small-distance" else divergence.anchors

    def get_required_models(self, divergence: Divergence) -> list[IntermediateModel]:
        """Before a route is selected, a divergence requires every model in the range of its positions."""
        if self.route and not self.uses_bridge_sampling:
            return [self.models[t] for t in self.get_anchors(divergence)]
        return [
            model
            for t, model in self.models.items()
            if min(divergence.model_positions) <= t <= max(divergence.model_positions)
        ]

    def remove_failed_divergences(self) -> None:
        """Mark only the divergences that require a failed model as unreliable."""
        for divergence in list(self.active_divergences):
            if failures := [
                model.failure_reason for model in self.get_required_models(divergence) if model.failure_reason
            ]:
                self.mark_unreliable([divergence], failures[0])

    def mark_unreliable(self, divergences: Iterable[Divergence], reason: str) -> None:
        for divergence in list(divergences):
            self.unreliable_intervals[divergence.name] = DivergenceInterval.create_unreliable(self.route, reason)
            self.active_divergences.remove(divergence)
        self.remove_unused_models()

    def remove_unused_models(self) -> None:
        used_positions = {
            model.t for divergence in self.active_divergences for model in self.get_required_models(divergence)
        }
        self.models = {t: model for t, model in self.models.items() if t in used_positions}
