"""The sampler under test and its reference, as sent to the workers."""

from dataclasses import dataclass, replace

from samplercheck.core.protocols import ExactDistribution, FeatureFunction
from samplercheck.session.reference import Reference
from samplercheck.session.sampler_handle import SamplerHandle


@dataclass(frozen=True, eq=False)
class Comparison:
    column_count: int
    test: SamplerHandle
    reference: Reference
    feature_function: FeatureFunction

    @property
    def ref(self) -> SamplerHandle | None:
        """The reference sampler, if the reference is a black box."""
        return self.reference.sampler

    @property
    def exact_distribution(self) -> ExactDistribution | None:
        return self.reference.distribution

    @property
    def required_distribution(self) -> ExactDistribution:
        """The exact distribution, for callers that have established that there is one."""
        assert self.reference.distribution is not None
        return self.reference.distribution

    @property
    def sampler_handles(self) -> tuple[SamplerHandle, ...]:
        return (self.test, self.ref) if self.ref else (self.test,)

    @property
    def rows_per_call(self) -> int:
        """The cost of one call to each sampler."""
        return sum(handle.batch_size for handle in self.sampler_handles)

    @property
    def is_builtin(self) -> bool:
        return all(handle.is_builtin for handle in self.sampler_handles)

    @property
    def has_recording(self) -> bool:
        return any(handle.recorded_call_count is not None for handle in self.sampler_handles)

    @property
    def supports_conditioning(self) -> bool:
        return all(handle.supports_conditioning for handle in self.sampler_handles)

    def get_handle(self, role: str) -> SamplerHandle:
        return next(handle for handle in self.sampler_handles if handle.role == role)

    def replace_handle(self, handle: SamplerHandle) -> "Comparison":
        """Return a copy in which `handle` replaces the sampler of the same role."""
        if handle.role == "test":
            return replace(self, test=handle)
        return replace(self, reference=replace(self.reference, sampler=handle))


def create_standalone_comparison(
    column_count: int, handle: SamplerHandle, feature_function: FeatureFunction
) -> Comparison:
    """Return a comparison with no reference, for a session that only draws samples."""
    return Comparison(column_count, handle, Reference("sampler"), feature_function)
