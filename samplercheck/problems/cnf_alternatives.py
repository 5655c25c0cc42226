"""The distributions of a CNF sampler that ignores the sampling set or the weights. These functions run in a worker."""

from dataclasses import replace

import numpy as np

from samplercheck.cnf.completion import prove_unsampled_variables_determined
from samplercheck.cnf.ddnnf.compiler import compile_formula
from samplercheck.cnf.ddnnf.distribution import CircuitDistribution
from samplercheck.cnf.formula import CnfFormula
from samplercheck.stats.subcube_search import AlternativeDistribution, build_alternative

_DETERMINED_REASON = "the sampled variables determine the others"


def build_unprojected_alternative(
    formula: CnfFormula, exact: CircuitDistribution, compile_timeout: float
) -> AlternativeDistribution | str:
    """Return the distribution of full assignments, or why its projection does not differ from `exact`.

    Raises:
        CompilationError: `formula` was not compiled over all its variables within `compile_timeout` seconds.
    """
    if prove_unsampled_variables_determined(formula):
        return _DETERMINED_REASON
    unsampled_variables = np.setdiff1d(np.arange(1, formula.variable_count + 1, dtype=np.int32), formula.sampling_set)
    sampling_set = np.append(formula.sampling_set, unsampled_variables)
    weights = formula.weights
    if weights is not None:
        weights = np.vstack([weights, np.full((len(unsampled_variables), 2), 0.5)])
    unprojected = compile_formula(replace(formula, sampling_set=sampling_set, weights=weights), compile_timeout)
    if unprojected.log2_solutions == exact.log2_solutions:
        return _DETERMINED_REASON
    alternative = build_alternative(exact, unprojected, formula.dimensions)
    return alternative or "sampling full assignments would look the same here"


def build_unweighted_alternative(exact: CircuitDistribution, column_count: int) -> AlternativeDistribution | str:
    """Return the uniform distribution on the solutions, or why it does not differ from `exact`."""
    alternative = build_alternative(exact, CircuitDistribution(exact.circuit, None), column_count)
    return alternative or "ignoring the weights would look the same here"
