"""The interface that every sampler adapter implements."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from samplercheck.core.errors import InputError
from samplercheck.core.packed_rows import PackedRows
from samplercheck.core.subcube import Rows, Subcube
from samplercheck.problems.base import Problem
from samplercheck.problems.cnf import CnfProblem
from samplercheck.problems.ising import IsingProblem
from samplercheck.samplers.spec import SamplerSpec
from samplercheck.samplers.spec_files import require_file, resolve_path
from samplercheck.version import __version__


class About(NamedTuple):
    """A sampler's description, and the inputs that it supports."""

    summary: str = ""
    formulas: bool = True
    ising: bool = False
    no_weights: str = ""
    """Why weights are unsupported, or "" if they are supported."""
    no_xors: str = ""
    """Why XOR constraints are unsupported, or "" if they are supported."""
    projects: bool = True
    """True if its target is the distribution on the sampling set, False if it is that of full assignments."""
    source: str = ""
    """Installation instructions."""


class Request(NamedTuple):
    """The argument of an adapter's constructor."""

    spec: SamplerSpec
    problem: Problem
    batch: int | None = None
    """The rows per call that the user chose, if any."""
    call_timeout: float = 600.0
    seed: int = 0

    def cnf(self, about: About | None = None) -> CnfProblem:
        """Return the CNF problem. Raises InputError for another kind, or for weights or XORs that `about` excludes."""
        problem = self.problem.require_kind(CnfProblem, self.spec.name)
        if about and about.no_weights and problem.formula.weights is not None:
            raise InputError(f"{problem.path} has weights, and {self.spec} cannot be given them: {about.no_weights}")
        if about and about.no_xors and problem.formula.xors:
            raise InputError(f"{problem.path} has XOR lines, and {self.spec} cannot be given them: {about.no_xors}")
        return problem

    def ising(self) -> IsingProblem:
        """Return the Ising problem. Raises InputError for another kind."""
        return self.problem.require_kind(IsingProblem, self.spec.name)


class Adapter(ABC):
    """Built once for a run, then pickled to each worker: it must not hold the Request or the Problem."""

    about = About()
    options: Collection[str] = ()
    """The option keys that its spec accepts."""
    path_options: Collection[str] = ()
    """The keys in `options` whose values are file paths."""

    version: str
    batch: int
    """The default rows per call."""
    is_deterministic = False
    """True if `draw` is known to be a pure function of its arguments. Otherwise the sampler is probed first."""
    is_builtin = False
    """True if it is known to use every bit of the seed, to be stateless, and to return only solutions."""
    supports_conditioning = True
    """True if `draw` accepts a non-empty subcube."""
    is_rate_limited = False
    """True if it is known to seed itself from the clock."""
    recorded_call_count: int | None = None
    invalid_row_count: int | None = None
    """For a recording, the number of rows in the whole file that violate the formula."""
    leading_rows: PackedRows | None = None
    """For a recording: its first rows, in the order of the file."""
    first_invalid_row: tuple[int | None, Rows] | None = None
    """For a recording: the line number, if it has lines, and the values of its first invalid row."""
    upper_bound_refusal = ""
    """Why the rows support no upper bound on the output distance, or "" if they support one."""
    note = ""
    """A note about this sampler that every report includes."""

    @classmethod
    def get_installed_version(cls) -> str:
        """Return the version of the sampler's implementation. Raises InputError if it is not installed."""
        return f"samplercheck {__version__}"

    @classmethod
    def validate_spec(cls, spec: SamplerSpec) -> None:
        """Raise InputError if `spec` is invalid for every problem. Does not run the sampler."""
        cls.get_installed_version()
        cls.list_files(spec)

    @classmethod
    def list_files(cls, spec: SamplerSpec) -> list[Path]:
        """Return the files whose content determines the sampler's behaviour."""
        return [
            require_file(value) for key, value in spec.parse_options(cls.options).items() if key in cls.path_options
        ]

    @classmethod
    def resolve_spec_paths(cls, spec: SamplerSpec, directory: Path) -> SamplerSpec:
        """Return `spec` with its relative paths resolved against `directory`."""
        options = spec.parse_options(cls.options)
        paths = {key: str(resolve_path(value, directory)) for key, value in options.items() if key in cls.path_options}
        return spec.replace_options(options | paths)

    @abstractmethod
    def draw(self, subcube: Subcube, count: int, seed: int) -> Rows:
        """Return at least `count` rows for a `seed` in 1 .. 2^31 - 2. Any exception counts as a failed call."""

    def save_failed_call(self, directory: Path, subcube: Subcube, count: int, seed: int) -> str | None:
        """For a program: save the input of a failed call, and return the shell command that repeats it."""
        return None


def compute_default_batch_size(column_count: int) -> int:
    """Return the rows per call of an in-process sampler: enough to estimate the marginals along one path."""
    return min(64, max(16, 2 * column_count))
