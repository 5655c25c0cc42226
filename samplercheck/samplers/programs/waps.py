"""Adapter for the waps.py program."""

from typing import ClassVar

from samplercheck.cnf.formats.dimacs_writer import DimacsWriter, append_true_variable
from samplercheck.cnf.formula import CnfFormula
from samplercheck.core.errors import InputError
from samplercheck.samplers.adapter import About
from samplercheck.samplers.programs.python_script import D4_FILE_NAME, DSHARP_FILE_NAME, PythonScriptProgram


class WapsProgram(PythonScriptProgram):
    about = About("waps.py", no_xors="its compilers read only clauses", source="https://github.com/meelgroup/WAPS")
    options = path_options = ("binary", "python", "d4", "dsharp")
    usual_name = "waps.py"
    compiler_names: ClassVar = {"d4": D4_FILE_NAME, "dsharp": DSHARP_FILE_NAME}
    compiler_directories = ("../bin", "WAPS/bin")
    working_subdirectory = "waps"
    writes_temporary_files = True

    def create_dimacs_writer(self, formula: CnfFormula) -> DimacsWriter:
        """waps.py compiles with Dsharp if the input has a `c ind` line, and with d4 otherwise."""
        if not formula.is_projected and D4_FILE_NAME in self._compilers:
            return DimacsWriter(formula, sampling_line=None)
        if DSHARP_FILE_NAME not in self._compilers:
            raise InputError(
                f"waps.py needs {DSHARP_FILE_NAME} for a formula with a sampling set. Add dsharp=PATH to the spec"
            )
        # waps.py crashes if every assignment of the sampling set is feasible.
        return DimacsWriter(append_true_variable(formula, sampled=True))
