"""Constraints on fields as a CNF formula whose sampling set is the columns of a `FieldLayout`."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from samplercheck.cnf.completion import fill_determined_columns, find_undetermined_columns
from samplercheck.cnf.formula import CnfFormula
from samplercheck.cnf.solver_support import SolverSupport
from samplercheck.core.field_layout import Field, FieldLayout
from samplercheck.core.subcube import Rows
from samplercheck.fields.smt_script import SmtScript


class WeightedTerm(NamedTuple):
    label: str
    """As the user wrote it."""
    expansion: str
    """In SMT-LIB, without the definitions of its script."""


@dataclass(frozen=True, eq=False)
class EncodedConstraints:
    script: SmtScript
    fields: dict[str, Field]
    """Every declared field, sampled or not."""
    asserted_names: tuple[str, ...]
    """The fields in the order of their first occurrence in an assertion."""
    layout: FieldLayout
    terms: tuple[WeightedTerm, ...]
    formula: CnfFormula
    """Variable i is column i - 1. The declared fields determine every other variable."""
    term_formula: CnfFormula
    """Only the clauses that define the columns of `terms`."""
    _undetermined_fields: dict[bytes, list[str]] = field(default_factory=dict)

    def find_undetermined_fields(self, is_given: Rows) -> list[str]:
        """Return the names of the fields outside the columns `is_given` that those columns do not determine."""
        if is_given[: self.layout.term_columns.start].all():
            return []
        if (key := is_given.tobytes()) not in self._undetermined_fields:
            is_undetermined = np.isin(np.arange(len(is_given)), find_undetermined_columns(self.formula, is_given))
            self._undetermined_fields[key] = [
                item.name for item in self.layout.fields if is_undetermined[self.layout.get_columns(item)].any()
            ]
        return self._undetermined_fields[key]

    def complete_rows(self, rows: Rows, is_given: Rows) -> Rows:
        """Return `rows` with the columns outside `is_given` computed. The given columns must determine them."""
        if is_given.all():
            return rows
        has_all_fields = is_given[: self.layout.term_columns.start].all()
        return fill_determined_columns(self.term_formula if has_all_fields else self.formula, rows, is_given)

    def count_solutions(self, rows: Rows) -> int:
        """Return how many of `rows` satisfy the constraints."""
        return int(SolverSupport(self.formula).contains_rows(rows).sum())
