"""`Formula`: the public class for a CNF formula built in memory."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from samplercheck.cnf.formats.dimacs_text_builder import DimacsTextBuilder, convert_to_list
from samplercheck.cnf.variable_names import index_variable_names
from samplercheck.core.errors import InputError
from samplercheck.problems.variable_lookup import resolve_literal

DISPLAY_NAME = "<formula>"


class Formula:
    """A CNF formula, with the meaning that the equivalent DIMACS file has. The arguments are copied.

    Args:
        clauses: Each clause is a list of nonzero integers, without a terminating 0.
        variables: The number of variables. Defaults to the highest variable in the other arguments.
        sampling_set: The sampled variables, as numbers or names, in column order. Defaults to all variables.
        weights: Maps literals to weights. If only one literal of a variable has a weight W, the other has 1 - W.
        xors: In each, an odd number of the literals is true.
        names: Maps variables to names, or lists the names of the variables 1, 2, and so on.

    Raises:
        InputError: An argument is invalid. The message names the argument and the index.
    """

    def __init__(
        self,
        clauses: Iterable[Iterable[int]],
        variables: int | None = None,
        sampling_set: Iterable[int | str] | None = None,
        weights: Mapping[int, float] | None = None,
        xors: Iterable[Iterable[int]] = (),
        names: Mapping[int, str] | Sequence[str] | None = None,
    ) -> None:
        if type(clauses).__module__.startswith("pysat."):
            raise InputError("clauses must be a list: pass the PySAT formula in place of a Formula, or its .clauses")
        builder = DimacsTextBuilder()
        numbers_by_name = index_variable_names(builder.add_names({} if names is None else names), ())
        if sampling_set is not None:
            items = convert_to_list(sampling_set, "sampling_set")
            sampled_variables = [resolve_literal(item, numbers_by_name, DISPLAY_NAME) for item in items]
            builder.add_literal_line("c p show ", sampled_variables, "sampling_set")
        builder.add_weights({} if weights is None else weights)
        builder.add_constraints("", clauses, "clauses")
        builder.add_constraints("x", xors, "xors")
        builder.set_variable_count(variables)
        self._parsed = builder.parse_formula(None)
        self.text_builder = builder

    def __repr__(self) -> str:
        parsed = self._parsed
        return (
            f"<Formula: {parsed.variable_count:,} variables, {parsed.dimensions:,} sampled, "
            f"{np.count_nonzero(parsed.clauses == 0):,} clauses, {len(parsed.xors):,} XORs>"
        )
