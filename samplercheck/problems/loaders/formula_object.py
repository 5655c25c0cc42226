"""Loads a CNF formula from a `Formula`, a list of clauses or a PySAT formula."""

import sys
from numbers import Number
from typing import Any

import numpy as np

from samplercheck.cnf.formats.dimacs_text_builder import DimacsTextBuilder
from samplercheck.core.errors import InputError
from samplercheck.problems.cnf import CnfProblem
from samplercheck.problems.formula import DISPLAY_NAME, Formula
from samplercheck.problems.loaders.base import LoadOptions, ProblemLoader

_CLAUSE_TYPES = (list, tuple, set, frozenset, range, np.ndarray)


class FormulaObjectLoader(ProblemLoader):
    def accepts_source(self, source: object, format: str | None) -> bool:
        return isinstance(source, Formula) or _is_pysat_formula(source) or _is_clause_list(source)

    def load_problem(self, source: Any, options: LoadOptions) -> CnfProblem:
        options.reject_ising_options("this problem is a formula")
        if _is_pysat_formula(source):
            builder = _convert_pysat_formula(source)
        else:
            builder = (source if isinstance(source, Formula) else Formula(source)).text_builder
        formula = builder.parse_formula(options.build_variable_selector(DISPLAY_NAME))
        return CnfProblem(DISPLAY_NAME, builder.compute_digest(), formula, options.runner, options.compile_timeout)


def _is_clause_list(source: object) -> bool:
    """Whether `source` is meant as a list of clauses, valid or not, and not as a list of problems."""
    if isinstance(source, np.ndarray):
        source = source[:1].tolist() if source.ndim else []
    if not isinstance(source, list | tuple | set | frozenset) or not source:
        return False
    first_item: Any = next(iter(source))
    if not isinstance(first_item, _CLAUSE_TYPES):
        return isinstance(first_item, Number)
    return not any(isinstance(literal, _CLAUSE_TYPES) for literal in first_item)


def _is_pysat_formula(source: object) -> bool:
    # An instance implies that its module is loaded, so PySAT need not be imported here.
    module = sys.modules.get("pysat.formula")
    return module is not None and isinstance(source, module.CNF | module.WCNF)


def _convert_pysat_formula(source: Any) -> DimacsTextBuilder:
    if hasattr(source, "soft"):
        raise InputError(
            "a WCNF is a MaxSAT formula; its clause weights define no distribution to sample. "
            "For its hard clauses alone, pass Formula(wcnf.hard, variables=wcnf.nv)"
        )
    if getattr(source, "atmosts", None):
        raise InputError(
            "the CNFPlus has native cardinality constraints, which samplers do not accept. Encode them with "
            "pysat.card.CardEnc, and exclude the auxiliary variables with sampling_set"
        )
    builder = DimacsTextBuilder()
    for index, comment in enumerate(source.comments):
        for line in str(comment).splitlines():
            builder.add_line(line, f"comments[{index}]")
    builder.add_constraints("", source.clauses, "clauses")
    builder.set_variable_count(source.nv)
    return builder
