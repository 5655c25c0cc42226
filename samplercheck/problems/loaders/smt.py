"""Loads constraints on fields from an SMT-LIB file or from Z3 expressions."""

import hashlib
import sys
from typing import Any

from samplercheck.core.extras import import_extra
from samplercheck.core.files import decode_text, read_bytes
from samplercheck.fields.smt_script import MAX_SCRIPT_BYTES, scan_script
from samplercheck.problems.fields import FieldProblem
from samplercheck.problems.formula import DISPLAY_NAME
from samplercheck.problems.loaders.base import LoadOptions, ProblemLoader, get_format_suffix, is_file_path

_SUFFIXES = (".smt2", ".smt")


class SmtLoader(ProblemLoader):
    def accepts_source(self, source: object, format: str | None) -> bool:
        if is_file_path(source):
            return get_format_suffix(str(source)) in _SUFFIXES
        # An instance implies that its module is loaded, so Z3 need not be imported here.
        z3 = sys.modules.get("z3")
        if z3 is None:
            return False
        if isinstance(source, list | tuple):
            return any(isinstance(item, z3.ExprRef) for item in source)
        return isinstance(source, z3.ExprRef | z3.Solver | z3.AstVector)

    def load_problem(self, source: Any, options: LoadOptions) -> FieldProblem:
        if is_file_path(source):
            path, content = str(source), read_bytes(source, MAX_SCRIPT_BYTES)
        else:
            path, content = DISPLAY_NAME, _render_object(source).encode()
        options.reject_ising_options(f"{path} holds constraints on fields")
        script = scan_script(decode_text(content, path), path)
        import_extra("z3", "smt")
        names = [declaration.name for declaration in script.declarations]
        if select_fields := options.build_variable_selector(path):
            names = [names[number - 1] for number in select_fields(len(names), dict(enumerate(names, 1)))]
        return FieldProblem(script, hashlib.sha256(content).hexdigest(), names, options.runner, options.compile_timeout)


def _render_object(source: Any) -> str:
    import z3

    from samplercheck.fields.smt_parser import render_constraints

    if isinstance(source, z3.Solver):
        source = source.assertions()
    return render_constraints([source] if isinstance(source, z3.ExprRef) else list(source))
