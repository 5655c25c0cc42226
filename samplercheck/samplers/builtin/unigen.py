"""Adapter for UniGen's Python bindings, pyunigen."""

import numpy as np

from samplercheck.core.extras import format_install_command, import_extra
from samplercheck.core.subcube import Rows, Subcube
from samplercheck.samplers.adapter import About, Adapter, Request
from samplercheck.samplers.builtin.batch_size import compute_builtin_batch_size
from samplercheck.samplers.builtin.package_version import get_package_version
from samplercheck.samplers.spec import SamplerSpec
from samplercheck.session.errors import SamplerCallError

NO_WEIGHTS_REASON = "UniGen samples uniformly, and rejects weight lines"

# If its model count estimate is below this threshold, UniGen enumerates all solutions before sampling.
_ENUMERATION_THRESHOLD = 85
# The estimate is approximate, so this many rows are skipped. Rows of such small formulas are cheap.
_MAX_ENUMERATION_LENGTH = 500


class UniGen(Adapter):
    about = About(
        "UniGen, by its makers' Python package",
        no_weights=NO_WEIGHTS_REASON,
        no_xors="pyunigen takes only clauses; unigen:binary=PATH takes XORs",
        source=format_install_command("unigen"),
    )
    options = ("multisample",)
    is_deterministic = is_builtin = True

    @classmethod
    def get_installed_version(cls) -> str:
        return get_package_version("pyunigen", "unigen")

    @classmethod
    def validate_spec(cls, spec: SamplerSpec) -> None:
        spec.parse_boolean_option(spec.parse_options(cls.options), "multisample")
        cls.get_installed_version()

    def __init__(self, request: Request) -> None:
        problem = request.cnf(self.about)
        spec = request.spec
        self._formula = problem.formula
        self._support = problem.get_support()
        self._is_multisample = bool(spec.parse_boolean_option(spec.parse_options(self.options), "multisample"))
        self.version = self.get_installed_version()
        self.batch = compute_builtin_batch_size(problem.dimensions)

    def draw(self, subcube: Subcube, count: int, seed: int) -> Rows:
        if not self._formula.dimensions:
            return np.zeros((count, 0), np.bool_)
        # pyunigen terminates the process on an unsatisfiable formula.
        if not self._support.intersects_subcube(subcube):
            raise SamplerCallError("was asked for samples of an unsatisfiable formula", is_permanent=True)
        clauses = self._formula.condition_on_subcube(subcube).list_clauses()
        cell_solution_count, hash_count, samples = self._run_sampler(clauses, count, seed)
        if cell_solution_count << hash_count < _ENUMERATION_THRESHOLD:
            samples = self._run_sampler(clauses, _MAX_ENUMERATION_LENGTH + count, seed)[2][_MAX_ENUMERATION_LENGTH:]
        return np.array(samples).reshape(len(samples), self._formula.dimensions) > 0

    def _run_sampler(self, clauses: list[list[int]], count: int, seed: int) -> tuple[int, int, list[list[int]]]:
        sampler = import_extra("pyunigen", "unigen").Sampler(seed=seed, multisample=self._is_multisample)
        # pyunigen infers the variable count from the clauses, so a tautology declares the last variable.
        for clause in ([self._formula.variable_count, -self._formula.variable_count], *clauses):
            sampler.add_clause(clause)
        return sampler.sample(num=count, sampling_set=self._formula.sampling_set.tolist())
