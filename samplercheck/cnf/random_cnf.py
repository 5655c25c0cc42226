"""Satisfiable random k-CNF formulas, reproducible across machines."""

import itertools
import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from samplercheck.cnf.formats.dimacs_writer import DimacsWriter
from samplercheck.cnf.formula import CnfFormula
from samplercheck.cnf.sat_solvers import check_satisfiability
from samplercheck.core.errors import InputError
from samplercheck.core.seeds import derive_seed

MAX_VARIABLES = 20_000
MAX_LITERALS = 1_000_000
_MAX_ATTEMPT_COUNT = 200


@dataclass(frozen=True)
class RandomCnf:
    """The parameters of a random formula. Each clause has `width` distinct variables with uniform signs."""

    variables: int
    clauses: int
    width: int = 3
    seed: int = 0

    def __post_init__(self) -> None:
        if not 1 <= self.width <= self.variables <= MAX_VARIABLES:
            raise InputError(f"a random formula needs 1 <= width <= variables <= {MAX_VARIABLES:,}")
        if not 0 <= self.clauses * self.width <= MAX_LITERALS:
            raise InputError(f"a random formula's clauses times width must be from 0 to {MAX_LITERALS:,}")

    @property
    def name(self) -> str:
        return f"random{self.width}_n{self.variables}_m{self.clauses}_s{self.seed}.cnf"

    def generate_dimacs(self, timeout: float) -> bytes:
        """Return the first satisfiable draw as DIMACS.

        Raises:
            InputError: All attempts were unsatisfiable, or `timeout` seconds elapsed.
        """
        deadline = time.monotonic() + timeout
        for attempt in range(_MAX_ATTEMPT_COUNT):
            formula = self._draw_formula(attempt)
            remaining_seconds = deadline - time.monotonic()
            is_satisfiable = check_satisfiability(formula, remaining_seconds) if remaining_seconds > 0 else None
            if is_satisfiable is None:
                raise InputError(f"no satisfiable {self.name} was found in {timeout:g} s (compile-timeout)")
            if is_satisfiable:
                return f"c {self}\n".encode() + DimacsWriter(formula, sampling_line=None).render_bytes()
        raise InputError(f"all {_MAX_ATTEMPT_COUNT} draws of {self.name} were unsatisfiable; ask for fewer clauses")

    def _draw_formula(self, attempt: int) -> CnfFormula:
        # Use hashes, because numpy's random streams can change between releases.
        position = "random-cnf", self.variables, self.clauses, self.width, attempt
        random_integers = (derive_seed(self.seed, *position, index) for index in itertools.count())
        literals = [literal for _ in range(self.clauses) for literal in (*self._draw_clause(random_integers), 0)]
        return CnfFormula(
            self.variables, np.array(literals, np.int32), np.arange(1, self.variables + 1, dtype=np.int32)
        )

    def _draw_clause(self, random_integers: Iterator[int]) -> list[int]:
        signs: dict[int, int] = {}
        while len(signs) < self.width:
            number, sign_bit = divmod(next(random_integers), 2)
            signs.setdefault(1 + number % self.variables, -1 if sign_bit else 1)
        return [sign * variable for variable, sign in signs.items()]
