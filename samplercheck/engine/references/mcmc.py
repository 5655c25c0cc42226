"""A Markov kernel as the reference. It needs no compilation, and supports lower bounds only."""

from samplercheck.engine.references.base import BuiltReference
from samplercheck.records.settings import Settings
from samplercheck.samplers.adapter import Request
from samplercheck.samplers.builtin.mcmc import McmcAdapter
from samplercheck.samplers.registry import get_adapter_class
from samplercheck.session.reference import Reference


class McmcReferenceBuilder:
    def accepts_request(self, request: Request, settings: Settings) -> bool:
        return get_adapter_class(request.spec) is McmcAdapter

    def build_reference(self, request: Request, settings: Settings) -> BuiltReference:
        request.problem.optional_compile_timeout = 0.0
        return BuiltReference(Reference("mcmc", kernel=request.problem.build_kernel()), McmcAdapter(request))
