"""Loads a CNF formula from a DIMACS file."""

from samplercheck.cnf.formats.dimacs_reader import parse_dimacs
from samplercheck.core.files import FilePath, decode_text
from samplercheck.problems.cnf import CnfProblem
from samplercheck.problems.loaders.base import LoadOptions, ProblemLoader, is_file_path, read_with_digest


class DimacsLoader(ProblemLoader):
    """Accepts every path, because DIMACS files have no fixed suffix."""

    def accepts_source(self, source: object, format: str | None) -> bool:
        return is_file_path(source)

    def load_problem(self, source: FilePath, options: LoadOptions) -> CnfProblem:
        content, sha256 = read_with_digest(source)
        options.reject_ising_options(f"{source} is read as DIMACS; name its format with --format")
        formula = parse_dimacs(decode_text(content, source), str(source), options.build_variable_selector(str(source)))
        return CnfProblem(str(source), sha256, formula, options.runner, options.compile_timeout)
