"""A CNF formula as the input of a sampler. A subcube is appended as unit clauses."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from samplercheck.cnf.formats.dimacs_writer import DimacsWriter
from samplercheck.cnf.formula import CnfFormula
from samplercheck.core.column_map import ColumnMap
from samplercheck.core.subcube import Rows, Subcube
from samplercheck.problems.sampler_input import SamplerInput


@dataclass(frozen=True)
class Cnf:
    """The formula argument of a Python sampler. Variables are numbered from 1."""

    variables: int
    clauses: list[list[int]]
    """The last clauses are the unit clauses of the subcube."""
    sampling_set: list[int]
    xors: list[list[int]]
    """In each XOR, an odd number of the literals is true."""
    weights: dict[int, float]
    """For each weighted variable, the weight of true. The weight of false is 1 minus that."""


class CnfInput(SamplerInput):
    placeholder = "cnf"
    file_suffix = ".cnf"
    supports_dimod = False

    def __init__(self, formula: CnfFormula, column_map: ColumnMap) -> None:
        self._formula = formula
        self._column_map = column_map

    def render_file(self, subcube: Subcube) -> bytes:
        return self._writer.render_bytes(subcube)

    def build_object(self, subcube: Subcube) -> Cnf:
        # The lists are new in each call, because a sampler may mutate them.
        formula = self._formula
        sampling_set = formula.sampling_set.tolist()
        weights = {}
        if formula.weights is not None:
            true_weights = zip(sampling_set, formula.weights[:, 1].tolist(), strict=True)
            weights = {variable: weight for variable, weight in true_weights if weight != 0.5}
        clauses = formula.condition_on_subcube(subcube).list_clauses()
        return Cnf(formula.variable_count, clauses, sampling_set, [list(xor) for xor in formula.xors], weights)

    def get_column_map(self, subcube: Subcube) -> ColumnMap:
        return self._column_map

    def draw_full_rows(self, subcube: Subcube, row_count: int, run_sampler: Callable[[], Rows]) -> Rows:
        return run_sampler()

    @cached_property
    def _writer(self) -> DimacsWriter:
        return DimacsWriter(self._formula)
