"""Constraints on fields as the input of a sampler. A subcube is appended as assertions."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from samplercheck.core.column_map import ColumnMap
from samplercheck.core.subcube import Rows, Subcube
from samplercheck.fields.encoded_constraints import EncodedConstraints
from samplercheck.fields.smt_script import scan_script
from samplercheck.fields.subcube_conditions import convert_subcube
from samplercheck.problems.sampler_input import SamplerInput


@dataclass(frozen=True)
class Constraints:
    """The problem argument of a Python sampler. Its Z3 terms are in Z3's global context."""

    text: str
    """The SMT-LIB script. Its last assertions are the conditions of this call."""
    sampling_set: list[str]
    """The names of the fields that each row must have."""

    @property
    def fields(self) -> dict[str, Any]:
        """The Z3 constant of every declared field, by name."""
        return self._parsed.constants

    @property
    def assertions(self) -> list[Any]:
        return self._parsed.assertions

    @property
    def weights(self) -> list[tuple[float, Any]]:
        """The factor and the Z3 term of each weight."""
        factors = [float(comment.weight) for comment in scan_script(self.text, "<formula>").weights]
        return list(zip(factors, self._parsed.weight_terms, strict=True))

    @cached_property
    def _parsed(self) -> Any:
        # Imported here, so that a sampler that reads only the text does not load Z3.
        from samplercheck.fields.smt_parser import parse_script

        return parse_script(scan_script(self.text, "<formula>"), None)


class FieldInput(SamplerInput):
    placeholder = "smt2"
    file_suffix = ".smt2"
    supports_dimod = False
    constraints: EncodedConstraints

    def __init__(self, constraints: EncodedConstraints, column_map: ColumnMap) -> None:
        self.constraints = constraints
        self._column_map = column_map

    def render_file(self, subcube: Subcube) -> bytes:
        return self.build_object(subcube).text.encode()

    def build_object(self, subcube: Subcube) -> Constraints:
        conditions = convert_subcube(self.constraints, subcube)
        terms = [condition if isinstance(condition, str) else condition.render_term() for condition in conditions]
        sampling_set = [field.name for field in self.constraints.layout.fields]
        return Constraints(self.constraints.script.insert_assertions(terms), sampling_set)

    def get_column_map(self, subcube: Subcube) -> ColumnMap:
        return self._column_map

    def draw_full_rows(self, subcube: Subcube, row_count: int, run_sampler: Callable[[], Rows]) -> Rows:
        return run_sampler()
