"""Audits a formula as `tv --method output` does, on seeds that the search has not used."""

from dataclasses import replace

from samplercheck.cnf.formats.dimacs_reader import parse_dimacs
from samplercheck.cnf.formats.dimacs_writer import DimacsWriter
from samplercheck.core.seeds import derive_seed, reduce_to_sampler_seed
from samplercheck.engine.audit_run import start_run
from samplercheck.engine.builder import build_plan
from samplercheck.engine.diagnosis.gate_witness import find_gate_witness
from samplercheck.engine.distances import estimate_method_distances
from samplercheck.engine.fuzz.candidate import Candidate
from samplercheck.engine.fuzz.evaluation import EXACT_REFERENCE
from samplercheck.engine.fuzz.small_problem import DISPLAY_NAME
from samplercheck.engine.record_builder import build_record
from samplercheck.problems.cnf import CnfProblem
from samplercheck.records.dimacs_signature import add_dimacs_signature, compute_text_digest
from samplercheck.records.settings import Settings
from samplercheck.records.tv import TvRecord
from samplercheck.runtime.task_runner import TaskRunner
from samplercheck.samplers.spec import SamplerSpec

_MIN_EPSILON, _MAX_EPSILON = 0.01, 0.05
_MIN_SAMPLE_BUDGET = 500_000
_MIN_CALL_BUDGET = 4096


def render_dimacs(candidate: Candidate) -> str:
    return add_dimacs_signature(DimacsWriter(candidate.build_formula()).render_bytes().decode())


class Confirmation:
    """The audits of one run.

    Guarantee: with probability at least 1 - delta, the intervals of all audits hold, however their formulas were
    chosen. Audit k has a seed of its own and delta / 2^k. Assumes independent calls, which each audit tests.
    """

    def __init__(self, spec: SamplerSpec, settings: Settings, runner: TaskRunner, max_tv: float) -> None:
        self.audit_count = 0
        self.sample_count = 0
        self._spec, self._settings, self._runner, self._max_tv = spec, settings, runner, max_tv

    def audit_candidate(self, candidate: Candidate, estimated_distance: float) -> TvRecord:
        """Return an interval narrow enough to separate `estimated_distance` from `max_tv`; above it, also a witness.

        Raises:
            SamplerError: A call or the compiler failed, or the calls are dependent.
            RunStopped: The deadline passed before the first sample.
        """
        self.audit_count += 1
        settings = replace(
            self._settings,
            seed=reduce_to_sampler_seed(derive_seed(self._settings.seed, "fuzz confirmation", self.audit_count)),
            delta=self._settings.delta / 2**self.audit_count,
            epsilon=min(_MAX_EPSILON, max(_MIN_EPSILON, round(abs(estimated_distance - self._max_tv) / 2.5, 3))),
            max_samples=max(_MIN_SAMPLE_BUDGET, _MIN_CALL_BUDGET * (self._settings.batch or 1)),
        )
        # The text is parsed again, so that the audit is that of the file which the user gets.
        text = render_dimacs(candidate)
        problem = CnfProblem(
            DISPLAY_NAME, compute_text_digest(text), parse_dimacs(text), self._runner, settings.compile_timeout
        )
        run = start_run(build_plan(problem, self._spec, EXACT_REFERENCE, settings, self._runner))
        run.verifier.raise_probe_error()
        estimate_method_distances(run, None)
        record = build_record(run)
        if record.output and record.output.lower > self._max_tv:
            record = replace(record, witness=find_gate_witness(run, None, settings.delta, settings.max_samples))
        self.sample_count += run.sessions.counters.sample_count
        return record
