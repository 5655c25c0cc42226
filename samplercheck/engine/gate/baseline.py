"""The old release's intervals, from a saved report."""

from collections.abc import Sequence
from dataclasses import fields
from typing import NamedTuple

from samplercheck.core.errors import InputError
from samplercheck.engine.builder import AuditPlan
from samplercheck.records.tv import DISTANCE_KINDS, TvRecord

_MATCHED_SETTINGS = ("batch", "sampling_set", "beta")
"""The settings that change the distance itself, and not only the precision of its interval."""


class Baseline(NamedTuple):
    path: str
    records: Sequence[TvRecord]

    def find_record(self, plan: AuditPlan) -> TvRecord:
        """Return the saved audit of the plan's problem. Raises InputError if none has the same settings."""
        problem = plan.problem
        records = [record for record in self.records if record.formula.sha256 == problem.sha256]
        if not records:
            has_same_path = any(record.formula.path == problem.path for record in self.records)
            difference = "audits another version of" if has_same_path else "has no result for"
            raise InputError(f"the baseline {self.path} {difference} {problem.path}. Audit the old release on it again")
        matches = [record for record in records if not _find_mismatch(record, plan)]
        if not matches:
            mismatch = _find_mismatch(records[0], plan)
            raise InputError(f"the baseline {self.path} does not match this run on {problem.path}: {mismatch}")
        if len({(record.test.spec, record.test.version) for record in matches}) > 1:
            raise InputError(f"the baseline {self.path} audits several samplers on {problem.path}, and must have one")
        return TvRecord(**{field.name: getattr(matches[0], field.name) for field in fields(TvRecord)})


def _find_mismatch(record: TvRecord, plan: AuditPlan) -> str | None:
    settings, (ref_request, ref_adapter) = plan.settings, plan.samplers["ref"]
    if settings.method not in record.get_distances():
        return f"it has no {DISTANCE_KINDS[settings.method].label} distance; use the same --method"
    if record.ref_formula or record.formula.dimensions != plan.problem.reported_dimensions:
        return "it has another target distribution"
    # Reports of 0.2.0 have no `kind`, and no `batch` for the exact reference.
    used_sampler, uses_sampler = record.ref.batch is not None, plan.comparison.reference.kind == "sampler"
    saved_reference = record.ref.spec, record.ref.version
    reference = str(ref_request.spec), ref_adapter.version
    if used_sampler != uses_sampler or (uses_sampler and saved_reference != reference):
        return f"its reference is {' '.join(saved_reference)}, not {' '.join(reference)}"
    for name in _MATCHED_SETTINGS:
        saved, current = getattr(record.settings, name), getattr(settings, name)
        if saved != current:
            option = f"--{name.replace('_', '-')}"
            return f"its {option} is {saved or 'the default'}, and this run's is {current or 'the default'}"
    return None
