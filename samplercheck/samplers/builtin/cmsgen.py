"""Adapter for CMSGen's Python bindings, pycmsgen."""

from operator import itemgetter

import numpy as np

from samplercheck.cnf.sat_solvers import load_into_solver
from samplercheck.core.extras import format_install_command, import_extra
from samplercheck.core.subcube import Rows, Subcube
from samplercheck.samplers.adapter import About, Adapter, Request
from samplercheck.samplers.builtin.batch_size import compute_builtin_batch_size
from samplercheck.samplers.builtin.package_version import get_package_version
from samplercheck.session.errors import SamplerCallError


class CMSGen(Adapter):
    about = About("CMSGen, by its makers' Python package", projects=False, source=format_install_command("cmsgen"))
    is_deterministic = is_builtin = True

    @classmethod
    def get_installed_version(cls) -> str:
        return get_package_version("pycmsgen", "cmsgen")

    def __init__(self, request: Request) -> None:
        self._formula = request.cnf().formula
        self.version = self.get_installed_version()
        self.batch = compute_builtin_batch_size(self._formula.dimensions)

    def draw(self, subcube: Subcube, count: int, seed: int) -> Rows:
        formula = self._formula
        if not formula.dimensions:
            return np.zeros((count, 0), np.bool_)
        variables = formula.sampling_set.tolist()
        pycmsgen = import_extra("pycmsgen", "cmsgen")
        solver = load_into_solver(pycmsgen.Solver(seed=seed), formula.condition_on_subcube(subcube))
        if formula.weights is not None:
            for variable, weight in zip(variables, formula.weights[:, 1].tolist(), strict=True):
                solver.set_var_weight(variable, weight)
        # The duplicated variable makes itemgetter return a tuple even for a sampling set of size 1.
        select_sampled = itemgetter(*variables, variables[0])
        solve = solver.solve
        try:
            values = b"".join([bytes(select_sampled(solve()[1])) for _ in range(count)])
        except TypeError:
            raise SamplerCallError("found no solution of a satisfiable formula") from None
        return np.frombuffer(values, np.bool_).reshape(count, -1)[:, :-1]
