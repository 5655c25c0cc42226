"""Markov chains on an Ising model. Each row is a separate chain from a random state; a subcube fixes spins."""

from samplercheck.core.subcube import Rows, Subcube
from samplercheck.ising.mcmc.chains import draw_glauber_rows, draw_swendsen_wang_rows
from samplercheck.samplers.adapter import About, Adapter, Request
from samplercheck.samplers.spec import SamplerSpec

_DRAW_FUNCTIONS = {"glauber": draw_glauber_rows, "swendsen-wang": draw_swendsen_wang_rows}


class SpinChain(Adapter):
    about = About("Our own Markov chain, restarted for each row", formulas=False, ising=True)
    options = ("sweeps",)
    is_deterministic = is_builtin = True
    batch = 64

    @classmethod
    def validate_spec(cls, spec: SamplerSpec) -> None:
        _parse_sweep_count(spec)

    def __init__(self, request: Request) -> None:
        spec = request.spec
        self._model = request.ising().model
        self._draw_rows = _DRAW_FUNCTIONS[spec.name]
        self._sweep_count = _parse_sweep_count(spec)
        self.version = self.get_installed_version()

    def draw(self, subcube: Subcube, count: int, seed: int) -> Rows:
        return self._draw_rows(self._model, subcube, count, seed, self._sweep_count)


def _parse_sweep_count(spec: SamplerSpec) -> int:
    return spec.parse_integer_option(spec.parse_options(SpinChain.options), "sweeps", 100, range(10**7 + 1))
