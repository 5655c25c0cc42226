"""The exact reference: the problem's own distribution, with known probabilities."""

from samplercheck.engine.references.base import BuiltReference
from samplercheck.records.settings import Settings
from samplercheck.samplers.adapter import Request
from samplercheck.samplers.builtin.exact import ExactSampler
from samplercheck.samplers.registry import build_adapter, get_adapter_class
from samplercheck.session.reference import Reference


class ExactReferenceBuilder:
    def accepts_request(self, request: Request, settings: Settings) -> bool:
        # DistEstimate as published treats both sides as black boxes.
        return get_adapter_class(request.spec) is ExactSampler and settings.method != "paper"

    def build_reference(self, request: Request, settings: Settings) -> BuiltReference:
        adapter = build_adapter(request)
        return BuiltReference(Reference("exact", distribution=request.problem.compile_distribution()), adapter)
