"""The interface between a problem and the samplers that accept any kind of problem."""

from collections.abc import Callable
from typing import Any, Protocol

from samplercheck.core.column_map import ColumnMap
from samplercheck.core.subcube import Rows, Subcube
from samplercheck.fields.encoded_constraints import EncodedConstraints


class SamplerInput(Protocol):
    """Builds a sampler's input, conditioned on a subcube. Unlike a `Problem`, it can be pickled."""

    placeholder: str
    """The name of the placeholder for the input file in a `cmd:` template."""
    file_suffix: str
    supports_dimod: bool
    """True if `build_object` returns an `IsingModel`, which a dimod sampler can sample."""
    constraints: EncodedConstraints | None = None
    """If not None, the sampler returns the values of these constraints' fields, and not literals."""

    def render_file(self, subcube: Subcube) -> bytes:
        """Return the content of the input file of a program."""

    def build_object(self, subcube: Subcube) -> Any:
        """Return the first argument of a Python sampler. Each call returns a new object."""

    def get_column_map(self, subcube: Subcube) -> ColumnMap:
        """Return the column map of the sampler's output for that input."""

    def draw_full_rows(self, subcube: Subcube, row_count: int, run_sampler: Callable[[], Rows]) -> Rows:
        """Return rows with all the problem's columns, from `run_sampler`, whose rows follow `get_column_map`."""
