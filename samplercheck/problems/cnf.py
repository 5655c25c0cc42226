"""A CNF formula as a `Problem`. It is compiled to a d-DNNF only if that is required or cheap."""

from collections import Counter
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from samplercheck.cnf.completion import fill_determined_columns, find_undetermined_columns
from samplercheck.cnf.ddnnf.compiler import CompilationError, compile_formula, load_circuit
from samplercheck.cnf.ddnnf.distribution import CircuitDistribution
from samplercheck.cnf.formula import CnfFormula
from samplercheck.cnf.sat_solvers import check_satisfiability
from samplercheck.cnf.solver_support import SolverSupport
from samplercheck.cnf.variable_names import build_display_names, index_variable_names
from samplercheck.cnf.violation import find_conflicting_literals, find_violated_constraint
from samplercheck.core.column_map import ColumnMap
from samplercheck.core.errors import InputError, SamplerError
from samplercheck.core.files import read_bytes
from samplercheck.core.protocols import ExactDistribution, FeatureFunction, MarkovKernel, PositiveMassSupport, Support
from samplercheck.core.subcube import Rows, Subcube
from samplercheck.problems.base import MAX_LISTED_NAMES, AlternativeUnavailableError, Fault, Problem, Violation
from samplercheck.problems.cnf_input import CnfInput
from samplercheck.runtime.task_runner import TaskRunner

if TYPE_CHECKING:
    from samplercheck.stats.subcube_search import AlternativeDistribution

_MIN_MEASURED_LITERAL_COUNT = 1000
"""A smaller formula is easy, and measuring it would only add start-up time."""
_MAX_LITERALS_PER_SECOND = 100_000
"""For a larger formula, passing it to the compiler would alone exceed `optional_compile_timeout`."""


class CnfProblem(Problem):
    kind_name = "a CNF formula"
    plural_kind_name = "CNF formulas"

    def __init__(self, path: str, sha256: str, formula: CnfFormula, runner: TaskRunner, compile_timeout: float) -> None:
        """`runner` runs the SAT solver and the compiler, each for at most `compile_timeout` seconds."""
        self.path = path
        self.sha256 = sha256
        self.formula = formula
        self.names = build_display_names(formula.names)
        self.column_map = ColumnMap(formula.variable_count, formula.sampling_set)
        self.is_uniform = formula.weights is None
        self._runner = runner
        self._compile_timeout = compile_timeout
        self._distribution: CircuitDistribution | None = None
        self._kernel: MarkovKernel | None = None
        self._has_compilation_failed = False
        self._is_satisfiable: bool | None = None

    @cached_property
    def variables(self) -> list[int]:  # type: ignore[override]
        """Built on first use, so that a formula past `MAX_DIMENSIONS` is refused before this allocation."""
        return self.formula.sampling_set.tolist()

    def get_variable_names(self) -> dict[str, int]:
        return index_variable_names(self.formula.names, self.variables)

    def complete_rows(self, rows: Rows, is_given: Rows) -> Rows:
        is_given = np.asarray(is_given, bool)
        if is_given.all():
            return rows
        self._reject_missing_columns(find_undetermined_columns(self.formula, is_given))
        return fill_determined_columns(self.formula, rows, is_given)

    def find_violation(self, row: Rows) -> Violation | None:
        formula = self.formula
        if violated := find_violated_constraint(formula, row):
            literals, clause_index = violated
            if clause_index is None:
                return Violation(None, self._join_literals(literals, "xor"))
            if formula.clause_labels:
                return Violation(literals, formula.clause_labels[clause_index])
            return Violation(literals, self._join_literals(literals, "or"))
        if formula.weights is not None:
            zero_weight_columns = np.flatnonzero(np.where(row, formula.weights[:, 1], formula.weights[:, 0]) == 0)
            if len(zero_weight_columns):
                column = int(zero_weight_columns[0])
                literal = column + 1 if row[column] else -column - 1
                return Violation(None, f"{self.describe_literal(literal)} has weight 0")
        if literals := find_conflicting_literals(formula, row):
            return Violation(None, f"no solution has {self._join_literals(literals, 'and')}")
        return None

    def _join_literals(self, literals: list[int], operator: str) -> str:
        """Return the display text of `literals`, which are over the formula's variables."""
        terms = []
        for literal in literals[:MAX_LISTED_NAMES]:
            name = self.names.get(abs(literal), f"x{abs(literal)}")
            terms.append(name if literal > 0 else f"not {name}")
        if len(literals) > MAX_LISTED_NAMES:
            terms.append(f"{len(literals) - MAX_LISTED_NAMES:,} more literals")
        return f" {operator} ".join(terms)

    def require_solution(self) -> None:
        if not self._is_satisfiable:
            self._is_satisfiable = self._runner.run_task(check_satisfiability, self.formula, self._compile_timeout)
        if self._is_satisfiable is None:
            raise SamplerError(
                f"no solution of {self.path} was found in {self._compile_timeout:g} s (--compile-timeout)"
            )
        if not self._is_satisfiable:
            raise InputError(f"{self.path} is unsatisfiable, so there is nothing to sample")

    def compile_distribution(self) -> CircuitDistribution:
        try:
            return self._compile_formula(self._compile_timeout)
        except CompilationError as error:
            raise SamplerError(
                f"no exact reference for {self.path}: {error}.\n"
                "Raise --compile-timeout, or compare with another sampler, such as --ref unigen or --ref sts."
            ) from None

    def try_compile_distribution(self) -> CircuitDistribution | None:
        is_too_large = len(self.formula.clauses) >= _MAX_LITERALS_PER_SECOND * self.optional_compile_timeout
        if is_too_large or self._has_compilation_failed:
            return self._distribution
        try:
            return self._compile_formula(min(self._compile_timeout, self.optional_compile_timeout))
        except CompilationError:
            self._has_compilation_failed = True
            return None

    def load_circuit_file(self, path: str) -> CircuitDistribution:
        """Use the d-DNNF in the file `path` as the compiled formula."""
        self._distribution = self._runner.run_task(
            load_circuit, self.formula, read_bytes(path), path, self._compile_timeout
        )
        return self._distribution

    def build_kernel(self) -> MarkovKernel:
        # Imported here, so that an audit with a circuit does not load PySAT.
        from samplercheck.cnf.mcmc.kernel import build_kernel

        if self._kernel is None:
            self._kernel = self._runner.run_task(build_kernel, self.formula)
        return self._kernel

    def get_support(self, *, weighted: bool = False) -> Support:
        distribution = self.try_compile_distribution()
        if distribution is None:
            return SolverSupport(self.formula)
        weights = self.formula.weights
        if weighted and weights is not None and not weights.all():
            return PositiveMassSupport(distribution)
        return distribution

    def get_feature_function(self) -> FeatureFunction:
        return SolverSupport(self.formula).compute_features

    def measure_solver_conflicts(self) -> float:
        if len(self.formula.clauses) < _MIN_MEASURED_LITERAL_COUNT:
            return 0.0
        from samplercheck.cnf.mcmc.solver_effort import measure_conflicts_per_solution

        return self._runner.run_task(measure_conflicts_per_solution, self.formula)

    def get_log2_solution_count(self) -> float | None:
        return self._distribution.log2_solutions if self._distribution else None

    def get_alternative_skip_reason(self, fault: Fault) -> str | None:
        if fault == "projection":
            return None if self.formula.is_projected else "every variable is sampled"
        return "the formula has no weights" if self.formula.weights is None else None

    def build_alternative(
        self, fault: Fault, exact: ExactDistribution, runner: TaskRunner, compile_timeout: float
    ) -> "AlternativeDistribution | str":
        # Imported here, because only the checks need the statistics modules.
        from samplercheck.problems.cnf_alternatives import build_unprojected_alternative, build_unweighted_alternative

        assert isinstance(exact, CircuitDistribution)
        if fault == "weights":
            return runner.run_task(build_unweighted_alternative, exact, self.dimensions)
        try:
            return runner.run_task(build_unprojected_alternative, self.formula, exact, compile_timeout)
        except CompilationError as error:
            raise AlternativeUnavailableError(
                f"the formula could not be compiled over all its variables: {error}"
            ) from None

    def build_sampler_input(self) -> CnfInput:
        return CnfInput(self.formula, self.column_map)

    def align_columns(self, other: Problem) -> Problem:
        if not isinstance(other, CnfProblem) or self.constraints or other.constraints:
            raise InputError(f"{self.path} is {self.kind_name} and {other.path} is {other.kind_name}")
        sampling_set = self._match_variables(other)
        weights = self.formula.weights
        if weights is not None:
            index_by_variable = {variable: index for index, variable in enumerate(self.variables)}
            weights = weights[[index_by_variable[variable] for variable in sampling_set]]
        formula = replace(self.formula, sampling_set=np.array(sampling_set, np.int32), weights=weights)
        return CnfProblem(self.path, self.sha256, formula, self._runner, self._compile_timeout)

    def _match_variables(self, other: "CnfProblem") -> list[int]:
        """Return this formula's variable for each column of `other`.

        A feature model has no variable numbers of its own, so it is matched by name to a formula that has names.
        """
        is_matched_by_name = self.names and other.names and (self.formula.clause_labels or other.formula.clause_labels)
        keys, other_keys = (
            problem.describe_subcube(range(1, problem.dimensions + 1))
            if is_matched_by_name
            else list(map(str, problem.variables))
            for problem in (self, other)
        )
        counts, other_counts = Counter(keys), Counter(other_keys)
        if unshared_keys := (counts - other_counts) + (other_counts - counts):
            raise InputError(
                f"{other.path} and {self.path} need one sampling set, "
                f"but only one has variable {next(iter(unshared_keys))}"
            )
        variable_by_key = dict(zip(keys, self.variables, strict=True))
        return [variable_by_key[key] for key in other_keys]

    def save_failed_input(self, directory: Path, subcube: Subcube) -> list[str]:
        input_path = directory / "input.cnf"
        input_path.write_bytes(self.build_sampler_input().render_file(subcube))
        return [str(input_path)]

    def _compile_formula(self, timeout: float) -> CircuitDistribution:
        if self._distribution is None:
            self._distribution = self._runner.run_task(compile_formula, self.formula, timeout)
        return self._distribution
