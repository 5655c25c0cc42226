"""Base classes of program adapters. Each call has a separate directory, input file, seed and process group."""

import shlex
import tempfile
from abc import abstractmethod
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import numpy as np

from samplercheck.cnf.formats.dimacs_writer import DimacsWriter
from samplercheck.cnf.formula import CnfFormula
from samplercheck.core.column_map import ColumnMap
from samplercheck.core.errors import SampleFormatError
from samplercheck.core.subcube import Rows, Subcube
from samplercheck.runtime.process_cleanup import get_scratch_prefix, remove_temporary_files
from samplercheck.runtime.subprocesses import ProgramResult, read_log_tail, run_program
from samplercheck.samplers.adapter import Adapter, Request
from samplercheck.samplers.spec import SamplerSpec
from samplercheck.samplers.spec_files import (
    TransferableFile,
    compute_content_version,
    find_program,
    is_file,
    resolve_path,
)
from samplercheck.session.errors import SamplerCall, SamplerCallError

_BYTES_PER_LITERAL = 32


class ProgramInvocation(NamedTuple):
    """The parameters of one program run. File names are unique to the run and need no shell quoting.

    The field names are part of the public adapter API.

    Attributes:
        folder: The working directory of the process.
        input: The input file, conditioned on `subcube`.
        output: The path at which the program should write its samples.
        subcube: The fixed columns.
        rows: The number of samples to request.
        seed: The seed to pass to the program.
    """

    folder: Path
    input: Path
    output: Path
    subcube: Subcube
    rows: int
    seed: int


class ProgramAdapter(Adapter):
    """Runs one child process per call, with a timeout and an output size limit."""

    batch = 200
    """Amortizes process startup. A larger batch wastes rows, because a bound needs several hundred calls."""
    success_codes: Collection[int] = (0,)
    max_extra_output_bytes = 2**26
    """The output size limit, in addition to the expected size of the samples."""
    input_suffix = ".cnf"
    working_subdirectory = ""
    writes_temporary_files = False
    """Whether the program leaves files in /tmp that are named after its input file."""

    def __init__(self, request: Request, variable_count: int) -> None:
        self._timeout = request.call_timeout
        self._max_row_bytes = _BYTES_PER_LITERAL * variable_count
        self._dimensions = request.problem.dimensions

    @abstractmethod
    def write_input(self, job: ProgramInvocation) -> None:
        """Create the file `job.input`."""

    @abstractmethod
    def argv(self, job: ProgramInvocation) -> list[str]:
        """Return the command line, starting with the executable."""

    @abstractmethod
    def parse(self, text: bytes, job: ProgramInvocation) -> Rows:
        """Parse the sample file into one row per sample. Raises SampleFormatError for malformed output."""

    def get_sample_path(self, job: ProgramInvocation) -> Path | None:
        """Return the path of the sample file, or None if the samples are on stdout."""
        return job.output

    def get_failure_hint(self, log: str) -> str:
        """Return text to append to the error message if `log` shows a known cause."""
        return ""

    def draw(self, subcube: Subcube, count: int, seed: int) -> Rows:
        return self.run_once(subcube, count, seed, min_row_count=count)

    def run_once(self, subcube: Subcube, count: int, seed: int, *, min_row_count: int) -> Rows:
        """Run the program once, requesting `count` rows.

        Raises:
            SamplerCallError: The program failed, exceeded a limit, or wrote fewer than `min_row_count` rows.
        """
        if not self._dimensions:
            return np.zeros((count, 0), np.bool_)
        call = SamplerCall("", subcube, count, seed)
        with tempfile.TemporaryDirectory(prefix=get_scratch_prefix(), ignore_cleanup_errors=True) as scratch_directory:
            job = self._prepare_invocation(Path(scratch_directory), subcube, count, seed)
            argv = self.argv(job)
            max_output_bytes = self.max_extra_output_bytes + count * self._max_row_bytes
            try:
                result = run_program(
                    argv,
                    Path(scratch_directory),
                    timeout=self._timeout,
                    max_output_bytes=max_output_bytes,
                    cwd=job.folder,
                )
            except OSError as error:
                raise SamplerCallError(f"could not be started: {argv[0]}: {error.strerror}", call=call) from None
            finally:
                if self.writes_temporary_files:
                    remove_temporary_files(job.input.name)
            try:
                return self._read_rows(result, job, min_row_count)
            except SamplerCallError as error:
                log = read_log_tail(result.stderr) or read_log_tail(result.stdout)
                reason = error.reason + self.get_failure_hint(log)
                raise SamplerCallError(reason, log, call, is_permanent=result.exceeded_limit is not None) from None

    def save_failed_call(self, directory: Path, subcube: Subcube, count: int, seed: int) -> str:
        job = self._prepare_invocation(directory, subcube, count, seed)
        return f"cd {shlex.quote(str(job.folder))} && {shlex.join(self.argv(job))}"

    def _prepare_invocation(
        self, scratch_directory: Path, subcube: Subcube, count: int, seed: int
    ) -> ProgramInvocation:
        directory = scratch_directory / self.working_subdirectory
        directory.mkdir(parents=True, exist_ok=True)
        input_path = directory / f"{scratch_directory.name}{self.input_suffix}"
        job = ProgramInvocation(
            directory, input_path, directory / f"{scratch_directory.name}.out", subcube, count, seed
        )
        self.write_input(job)
        return job

    def _read_rows(self, result: ProgramResult, job: ProgramInvocation, min_row_count: int) -> Rows:
        if result.exceeded_limit or result.return_code not in self.success_codes:
            raise SamplerCallError(result.describe_termination())
        sample_path = self.get_sample_path(job) or result.stdout
        if not is_file(sample_path):
            raise SamplerCallError(f"{result.describe_termination()}, and wrote no sample file")
        try:
            rows = self.parse(sample_path.read_bytes(), job)
        except SampleFormatError as error:
            raise SamplerCallError(f"wrote bad samples: {error}") from None
        if len(rows) < min_row_count:
            raise SamplerCallError(f"returned {len(rows)} of {job.rows} samples")
        return rows


class KnownProgram(ProgramAdapter):
    """A DIMACS sampler with the spec `NAME:binary=PATH`. A subclass defines `usual_name`, `argv` and `parse`.

    Attributes:
        usual_name: The executable to look up if the `binary` option is absent.
        binary: The executable; `binary.path` is its path on the current worker.
        layout: The map from the variables of the input file to the columns of a row.
    """

    options: Collection[str] = ("binary",)
    path_options: Collection[str] = ("binary",)
    usual_name: str

    @classmethod
    def find_binary(cls, spec: SamplerSpec) -> Path:
        """Return the path of the executable. Raises InputError if it is missing."""
        name = spec.parse_options(cls.options).get("binary", cls.usual_name)
        return find_program(name, is_script=name.endswith(".py"))

    @classmethod
    def list_files(cls, spec: SamplerSpec) -> list[Path]:
        return [cls.find_binary(spec)]

    @classmethod
    def resolve_spec_paths(cls, spec: SamplerSpec, directory: Path) -> SamplerSpec:
        options = spec.parse_options(cls.options)
        for key in options.keys() & set(cls.path_options):
            # A bare name that is not in `directory` is looked up on PATH later.
            if "/" in options[key] or is_file(resolve_path(options[key], directory)):
                options[key] = str(resolve_path(options[key], directory))
        return spec.replace_options(options)

    def __init__(self, request: Request) -> None:
        formula = request.cnf(self.about).formula
        super().__init__(request, formula.variable_count)
        self.binary = TransferableFile(self.find_binary(request.spec))
        self.version = compute_content_version([self.binary.original_path])
        self._dimacs_writer = self.create_dimacs_writer(formula)
        self.layout = ColumnMap(self._dimacs_writer.formula.variable_count, formula.sampling_set)
        if formula.is_projected and not self.supports_projection():
            self.note = f"{request.spec.name} ignores the sampling set: it draws full assignments, which are projected."

    def create_dimacs_writer(self, formula: CnfFormula) -> DimacsWriter:
        """Return the writer of the DIMACS dialect that the program reads."""
        return DimacsWriter(formula)

    def supports_projection(self) -> bool:
        """Return whether the program targets the distribution on the sampling set."""
        return self.about.projects

    def write_input(self, job: ProgramInvocation) -> None:
        job.input.write_bytes(self._dimacs_writer.render_bytes(job.subcube))
