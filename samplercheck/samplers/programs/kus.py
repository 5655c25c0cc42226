"""Adapter for the KUS.py program."""

from typing import ClassVar

from samplercheck.cnf.formats.dimacs_writer import DimacsWriter
from samplercheck.cnf.formula import CnfFormula
from samplercheck.samplers.adapter import About
from samplercheck.samplers.programs.python_script import D4_FILE_NAME, PythonScriptProgram


class KusProgram(PythonScriptProgram):
    about = About(
        "KUS.py",
        no_weights="KUS ignores weight lines",
        no_xors="its compiler reads only clauses",
        projects=False,
        source="https://github.com/meelgroup/KUS",
    )
    options = path_options = ("binary", "python", "d4")
    usual_name = "KUS.py"
    compiler_names: ClassVar = {"d4": D4_FILE_NAME}
    compiler_directories = (".",)

    def create_dimacs_writer(self, formula: CnfFormula) -> DimacsWriter:
        return DimacsWriter(formula, sampling_line=None)
