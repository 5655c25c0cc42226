"""The notes about the samplers of a report, without duplicates."""

from collections.abc import Sequence

from samplercheck.records.tv import SamplerInfo, TvRecord
from samplercheck.reports.renderers.terminal import escape_control_characters


def describe_reference(record: TvRecord) -> str:
    """Name the reference that was used, which is not the requested one after a fallback to `mcmc`."""
    spec = record.ref.spec
    if record.ref.kind == "mcmc" and spec.partition(":")[0] != "mcmc":
        return f"mcmc (in place of {spec})"
    return spec


def list_sampler_notes(records: Sequence[TvRecord]) -> list[str]:
    return [
        escape_control_characters(note) for note in (*list_adapter_notes(records), *list_attribution_notes(records))
    ]


def list_adapter_notes(records: Sequence[TvRecord]) -> list[str]:
    return list(dict.fromkeys(sampler.note for sampler in _list_samplers(records) if sampler.note))


def list_attribution_notes(records: Sequence[TvRecord]) -> list[str]:
    """Name the reimplemented samplers, so that a result is not attributed to the original program."""
    names = dict.fromkeys(
        sampler.spec.partition(":")[0] for sampler in _list_samplers(records) if is_reimplementation(sampler)
    )
    return [f"{' and '.join(names)}: samplercheck's own implementation."] if names else []


def is_reimplementation(sampler: SamplerInfo) -> bool:
    return sampler.version.startswith("samplercheck ")


def _list_samplers(records: Sequence[TvRecord]) -> list[SamplerInfo]:
    return [sampler for record in records for sampler in (record.test, record.ref)]
