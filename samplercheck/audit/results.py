"""Loads stored results of every type, for `report`."""

from collections.abc import Iterable
from pathlib import Path

from samplercheck.core.files import FilePath
from samplercheck.records.batch import BatchRecord
from samplercheck.records.batch_store import BatchStore
from samplercheck.records.gate import GateRecord, GateResult
from samplercheck.records.serialization import deserialize_outcome, deserialize_record, read_json_object
from samplercheck.records.tv import TvRecord


def load_results(paths: Iterable[FilePath]) -> BatchRecord:
    """Merge stored results into one record.

    Args:
        paths: Batch directories, and JSON files of `tv`, `gate`, `explain`, `ising` or `batch`.

    Raises:
        InputError: A path is unreadable, or does not contain a valid result.
    """
    records = [_load_path(path) for path in paths]
    return BatchRecord(
        results=[result for record in records for result in record.results],
        pairs=[pair for record in records for pair in record.pairs],
        failures=[failure for record in records for failure in record.failures],
        unfinished=sum(record.unfinished for record in records),
        table_delta=max((record.table_delta for record in records if record.table_delta), default=None),
    )


def load_tested_records(path: FilePath) -> list[TvRecord]:
    """Return the audits in one report or batch directory, without those of a gate's old release."""
    records = _load_path(path).results
    return [record for record in records if isinstance(record, GateResult)] or records


def list_result_files(paths: Iterable[FilePath]) -> list[Path]:
    """List the files that `load_results(paths)` reads, which no output may overwrite."""
    return [file for path in map(Path, paths) for file in (BatchStore(path).list_files() if path.is_dir() else [path])]


def _load_path(path: FilePath) -> BatchRecord:
    if Path(path).is_dir():
        return BatchStore(path).load_record()
    document = read_json_object(path)
    if "results" in document and "verdict" in document:
        results = deserialize_record(GateRecord, document, path).results
        return BatchRecord(
            results=[tv_record for result in results for tv_record in (result, result.against) if tv_record]
        )
    if "results" in document:
        return deserialize_record(BatchRecord, document, path)
    return BatchRecord.from_outcomes([deserialize_outcome(document, path)])
