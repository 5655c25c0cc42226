"""An Ising model as a `Problem`. The `ising` package is imported on first use, so that CNF audits start faster."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from samplercheck.core.arrays import Float64Array
from samplercheck.core.column_map import ColumnMap
from samplercheck.core.errors import InputError
from samplercheck.core.protocols import ExactDistribution, FeatureFunction, MarkovKernel, Support
from samplercheck.core.subcube import Rows, Subcube, match_subcube
from samplercheck.problems.base import Problem
from samplercheck.problems.sampler_input import SamplerInput

if TYPE_CHECKING:
    from samplercheck.ising.model import IsingModel


class SourceFile(NamedTuple):
    """The file that a model was loaded from, and the command-line options that load it again."""

    name: str
    content: bytes
    options: Sequence[str] = ()


class IsingProblem(Problem):
    kind_name = "an Ising model"
    plural_kind_name = "Ising models"
    condition_name = "fixed spin"
    validity_skip_reason = "every state of an Ising model is allowed"

    def __init__(
        self,
        path: str,
        sha256: str,
        model: "IsingModel",
        *,
        labels: Sequence[Any] | None = None,
        display_labels: Sequence[Any] | None = None,
        source_file: SourceFile | None = None,
    ) -> None:
        """`labels` identify the spins across models and default to the indices. `display_labels` default to them."""
        self.path = path
        self.sha256 = sha256
        self.model = model
        self.variables = list(range(model.n))
        self.labels = range(model.n) if labels is None else labels
        self._display_labels = display_labels or self.labels
        self.names = {
            index: f"s{label}" if isinstance(label, int) else str(label)
            for index, label in enumerate(self._display_labels)
        }
        self.column_map = ColumnMap.from_spin_count(model.n)
        self._source_file = source_file
        self._distribution: ExactDistribution | None = None

    def get_variable_names(self) -> dict[str, int]:
        label_texts = [str(label) for label in self._display_labels]
        text_counts = Counter(label_texts)
        numbers = super().get_variable_names() | {text: number for number, text in enumerate(label_texts, 1)}
        return {name: number for name, number in numbers.items() if text_counts[name] <= 1}

    def require_solution(self) -> None:
        """Do nothing: every spin configuration is a solution."""

    def compile_distribution(self) -> ExactDistribution:
        from samplercheck.ising.distribution import build_ising_distribution

        if self._distribution is None:
            self._distribution = build_ising_distribution(self.model)
        if self._distribution is None:
            raise InputError(
                f"{self.path} has no exact reference: its graph is too wide for variable elimination.\n"
                "Compare with a long-running sampler instead, such as --ref glauber:sweeps=1000."
            )
        return self._distribution

    def build_kernel(self) -> MarkovKernel:
        from samplercheck.ising.mcmc.glauber_kernel import build_kernel

        return build_kernel(self.model)

    def get_support(self, *, weighted: bool = False) -> Support:
        return _FullSupport()

    def get_feature_function(self) -> FeatureFunction:
        return partial(_compute_spin_and_bond_features, self.model.edges)

    def compute_order_features(self, rows: Rows) -> Rows:
        """Include the bonds, because annealers sort their samples by energy."""
        packed_features = _compute_spin_and_bond_features(self.model.edges, rows)
        return np.unpackbits(packed_features, axis=1, count=len(rows), bitorder="little").T.view(np.bool_)

    def compute_local_log_odds(self, rows: Rows) -> Float64Array:
        from scipy.sparse import csr_array

        model, spins = self.model, np.where(rows, 1.0, -1.0)
        adjacency = model.adjacency
        couplings = csr_array(
            (model.couplings[adjacency.edge], adjacency.neighbour, adjacency.start), (model.n, model.n)
        )
        return 2 * spins * (spins @ couplings + model.fields)

    def get_log2_solution_count(self) -> float:
        return float(self.model.n)

    def build_sampler_input(self) -> SamplerInput:
        from samplercheck.problems.ising_input import IsingInput

        return IsingInput(self.model)

    def align_columns(self, other: Problem) -> Problem:
        from samplercheck.ising.formats.labels import reorder_spins
        from samplercheck.ising.model import IsingModel

        if not isinstance(other, IsingProblem) or other.dimensions != self.dimensions:
            raise InputError(f"{other.path} and {self.path} must both be Ising models, with equally many spins")
        if list(self.labels) == list(other.labels):
            return self
        if set(self.labels) != set(other.labels):
            raise InputError(f"{other.path} and {self.path} must have the same variable labels")
        reordered = reorder_spins(self.model, self.labels, other.labels)
        return IsingProblem(
            self.path,
            self.sha256,
            IsingModel.of(reordered.n, reordered.edges, reordered.couplings, reordered.fields),
            labels=other.labels,
            display_labels=other._display_labels,
            source_file=self._source_file,
        )

    def save_failed_input(self, directory: Path, subcube: Subcube) -> list[str]:
        source_file = self._source_file or SourceFile("input.json", self.build_sampler_input().render_file(()))
        input_path = directory / source_file.name
        input_path.write_bytes(source_file.content)
        arguments = [str(input_path), *source_file.options]
        if subcube:
            arguments.append(f"--given={' '.join(map(str, subcube))}")
        return arguments


class _FullSupport:
    """The support that contains every row."""

    def intersects_subcube(self, subcube: Subcube) -> bool:
        return True

    def contains_rows(self, rows: Rows, subcube: Subcube = ()) -> Rows:
        return match_subcube(rows, subcube)


def _compute_spin_and_bond_features(edges: np.ndarray, rows: Rows) -> np.ndarray:
    packed_spins = np.packbits(rows.T, axis=1, bitorder="little")
    return np.vstack([packed_spins, packed_spins[edges[:, 0]] ^ packed_spins[edges[:, 1]]])
