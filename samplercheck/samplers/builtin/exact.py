"""The exact reference as a sampler: WAPS's method for a formula, variable elimination for an Ising model."""

from samplercheck.core.protocols import ExactDistribution
from samplercheck.core.subcube import Rows, Subcube
from samplercheck.samplers.adapter import About, Adapter, Request
from samplercheck.samplers.builtin.batch_size import compute_builtin_batch_size


class ExactSampler(Adapter):
    about = About("The exact reference; our own implementation of WAPS", ising=True)
    options = path_options = ("circuit",)
    is_deterministic = is_builtin = True

    def __init__(self, request: Request) -> None:
        circuit_paths = self.list_files(request.spec)
        self.distribution: ExactDistribution = (
            request.cnf().load_circuit_file(str(circuit_paths[0]))
            if circuit_paths
            else request.problem.compile_distribution()
        )
        self.version = self.get_installed_version()
        self.batch = compute_builtin_batch_size(request.problem.dimensions)

    def draw(self, subcube: Subcube, count: int, seed: int) -> Rows:
        return self.distribution.draw(subcube, count, seed)
