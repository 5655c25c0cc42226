"""Converts records to JSON, and reads the JSON that any release saved."""

import json
import sys
from dataclasses import asdict
from functools import cache
from typing import Any, TypeVar, cast

from samplercheck.core.errors import InputError
from samplercheck.core.files import FilePath, read_text
from samplercheck.records.batch import BatchRecord, JobFailure, JobOutcome
from samplercheck.records.explain import ExplainRecord
from samplercheck.records.format_detection import ERROR_VERDICT
from samplercheck.records.ising import IsingResult
from samplercheck.records.schema import SCHEMA_VERSION
from samplercheck.records.tv import TvRecord


def serialize_record(record: Any) -> str:
    """Serialize a dataclass record as strict JSON."""
    return json.dumps(asdict(record), indent=2, allow_nan=False) + "\n"


Record = TypeVar("Record")


def read_json_object(path: FilePath) -> dict[str, Any]:
    """Read a stored record as a dict.

    Raises:
        InputError: The file is not a JSON object, has an unsupported schema version, or is an error report.
    """
    try:
        document = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON: {error}") from None
    if not isinstance(document, dict) or type(document.get("schema")) is not int:
        raise InputError(f"{path} is not a result of samplercheck: it has no schema number")
    if not 1 <= document["schema"] <= SCHEMA_VERSION:
        raise InputError(
            f"{path} has schema {document['schema']}, and this release reads up to {SCHEMA_VERSION}. Upgrade it."
        )
    if document.get("verdict") == ERROR_VERDICT:
        raise InputError(f"{path} holds no result, because its run did not finish:\n{document.get('error')}")
    return document


def deserialize_record(record_type: type[Record], document: dict[str, Any], path: FilePath) -> Record:
    """Validate `document` as a `record_type`. Raises InputError, which names `path` and the invalid field."""
    # Imported here, so that a command that only writes records starts faster.
    from pydantic import ValidationError

    try:
        [record] = _get_type_adapter(cast(Any, record_type)).validate_python([document])
    except ValidationError as error:
        first_error = error.errors()[0]
        raise InputError(
            f"{path} is damaged at {'.'.join(map(str, first_error['loc'][1:]))}: {first_error['msg']}"
        ) from None
    tv_records = [record] if isinstance(record, TvRecord) else getattr(record, "results", [])
    for tv_record in tv_records:
        if not _has_valid_ranges(tv_record):
            raise InputError(f"{path} is damaged: a figure of {tv_record.formula.path!r} is out of range")
    if isinstance(record, BatchRecord):
        for index, result in enumerate(document["results"]):
            if "checks" in result:
                record.results[index] = deserialize_record(ExplainRecord, result, path)
    return cast(Record, record)


def deserialize_outcome(document: dict[str, Any], path: FilePath) -> JobOutcome:
    """Deserialize the outcome of a job, whose type is determined from the keys of `document`."""
    if "error" in document:
        return deserialize_record(JobFailure, document, path)
    if "find" in document:
        if not isinstance(document.get("audit"), dict):
            raise InputError(f"{path} is a result of fuzz that has no interval to report")
        return deserialize_record(TvRecord, document["audit"], path)
    if "divergences" in document:
        return deserialize_record(IsingResult, document, path)
    return deserialize_record(ExplainRecord if "checks" in document else TvRecord, document, path)


def _has_valid_ranges(tv_record: TvRecord) -> bool:
    distances = tv_record.get_distances().values()
    intervals = [
        interval
        for distance in distances
        for interval in ((distance.samples, distance.lower, distance.upper), *distance.history)
    ]
    counts = tv_record.samples, tv_record.formula.dimensions, *(samples for samples, _, _ in intervals)
    budgets = tv_record.settings.max_samples, *(distance.budget or 0 for distance in distances)
    p_values = [check.p_value or 0 for check in getattr(tv_record, "checks", {}).values() if check]
    baseline = getattr(tv_record, "against", None)
    return (
        all(0 <= lower <= upper <= 1 for _, lower, upper in intervals)
        and all(0 <= count < 2**63 for count in counts)
        and all(0 <= budget <= sys.float_info.max for budget in budgets)
        and all(len(pair.observed) == len(pair.expected) == 4 for pair in tv_record.worst_pairs)
        and all(p_value >= 0 for p_value in p_values)
        and (baseline is None or _has_valid_ranges(baseline))
    )


@cache
def _get_type_adapter(record_type: Any) -> Any:
    from pydantic import ConfigDict, TypeAdapter

    # pydantic accepts `config` for a list of dataclasses, but not for a bare dataclass.
    return TypeAdapter(list[record_type], config=ConfigDict(allow_inf_nan=False))
