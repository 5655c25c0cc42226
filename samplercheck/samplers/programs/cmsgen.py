"""Adapter for the CMSGen program."""

from samplercheck.cnf.formats.dimacs_writer import DimacsWriter
from samplercheck.cnf.formula import CnfFormula
from samplercheck.core.errors import InputError
from samplercheck.core.subcube import Rows
from samplercheck.samplers.adapter import About
from samplercheck.samplers.formats.parsers import parse_literal_lines
from samplercheck.samplers.programs.base import KnownProgram, ProgramInvocation


class CMSGenProgram(KnownProgram):
    about = About("The CMSGen program", projects=False, source="https://github.com/meelgroup/cmsgen")
    usual_name = "cmsgen"
    success_codes = (0, 10)

    def create_dimacs_writer(self, formula: CnfFormula) -> DimacsWriter:
        return DimacsWriter(formula, weight_lines=format_weight_line)

    def argv(self, job: ProgramInvocation) -> list[str]:
        options = ["--samples", str(job.rows), "--seed", str(job.seed), "--samplefile", job.output.name]
        return [str(self.binary.path), *options, job.input.name]

    def parse(self, text: bytes, job: ProgramInvocation) -> Rows:
        return parse_literal_lines(text, self.layout)


def format_weight_line(variable: int, false_weight: float, true_weight: float) -> str:
    """Format a `w` line for CMSGen, which drops zeros after the point, reads no exponent and crashes on 0.0 and 1.0.

    Raises:
        InputError: `true_weight` is strictly between 0 and 0.1.
    """
    decimal = f"{true_weight:.9f}".rstrip("0").rstrip(".")
    if decimal.startswith("0.0"):
        raise InputError(
            f"the CMSGen program misreads weights below 0.1 (it takes 0.05 for 0.5), and variable {variable} has "
            f"weight {true_weight:.3g}. The spec `cmsgen`, its Python package, takes any weight."
        )
    return f"w {variable} {decimal}\n"
