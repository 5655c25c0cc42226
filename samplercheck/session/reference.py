"""What the sampler under test is compared with."""

from dataclasses import dataclass
from typing import Literal

from samplercheck.core.protocols import ExactDistribution, MarkovKernel
from samplercheck.session.sampler_handle import SamplerHandle

ReferenceKind = Literal["exact", "sampler", "mcmc"]


@dataclass(frozen=True, eq=False)
class Reference:
    kind: ReferenceKind
    distribution: ExactDistribution | None = None
    """The reference itself if `kind` is `exact`. Beside a sampler, it only helps to learn the density ratio."""
    sampler: SamplerHandle | None = None
    kernel: MarkovKernel | None = None
