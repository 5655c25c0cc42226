"""Adapter for the QuickSampler program."""

from pathlib import Path

import numpy as np

from samplercheck.cnf.solver_support import SolverSupport
from samplercheck.core.seeds import derive_seed, reduce_to_sampler_seed
from samplercheck.core.subcube import Rows, Subcube
from samplercheck.samplers.adapter import About, Request
from samplercheck.samplers.formats.parsers import parse_quicksampler_candidates
from samplercheck.samplers.programs.base import KnownProgram, ProgramInvocation
from samplercheck.session.client import wait_for_next_second
from samplercheck.session.errors import SamplerCallError

_CANDIDATES_PER_ROW = 4
_MAX_RUN_COUNT = 6


class QuickSamplerProgram(KnownProgram):
    """Filters QuickSampler's candidates with a SAT solver and preserves duplicates, as its README prescribes."""

    about = About(
        "QuickSampler; one call a second",
        no_weights="QuickSampler hangs on a weight line",
        no_xors="QuickSampler reads only clauses",
        source="https://github.com/RafaelTupynamba/quicksampler",
    )
    usual_name = "quicksampler"
    is_rate_limited = True
    batch = 1000

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self._solver = SolverSupport(request.cnf().formula)
        self.note = "QuickSampler's candidates that are no solutions are filtered out, as its README prescribes."

    def argv(self, job: ProgramInvocation) -> list[str]:
        # The call timeout must expire before -t, at which the program exits with no error.
        # Versions without the -s option ignore it.
        options = ["-n", str(job.rows), "-t", f"{2 * self._timeout:f}", "-s", str(job.seed)]
        return [str(self.binary.path), *options, job.input.name]

    def get_sample_path(self, job: ProgramInvocation) -> Path:
        return Path(f"{job.input}.samples")

    def parse(self, text: bytes, job: ProgramInvocation) -> Rows:
        return parse_quicksampler_candidates(text, self.layout)

    def draw(self, subcube: Subcube, count: int, seed: int) -> Rows:
        """Double the run length until there are `count` solutions.

        Every run contributes its solutions: discarding a run would bias the rows towards runs with a high yield.
        """
        solution_batches: list[Rows] = []
        solution_count = 0
        for run_index in range(_MAX_RUN_COUNT):
            run_seed = seed
            if run_index > 0:
                wait_for_next_second()
                run_seed = reduce_to_sampler_seed(derive_seed(seed, run_index))
            candidate_count = count * _CANDIDATES_PER_ROW * 2**run_index
            candidates = self.run_once(subcube, candidate_count, run_seed, min_row_count=1)
            solutions = candidates[self._solver.contains_rows(candidates, subcube)]
            solution_batches.append(solutions)
            solution_count += len(solutions)
            if solution_count >= count:
                return np.concatenate(solution_batches)
        raise SamplerCallError(
            f"found only {solution_count} of {count} solutions in {_MAX_RUN_COUNT} runs", is_permanent=True
        )
