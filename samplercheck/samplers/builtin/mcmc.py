"""The spec `mcmc`, which names a kind of reference and draws no samples."""

from samplercheck.core.errors import InputError
from samplercheck.core.subcube import Rows, Subcube
from samplercheck.samplers.adapter import About, Adapter, Request


class McmcAdapter(Adapter):
    about = About("A reference only: Markov chain copies of each row give a lower bound", ising=True)
    is_deterministic = is_builtin = True
    supports_conditioning = False
    batch = 1

    def __init__(self, request: Request) -> None:
        self.version = self.get_installed_version()

    def draw(self, subcube: Subcube, count: int, seed: int) -> Rows:
        raise InputError("mcmc draws no samples of its own. Use it as --ref mcmc")
