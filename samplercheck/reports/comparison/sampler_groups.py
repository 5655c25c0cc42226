"""Groups results by the sampler that they describe."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass

from samplercheck.records.batch import BatchRecord
from samplercheck.records.tv import TvRecord
from samplercheck.reports.comparison.layout import list_sampler_names
from samplercheck.reports.renderers.terminal import escape_control_characters
from samplercheck.reports.sampler_notes import is_reimplementation


@dataclass(frozen=True)
class SamplerGroup:
    """The runs of one sampler. Those on one formula have the same call size, and so the same distribution."""

    name: str
    audits: list[TvRecord]
    """Empty if every job failed."""

    @property
    def call_sizes(self) -> list[int]:
        return sorted({audit.test.batch for audit in self.audits if audit.test.batch})

    @property
    def is_reimplementation(self) -> bool:
        return any(is_reimplementation(audit.test) for audit in self.audits)

    @property
    def implementation(self) -> str:
        """The sampler's version, which for a reimplementation starts with "samplercheck"."""
        return next((audit.test.version for audit in self.audits if audit.test.version), "")


def group_by_sampler(record: BatchRecord) -> list[SamplerGroup]:
    """Return a group for each sampler, and for each of its call sizes if it ran with several on one formula."""
    audits_by_name = defaultdict(list)
    for name, audit in zip(list_sampler_names(record.results), record.results, strict=True):
        audits_by_name[name].append(audit)
    groups = [group for name, audits in audits_by_name.items() for group in _split_by_call_size(name, audits)]
    finished_samplers = {(audit.test.label, audit.test.spec) for audit in record.results}
    failed_names = dict.fromkeys(
        escape_control_characters(failure.label or failure.test)
        for failure in record.failures
        if failure.test and (failure.label, failure.test) not in finished_samplers
    )
    return groups + [SamplerGroup(name, []) for name in failed_names]


def _split_by_call_size(name: str, audits: list[TvRecord]) -> list[SamplerGroup]:
    sizes_by_formula: dict[Hashable, set[int]] = defaultdict(set)
    for audit in audits:
        if audit.test.batch:
            sizes_by_formula[audit.formula.sha256].add(audit.test.batch)
    group = SamplerGroup(name, audits)
    if all(len(sizes) == 1 for sizes in sizes_by_formula.values()):
        return [group]
    return [
        SamplerGroup(f"{name} (batch {size})", [audit for audit in audits if audit.test.batch == size])
        for size in group.call_sizes
    ]
