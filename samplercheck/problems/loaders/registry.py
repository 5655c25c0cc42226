"""Selects the loader for a source."""

from collections.abc import Iterable, Mapping

from samplercheck.core.errors import InputError
from samplercheck.problems.base import Problem
from samplercheck.problems.loaders.base import LoadOptions, ProblemLoader
from samplercheck.problems.loaders.dimacs import DimacsLoader
from samplercheck.problems.loaders.formula_object import FormulaObjectLoader
from samplercheck.problems.loaders.ising_file import IsingFileLoader
from samplercheck.problems.loaders.ising_object import IsingObjectLoader
from samplercheck.problems.loaders.smt import SmtLoader
from samplercheck.problems.loaders.uvl import UvlLoader
from samplercheck.runtime.task_runner import TaskRunner

MAX_DIMENSIONS = 200_000

LOADERS: tuple[ProblemLoader, ...] = (
    SmtLoader(),
    FormulaObjectLoader(),
    IsingObjectLoader(),
    IsingFileLoader(),
    UvlLoader(),
    DimacsLoader(),
)
"""The first loader that accepts a source loads it. `DimacsLoader` accepts every path, so it is last."""


def is_single_problem(source: object) -> bool:
    """Return False if `source` is a collection of problems, and otherwise True, even if `load_problem` rejects it."""
    if isinstance(source, bytes | Mapping) or not isinstance(source, Iterable):
        return True
    return any(loader.accepts_source(source, None) for loader in LOADERS)


def load_problem(
    source: object,
    runner: TaskRunner,
    *,
    compile_timeout: float,
    beta: float | None = None,
    format: str | None = None,
    sampling_set: str | None = None,
) -> Problem:
    """Load `source` with the first loader that accepts it. The other arguments are the fields of `LoadOptions`.

    Raises:
        InputError: No loader accepts `source`, it is invalid, or it has more than `MAX_DIMENSIONS` sampled variables.
    """
    options = LoadOptions(runner, compile_timeout, beta, format, sampling_set)
    loader = next((loader for loader in LOADERS if loader.accepts_source(source, format)), None)
    if loader is None:
        raise InputError(
            "expected the path of a formula or an Ising model, a Formula, a nonempty list of clauses or of Z3 "
            "constraints, "
            f"a pysat.formula.CNF, an IsingModel or a dimod BinaryQuadraticModel, got {type(source).__name__}"
        )
    problem = loader.load_problem(source, options)
    if problem.dimensions > MAX_DIMENSIONS:
        raise InputError(f"{problem.path} samples {problem.dimensions:,} variables; the limit is {MAX_DIMENSIONS:,}")
    return problem
