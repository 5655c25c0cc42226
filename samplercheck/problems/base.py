"""The interface that every kind of problem implements."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, TypeVar

from samplercheck.core.arrays import Float64Array
from samplercheck.core.column_map import ColumnMap
from samplercheck.core.errors import InputError
from samplercheck.core.literal_syntax import split_literals
from samplercheck.core.protocols import ExactDistribution, FeatureFunction, MarkovKernel, Support
from samplercheck.core.subcube import Rows, Subcube, row_to_subcube
from samplercheck.fields.encoded_constraints import EncodedConstraints
from samplercheck.problems.sampler_input import SamplerInput
from samplercheck.problems.variable_lookup import resolve_literal
from samplercheck.records.fields import FieldHistogram
from samplercheck.runtime.task_runner import TaskRunner

if TYPE_CHECKING:
    from samplercheck.stats.proportion import ProportionTestResult
    from samplercheck.stats.sample_split import SampleSplit
    from samplercheck.stats.subcube_search import AlternativeDistribution

Fault = Literal["projection", "weights"]
"""A sampler fault whose output distribution can be computed: ignoring the sampling set, or the weights."""

MAX_LISTED_NAMES = 20
_BRIEF_SEARCH_WORD_COUNT = 5 * 10**7

_ProblemT = TypeVar("_ProblemT", bound="Problem")


class AlternativeUnavailableError(Exception):
    """A fault is possible on the problem, but its distribution could not be computed."""


class Violation(NamedTuple):
    clause: list[int] | None
    """The violated clause of the source, or None if the constraint is not one."""
    description: str


class Problem(ABC):
    """A distribution over rows of Booleans, with the variable names and the input that a sampler receives."""

    kind_name: ClassVar[str]
    """For messages, with its article: "a CNF formula"."""
    plural_kind_name: ClassVar[str]
    condition_name: ClassVar[str] = "unit clause"
    """For messages: the form in which a sampler receives one literal of a subcube."""

    path: str
    """The display name of the source. It need not name a file."""
    sha256: str
    variables: list[int]
    """For each column, the variable number in the source."""
    names: dict[int, str]
    """Display names, by variable number."""
    column_map: ColumnMap
    optional_compile_timeout = 20.0
    """The timeout of `try_compile_distribution`, in seconds."""
    is_uniform = False
    """True if the distribution is known to be uniform on its support."""
    validity_skip_reason: str | None = None
    """Why no row can be invalid, or None if the problem has constraints."""
    constraints: EncodedConstraints | None = None
    """If not None, samples are read and written as the values of these constraints' fields."""
    field_names: list[str] | None = None
    """If not None, reports speak of these fields and never of columns."""
    boolean_skip_reason: str | None = None
    """Why a statistic that counts true columns would mean nothing to the user, or None."""

    @property
    def reported_dimensions(self) -> int:
        """The number of sampled variables or fields."""
        return self.dimensions if self.field_names is None else len(self.field_names)

    @property
    def dimensions(self) -> int:
        return self.column_map.column_count

    @property
    def literal_numbers(self) -> list[int]:
        """For each column, the positive integer that denotes it in users' literals."""
        return self.column_map.sampling_set.tolist()

    def require_kind(self, problem_class: type[_ProblemT], sampler_name: str) -> _ProblemT:
        """Return `self` for a sampler that supports only `problem_class`. Raises InputError for another kind."""
        if not isinstance(self, problem_class):
            raise InputError(
                f"{sampler_name} samples {problem_class.plural_kind_name}, and {self.path} is {self.kind_name}"
            )
        return self

    def parse_subcube(self, literals: Sequence[Any]) -> Subcube:
        """Convert literals over `literal_numbers` to literals over 1-based columns, without duplicates.

        A literal is an integer, or a string such as `auth`, `-auth`, `!auth` or `not auth`. `literals` may also be
        one string, with the syntax of `split_literals`.

        Raises:
            InputError: A literal is not of a sampled variable, or `literals` contains its negation.
        """
        if not isinstance(literals, Iterable):
            raise InputError(f"expected a list of literals, got {type(literals).__name__}")
        tokens = split_literals(literals) if isinstance(literals, str) else list(literals)
        numbers_by_name = self.get_variable_names() if tokens else {}
        token_by_literal = {resolve_literal(token, numbers_by_name, self.path): token for token in tokens}
        column_by_number = {number: column for column, number in enumerate(self.literal_numbers, 1)}
        subcube = []
        for literal, token in token_by_literal.items():
            if abs(literal) not in column_by_number:
                raise InputError(f"the literal {token} is not of a sampled variable")
            if -literal in token_by_literal:
                raise InputError(f"no solution has both the literals {token} and {token_by_literal[-literal]}")
            column = column_by_number[abs(literal)]
            subcube.append(column if literal > 0 else -column)
        return tuple(subcube)

    def get_user_literals(self, subcube: Sequence[int]) -> list[int]:
        """The inverse of `parse_subcube`."""
        numbers = self.literal_numbers
        return [numbers[literal - 1] if literal > 0 else -numbers[-literal - 1] for literal in subcube]

    def get_variable_names(self) -> dict[str, int]:
        """Map each unambiguous name of a variable, sampled or not, to the variable's number in literals."""
        return {self.describe_literal(column): number for column, number in enumerate(self.literal_numbers, 1)}

    def complete_rows(self, rows: Rows, is_given: Rows) -> Rows:
        """Return `rows` with the missing columns computed from the given ones. An invalid row remains invalid.

        Args:
            rows: Has `dimensions` columns. The values in the missing columns are ignored.
            is_given: For each column, whether `rows` holds its values.

        Raises:
            InputError: The given columns do not determine some missing columns, which the message lists.
        """
        self._reject_missing_columns([column for column in range(self.dimensions) if not is_given[column]])
        return rows

    def _reject_missing_columns(self, columns: Sequence[int]) -> None:
        if not columns:
            return
        names = ", ".join(self.describe_literal(column + 1) for column in columns[:MAX_LISTED_NAMES])
        if len(columns) > MAX_LISTED_NAMES:
            names += f" and {len(columns) - MAX_LISTED_NAMES:,} more"
        raise InputError(f"the samples lack variables of {self.path} that the others do not determine: {names}")

    def find_violation(self, row: Rows) -> Violation | None:
        """Return a constraint that the invalid `row` violates, or None if no single one can be named."""
        return None

    def describe_literal(self, literal: int) -> str:
        """Return the display text of a literal over 1-based columns, such as "not x7"."""
        variable = self.variables[abs(literal) - 1]
        name = self.names.get(variable, f"x{variable}")
        return f"not {name}" if literal < 0 else name

    def describe_subcube(self, subcube: Sequence[int]) -> list[str]:
        """Return the display text of each condition in the conjunction `subcube`."""
        return [self.describe_literal(literal) for literal in subcube]

    def describe_row(self, row: Rows) -> tuple[list[int], list[str]]:
        """Return the user's literals of `row`, and the display texts that identify it."""
        subcube = row_to_subcube(row)
        return self.get_user_literals(subcube), [self.describe_literal(literal) for literal in subcube if literal > 0]

    def format_given(self, subcube: Subcube) -> list[int] | list[str]:
        """Return the argument of `apply_given` that conditions a sampler on `subcube`."""
        return self.get_user_literals(subcube)

    def apply_given(self, given: Sequence[Any]) -> "tuple[Problem, Subcube]":
        """Return a problem and a subcube of it whose solutions satisfy `given`. Raises InputError if it is invalid."""
        return self, self.parse_subcube(given)

    def parse_event(self, conditions: Sequence[Any]) -> Any:
        """Return the event of the option `witness`: a tuple, by default a subcube. Raises InputError if invalid."""
        return self.parse_subcube(conditions)

    def describe_event(self, event: Any) -> tuple[list[int], list[str]]:
        """Return the user's literals of `event`, and the display text of each of its conditions."""
        return self.get_user_literals(event), self.describe_subcube(event)

    def find_witness(
        self,
        runner: TaskRunner,
        samples: "SampleSplit",
        exact: ExactDistribution | None,
        delta: float,
        seed: int,
        *,
        is_brief: bool = False,
    ) -> "ProportionTestResult[Any] | None":
        """Return a confirmed event, with the guarantee of `subcube_search.find_witness`. `is_brief` limits the work."""
        from samplercheck.stats.subcube_search import find_witness

        word_limits = [_BRIEF_SEARCH_WORD_COUNT] if is_brief else []
        return runner.run_task(find_witness, samples, exact, self.dimensions, delta, seed, *word_limits)

    def measure_event(
        self, event: Any, samples: "SampleSplit", exact: ExactDistribution | None, delta: float, seed: int
    ) -> "ProportionTestResult[Any]":
        """Test `event` on the holdout, against the reference's calls if there are any and otherwise `exact`."""
        from samplercheck.stats.subcube_search import measure_subcube

        return measure_subcube(event, samples, exact, delta)

    def build_histograms(
        self, runner: TaskRunner, samples: "SampleSplit", exact: ExactDistribution | None, delta: float, seed: int
    ) -> list[FieldHistogram]:
        """Return the histogram of each field. It is empty for a problem without fields."""
        return []

    def align_with_reference(self, reference: "Problem") -> "tuple[Problem, Problem]":
        """Return this problem and `reference`, with equal columns. Raises InputError if their variables differ."""
        return self, reference.align_columns(self)

    @abstractmethod
    def require_solution(self) -> None:
        """Raise if the problem has no known solution. Call this before starting a sampler."""

    @abstractmethod
    def compile_distribution(self) -> ExactDistribution:
        """Return the exact distribution. Raises InputError or SamplerError if it cannot be computed."""

    def try_compile_distribution(self) -> ExactDistribution | None:
        """Return the exact distribution if it is cheap to compute, and otherwise None."""
        try:
            return self.compile_distribution()
        except InputError:
            return None

    @abstractmethod
    def build_kernel(self) -> MarkovKernel:
        """Return a Markov kernel that leaves the distribution invariant. It needs no compilation."""

    @abstractmethod
    def get_support(self, *, weighted: bool = False) -> Support:
        """Return the set of solutions; if `weighted`, only those with a positive weight."""

    @abstractmethod
    def get_feature_function(self) -> FeatureFunction:
        """Return the function that computes the Boolean features of rows for the classifiers."""

    def compute_order_features(self, rows: Rows) -> Rows:
        """Return, for each row, the Booleans in which a sorted recording of `rows` would show a trend."""
        return rows

    def compute_local_log_odds(self, rows: Rows) -> Float64Array | None:
        """Return for each row and column the log odds of its value, given the row's other columns.

        Returns None if the problem has no inverse temperature that scales these log odds.
        """
        return None

    def measure_solver_conflicts(self) -> float:
        """Return the conflicts that a SAT solver with random phases has for one row. The result is reproducible."""
        return 0.0

    @abstractmethod
    def get_log2_solution_count(self) -> float | None:
        """Return log2 of the number of solutions, or None if it has not been computed."""

    def get_alternative_skip_reason(self, fault: Fault) -> str | None:
        """Return why no sampler can have `fault` on this problem, or None if one can."""
        return "it is for formulas"

    def build_alternative(
        self, fault: Fault, exact: ExactDistribution, runner: TaskRunner, compile_timeout: float
    ) -> "AlternativeDistribution | str":
        """Return the output distribution of a sampler with `fault`, or why it does not differ from `exact`.

        A problem overrides this for each fault for which `get_alternative_skip_reason` returns None.

        Raises:
            AlternativeUnavailableError: The distribution was not compiled within `compile_timeout` seconds.
        """
        raise NotImplementedError(f"{self.kind_name} has no alternative distribution for the fault {fault!r}")

    @abstractmethod
    def build_sampler_input(self) -> SamplerInput:
        """Return the picklable form of the problem that `cmd:` and `py:` samplers receive."""

    @abstractmethod
    def align_columns(self, other: "Problem") -> "Problem":
        """Return this problem with the column order of `other`. Raises InputError if their variables differ."""

    @abstractmethod
    def save_failed_input(self, directory: Path, subcube: Subcube) -> list[str]:
        """Save the input of a failed call in `directory`, and return the `samplercheck sample` arguments for it."""
