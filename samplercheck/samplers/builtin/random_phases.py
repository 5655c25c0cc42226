"""`pysat`: a PySAT solver whose phases are randomized before each solution."""

from importlib.metadata import version

import numpy as np

from samplercheck.core.errors import InputError, suggest_close_match
from samplercheck.core.subcube import Rows, Subcube
from samplercheck.samplers.adapter import About, Adapter, Request, compute_default_batch_size
from samplercheck.samplers.spec import SamplerSpec
from samplercheck.session.errors import SamplerCallError

DEFAULT_SOLVER = "glucose4"
SOLVER_NAMES = (
    *("glucose3", "glucose4", "glucose42", "gluecard3", "gluecard4", "lingeling", "maplechrono", "maplecm"),
    *("maplesat", "mergesat3", "minicard", "minisat22", "minisatgh"),
)
"""The solvers that follow `set_phases` in every supported python-sat. CaDiCaL 1.5 and 1.9 try fixed phases first."""


class RandomPhaseSampler(Adapter):
    """Each call has a new solver. A weighted variable's phase is true with the probability of its weight."""

    about = About("A PySAT solver with random phases", projects=False)
    options = ("solver",)
    is_deterministic = is_builtin = True

    @classmethod
    def get_installed_version(cls) -> str:
        return version("python-sat")

    @classmethod
    def validate_spec(cls, spec: SamplerSpec) -> None:
        _parse_solver_name(spec)

    def __init__(self, request: Request) -> None:
        self._solver_name = _parse_solver_name(request.spec)
        self._formula = request.cnf().formula.encode_xors_as_clauses()
        self.version = self.get_installed_version()
        self.batch = compute_default_batch_size(self._formula.dimensions)

    def draw(self, subcube: Subcube, count: int, seed: int) -> Rows:
        # Imported here, so that an audit of another sampler does not load PySAT.
        from pysat.solvers import Solver, SolverNames

        formula = self._formula
        rows = np.zeros((count, formula.dimensions), np.bool_)
        if not formula.dimensions:
            return rows
        generator = np.random.default_rng(seed)
        variables = np.arange(1, formula.variable_count + 1)
        sampled_indices = formula.sampling_set - 1
        true_probabilities = np.full(formula.variable_count, 0.5)
        clauses = formula.condition_on_subcube(subcube).list_clauses()
        if formula.weights is not None:
            true_probabilities[sampled_indices] = formula.weights[:, 1]
            # A phase is only a preference, so a literal of weight 0 is excluded by a unit clause.
            signed_variables = np.outer(formula.sampling_set, [1, -1])
            clauses += signed_variables[formula.weights == 0].reshape(-1, 1).tolist()
        with Solver(name=getattr(SolverNames, self._solver_name)[0], bootstrap_with=clauses) as solver:
            for row in rows:
                is_positive = generator.random(formula.variable_count) < true_probabilities
                solver.set_phases(np.where(is_positive, variables, -variables).tolist())
                if not solver.solve():
                    raise SamplerCallError("found no solution with a positive weight")
                row[:] = np.array(solver.get_model())[sampled_indices] > 0
        return rows


def _parse_solver_name(spec: SamplerSpec) -> str:
    """Return the entry of SOLVER_NAMES for the option `solver`, which may be any of PySAT's aliases."""
    from pysat.solvers import SolverNames

    name = spec.parse_options(RandomPhaseSampler.options).get("solver", DEFAULT_SOLVER).lower()
    for solver_name in SOLVER_NAMES:
        if name == solver_name or name in getattr(SolverNames, solver_name):
            return solver_name
    if any(name in aliases for aliases in vars(SolverNames).values() if isinstance(aliases, tuple)):
        reason = f"the PySAT solver {name} is not supported: it must follow `set_phases`."
    else:
        reason = f"PySAT has no solver {name!r}.{suggest_close_match(name, SOLVER_NAMES)}"
    raise InputError(f"{reason} Choose from: {', '.join(SOLVER_NAMES)}.")
