"""Selects the kind of reference."""

from samplercheck.engine.references.base import BuiltReference, ReferenceBuilder
from samplercheck.engine.references.exact import ExactReferenceBuilder
from samplercheck.engine.references.mcmc import McmcReferenceBuilder
from samplercheck.engine.references.sampler import SamplerReferenceBuilder
from samplercheck.records.settings import Settings
from samplercheck.samplers.adapter import Request

REFERENCE_BUILDERS: tuple[ReferenceBuilder, ...] = (
    ExactReferenceBuilder(),
    McmcReferenceBuilder(),
    SamplerReferenceBuilder(),
)
"""The first that accepts a request builds its reference. The last accepts any."""


def build_reference(request: Request, settings: Settings) -> BuiltReference:
    builder = next(builder for builder in REFERENCE_BUILDERS if builder.accepts_request(request, settings))
    return builder.build_reference(request, settings)
