"""Adapter for the SPUR program."""

import numpy as np

from samplercheck.cnf.formats.dimacs_writer import DimacsWriter
from samplercheck.cnf.formula import CnfFormula
from samplercheck.core.seeds import derive_seed
from samplercheck.core.subcube import Rows
from samplercheck.samplers.adapter import About
from samplercheck.samplers.formats.parsers import parse_spur_samples
from samplercheck.samplers.programs.base import KnownProgram, ProgramInvocation


class SpurProgram(KnownProgram):
    about = About(
        "SPUR",
        no_weights="SPUR silently ignores weight lines",
        no_xors="SPUR silently ignores XOR lines",
        projects=False,
        source="https://github.com/ZaydH/spur",
    )
    usual_name = "spur"
    batch = 100

    def create_dimacs_writer(self, formula: CnfFormula) -> DimacsWriter:
        return DimacsWriter(formula, sampling_line=None)

    def argv(self, job: ProgramInvocation) -> list[str]:
        options = ["-q", "-s", str(job.rows), "-seed", str(job.seed), "-out", job.output.name]
        return [str(self.binary.path), *options, "-cnf", job.input.name]

    def parse(self, text: bytes, job: ProgramInvocation) -> Rows:
        generator = np.random.default_rng(derive_seed(job.seed, "spur"))
        # Shuffle, because SPUR groups its output by search branch.
        return generator.permutation(parse_spur_samples(text, self.layout, generator).rows)
