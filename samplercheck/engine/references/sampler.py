"""Any sampler as the reference, queried as a black box."""

from samplercheck.engine.references.base import BuiltReference
from samplercheck.engine.sampler_handles import build_sampler_handle
from samplercheck.records.settings import Settings
from samplercheck.samplers.adapter import Request
from samplercheck.samplers.registry import build_adapter
from samplercheck.session.reference import Reference


class SamplerReferenceBuilder:
    def accepts_request(self, request: Request, settings: Settings) -> bool:
        return True

    def build_reference(self, request: Request, settings: Settings) -> BuiltReference:
        adapter = build_adapter(request)
        if settings.method == "marginal":
            # Two samplers' pair frequencies need no circuit, so none is awaited.
            request.problem.optional_compile_timeout = 0.0
        handle = build_sampler_handle("ref", request, adapter, settings)
        return BuiltReference(Reference("sampler", request.problem.try_compile_distribution(), handle), adapter)
