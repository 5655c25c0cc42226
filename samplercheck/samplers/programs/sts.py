"""The STS program: the original, the variant that prints signed literals, and the variant that projects."""

import contextlib
import math
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from samplercheck.cnf.formats.dimacs_writer import DimacsWriter, append_true_variable
from samplercheck.cnf.formula import CnfFormula
from samplercheck.core.seeds import derive_seed
from samplercheck.core.subcube import Rows, Subcube
from samplercheck.runtime.subprocesses import run_program
from samplercheck.samplers.adapter import About, Request
from samplercheck.samplers.builtin.sts import compute_batch_size, parse_pool_size
from samplercheck.samplers.formats.parsers import parse_sts_output
from samplercheck.samplers.programs.base import KnownProgram, ProgramInvocation
from samplercheck.samplers.spec import SamplerSpec

_PROBE_FORMULA = b"p cnf 2 1\nc ind 1 0\n1 2 0\n"
_PROBE_TIMEOUT_SECONDS = 10.0


class STSProgram(KnownProgram):
    about = About(
        "The STS program, in any of its three variants",
        no_weights="STS reads weights, but its samples ignore them",
        no_xors="STS rejects XOR lines",
        source="samplers/STS in https://github.com/meelgroup/barbarik",
    )
    options = ("binary", "k")
    usual_name = "STS"
    success_codes = (0, 10)

    @classmethod
    def validate_spec(cls, spec: SamplerSpec) -> None:
        super().validate_spec(spec)
        parse_pool_size(spec, cls.options)

    def __init__(self, request: Request) -> None:
        self._pool_size = parse_pool_size(request.spec, self.options)
        self._is_original = _is_original_variant(
            self.find_binary(request.spec), min(_PROBE_TIMEOUT_SECONDS, request.call_timeout)
        )
        super().__init__(request)
        self.batch = compute_batch_size(self._pool_size)

    def supports_projection(self) -> bool:
        return not self._is_original

    def create_dimacs_writer(self, formula: CnfFormula) -> DimacsWriter:
        """STS ignores variables above the highest one that occurs in a clause, so the last variable must occur."""
        if not self._is_original:
            # The projection variant also prints nothing unless some variable lies outside the sampling set.
            return DimacsWriter(append_true_variable(formula, sampled=False))
        # An extra variable would add a level at which the original variant subsamples its pool.
        tautology = np.array([formula.variable_count, -formula.variable_count, 0], np.int32)
        return DimacsWriter(replace(formula, clauses=np.append(formula.clauses, tautology)), sampling_line=None)

    def argv(self, job: ProgramInvocation) -> list[str]:
        round_count = math.ceil(job.rows / self._pool_size)
        options = [f"-k={self._pool_size}", f"-nsamples={round_count}", f"-rnd-seed={job.seed}"]
        return [str(self.binary.path), *options, job.input.name]

    def get_sample_path(self, job: ProgramInvocation) -> None:
        return None

    def parse(self, text: bytes, job: ProgramInvocation) -> Rows:
        # Shuffle, because a row's index within its round depends on its value.
        return np.random.default_rng(derive_seed(job.seed, "sts")).permutation(parse_sts_output(text, self.layout).rows)

    def draw(self, subcube: Subcube, count: int, seed: int) -> Rows:
        round_count = math.ceil(count / self._pool_size)
        rows = self.run_once(subcube, count, seed, min_row_count=round_count)
        if len(rows) >= count:
            return rows
        # A round has fewer than k rows only if it enumerates all solutions, for any seed, so a rerun adds no bias.
        required_round_count = math.ceil(count * round_count / len(rows))
        return self.run_once(subcube, self._pool_size * required_round_count, seed, min_row_count=count)


def _is_original_variant(binary: Path, timeout: float) -> bool:
    """Detect the variant from its output on _PROBE_FORMULA. A failure is left for the first sampler call to report."""
    with tempfile.TemporaryDirectory(prefix="samplercheck-") as scratch_directory, contextlib.suppress(OSError):
        Path(scratch_directory, "probe.cnf").write_bytes(_PROBE_FORMULA)
        argv = [str(binary), "-k=2", "-nsamples=1", "-rnd-seed=1", "probe.cnf"]
        result = run_program(argv, Path(scratch_directory), timeout=timeout, max_output_bytes=2**20)
        return not result.exceeded_limit and b"Outputting samples:" in result.stdout.read_bytes()
    return False
