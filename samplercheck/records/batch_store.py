"""The output directory of a batch: one file per finished job, named by a hash of the job's inputs."""

import contextlib
import fcntl
import hashlib
import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from samplercheck.core.errors import InputError
from samplercheck.core.files import FilePath, validate_output_paths, write_output
from samplercheck.records.batch import BatchRecord, JobOutcome, apply_label
from samplercheck.records.format_detection import check_replaceable
from samplercheck.records.schema import SCHEMA_VERSION
from samplercheck.records.serialization import deserialize_outcome, deserialize_record, read_json_object

INDEX_FILE_NAME = "batch.json"
RESULTS_FILE_NAME = "results.json"
CSV_FILE_NAME = "results.csv"
SUMMARY_FILE_NAME = "summary.md"

_FILE_NAMES = (INDEX_FILE_NAME, RESULTS_FILE_NAME, CSV_FILE_NAME, SUMMARY_FILE_NAME)
_SUBDIRECTORY_NAMES = ("jobs", "generated", "superseded")
_FORMAT_BY_FILE_NAME = {RESULTS_FILE_NAME: "batch results", CSV_FILE_NAME: "csv", SUMMARY_FILE_NAME: "markdown"}


@dataclass(frozen=True)
class BatchIndex:
    """The content of batch.json."""

    seed: int
    """The default for jobs without a seed."""
    jobs: list[str]
    """The keys of the latest config's jobs. The files of other jobs are retained, so a later config can reuse them."""
    unverified: list[str] = field(default_factory=list)
    """The keys of jobs whose stored result the latest run has not matched with the sampler's output."""
    labels: dict[str, str] = field(default_factory=dict)
    """By job key. A label is no part of a job's key or file, so that changing it repeats no job."""
    table_delta: float | None = None

    def build_record(self, get_outcome: Callable[[str], JobOutcome | None]) -> BatchRecord:
        """Collect the outcomes of `jobs`. `get_outcome` takes a key, and returns None for an unfinished job."""
        outcomes = [apply_label(get_outcome(key), self.labels.get(key)) for key in self.jobs]
        return BatchRecord.from_outcomes(outcomes, self.table_delta)


class BatchStore:
    """Reads and writes the batch directory at `path`."""

    def __init__(self, path: FilePath) -> None:
        self.path = Path(path)
        self._resolved_path = self.path.resolve()

    def owns_file(self, file: Path) -> bool:
        """Whether `file` is one of the batch's outputs."""
        file = file.resolve()
        if file.parent == self._resolved_path and file.name in _FILE_NAMES:
            return True
        return file.parent.parent == self._resolved_path and file.parent.name in _SUBDIRECTORY_NAMES

    def list_files(self) -> list[Path]:
        """List the files that `load_record` may read."""
        return [self.path / INDEX_FILE_NAME, self.path / RESULTS_FILE_NAME, *self.path.glob("jobs/*.json")]

    def load_index(self) -> BatchIndex | None:
        """Return None if batch.json does not exist. Raises InputError if it is invalid."""
        file = self.path / INDEX_FILE_NAME
        index = deserialize_record(BatchIndex, read_json_object(file), file) if file.exists() else None
        if index and not all(re.fullmatch("[0-9a-f]+", key) for key in index.jobs):
            raise InputError(f"{file} is damaged: 'jobs' has an entry that is not a hexadecimal key")
        return index

    @contextlib.contextmanager
    def acquire_lock(self, inputs: Iterable[FilePath]) -> Iterator[None]:
        """Create the directory and hold its exclusive lock. The kernel releases the lock if the process dies.

        Raises:
            InputError: The directory is locked or not writable, or an output would overwrite one of `inputs` or a
                file that samplercheck did not write.
        """
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock_file = (self.path / ".lock").open("a")
        except OSError as error:
            raise InputError(f"cannot use {self.path} as the batch directory: {error.strerror}") from None
        with lock_file:
            try:
                fcntl.flock(lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InputError(
                    f"another batch is running in {self.path}; wait for it, or use another --out"
                ) from None
            validate_output_paths([self.path / name for name in _FILE_NAMES], inputs)
            existing_names = [name for name in (*_FILE_NAMES, *_SUBDIRECTORY_NAMES) if (self.path / name).exists()]
            if existing_names and INDEX_FILE_NAME not in existing_names:
                raise InputError(
                    f"{self.path} contains {existing_names[0]} but no {INDEX_FILE_NAME}, so it is not a batch directory"
                )
            for name, report_format in _FORMAT_BY_FILE_NAME.items():
                check_replaceable(self.path / name, [report_format])
            yield

    def save_index(self, index: BatchIndex) -> None:
        self._write_record(INDEX_FILE_NAME, index)
        (self.path / "jobs").mkdir(exist_ok=True)

    def load_outcome(self, key: str) -> JobOutcome | None:
        """Return None if the file of job `key` is missing or invalid, so that the job runs again."""
        file = self.path / "jobs" / f"{key}.json"
        try:
            return deserialize_outcome(read_json_object(file), file)
        except InputError:
            return None

    def load_output_digests(self, key: str) -> list[str] | None:
        """Return None if the sampler's output was not reproducible. Requires that `load_outcome(key)` succeeded."""
        return read_json_object(self.path / "jobs" / f"{key}.json").get("output_digests")

    def save_outcome(self, key: str, outcome: JobOutcome, output_digests: list[str] | None) -> None:
        self._write_record(f"jobs/{key}.json", outcome, output_digests=output_digests)

    def supersede(self, key: str) -> None:
        """Move a job's result to `superseded/`, so that the job runs again and the result is kept."""
        file = self.path / "jobs" / f"{key}.json"
        content_hash = hashlib.sha256(file.read_bytes()).hexdigest()[:12]
        (self.path / "superseded").mkdir(exist_ok=True)
        file.replace(self.path / "superseded" / f"{key}-{content_hash}.json")

    def save_record(self, record: BatchRecord) -> None:
        self._write_record(RESULTS_FILE_NAME, record)

    def load_record(self) -> BatchRecord:
        """Load all finished jobs, also from a running or killed batch. Raises InputError if there is no batch."""
        index = self.load_index()
        if index and (self.path / "jobs").is_dir():
            unverified = set(index.unverified)
            return index.build_record(lambda key: None if key in unverified else self.load_outcome(key))
        results_path = self.path / RESULTS_FILE_NAME
        if not results_path.exists():
            raise InputError(f"{self.path} contains no batch: it has no {RESULTS_FILE_NAME}")
        return deserialize_record(BatchRecord, read_json_object(results_path), results_path)

    def _write_record(self, name: str, record: Any, **extra_keys: object) -> None:
        document = {"schema": SCHEMA_VERSION} | asdict(record) | extra_keys
        write_output(self.path / name, json.dumps(document, allow_nan=False) + "\n")
