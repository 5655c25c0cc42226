"""Adapter for the UniGen program, version 2.5 or later."""

import numpy as np

from samplercheck.core.subcube import Rows
from samplercheck.samplers.adapter import About, Request
from samplercheck.samplers.builtin.unigen import NO_WEIGHTS_REASON
from samplercheck.samplers.formats.parsers import parse_literal_lines
from samplercheck.samplers.programs.base import KnownProgram, ProgramInvocation
from samplercheck.samplers.spec import SamplerSpec


class UniGenProgram(KnownProgram):
    about = About("The UniGen program", no_weights=NO_WEIGHTS_REASON, source="https://github.com/meelgroup/unigen")
    options = ("binary", "multisample")
    usual_name = "unigen"
    batch = 44

    @classmethod
    def validate_spec(cls, spec: SamplerSpec) -> None:
        super().validate_spec(spec)
        spec.parse_boolean_option(spec.parse_options(cls.options), "multisample")

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        multisample = request.spec.parse_boolean_option(request.spec.parse_options(self.options), "multisample")
        self._flags = [] if multisample is None else ["--multisample", str(int(multisample))]
        if request.cnf().formula.xors:
            # The Arjun preprocessor aborts on XOR lines.
            self._flags += ["--arjun", "0"]

    def argv(self, job: ProgramInvocation) -> list[str]:
        options = ["--verb", "0", "--samples", str(job.rows), "--seed", str(job.seed), "--sampleout", job.output.name]
        return [str(self.binary.path), *options, *self._flags, job.input.name]

    def parse(self, text: bytes, job: ProgramInvocation) -> Rows:
        rows = parse_literal_lines(text, self.layout)
        # UniGen enumerates a small solution set before sampling. The caller subsamples any other extra rows.
        prefix, draws = rows[: -job.rows], rows[-job.rows :]
        is_enumeration = len(np.unique(prefix, axis=0)) == len(prefix) == len(np.unique(rows, axis=0))
        return draws if is_enumeration else rows

    def get_failure_hint(self, log: str) -> str:
        hint = ". This looks like the older UniGen2, which declines small formulas; audit its output with file:PATH"
        return hint if "unknown flag" in log else ""
