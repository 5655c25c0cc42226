"""An Ising model as the input of a sampler. Under a subcube, the sampler receives the model of the free spins."""

import json
from collections.abc import Callable

from samplercheck.core.column_map import ColumnMap
from samplercheck.core.subcube import Rows, Subcube
from samplercheck.ising.conditioning import build_free_spin_model, draw_with_fixed_spins
from samplercheck.ising.model import IsingModel
from samplercheck.problems.sampler_input import SamplerInput


class IsingInput(SamplerInput):
    placeholder = "model"
    file_suffix = ".json"
    supports_dimod = True

    def __init__(self, model: IsingModel) -> None:
        self._model = model

    def render_file(self, subcube: Subcube) -> bytes:
        model = self.build_object(subcube)
        terms = zip(model.edges.tolist(), model.couplings.tolist(), strict=True)
        edges = [[*endpoints, coupling] for endpoints, coupling in terms]
        return json.dumps({"n": model.n, "edges": edges, "fields": model.fields.tolist()}).encode()

    def build_object(self, subcube: Subcube) -> IsingModel:
        return build_free_spin_model(self._model, subcube)

    def get_column_map(self, subcube: Subcube) -> ColumnMap:
        return ColumnMap.from_spin_count(self._model.n - len(subcube))

    def draw_full_rows(self, subcube: Subcube, row_count: int, run_sampler: Callable[[], Rows]) -> Rows:
        return draw_with_fixed_spins(self._model, subcube, row_count, run_sampler)
