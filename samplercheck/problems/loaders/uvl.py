"""Loads a feature model from a UVL file."""

from dataclasses import replace

from samplercheck.core.errors import InputError
from samplercheck.core.extras import format_install_command
from samplercheck.core.files import FilePath, decode_text
from samplercheck.problems.cnf import CnfProblem
from samplercheck.problems.loaders.base import (
    LoadOptions,
    ProblemLoader,
    get_format_suffix,
    is_file_path,
    read_with_digest,
)

MAX_UVL_BYTES = 2**23


class UvlLoader(ProblemLoader):
    def accepts_source(self, source: object, format: str | None) -> bool:
        return is_file_path(source) and get_format_suffix(str(source)) == ".uvl"

    def load_problem(self, source: FilePath, options: LoadOptions) -> CnfProblem:
        content, sha256 = read_with_digest(source, MAX_UVL_BYTES)
        options.reject_ising_options(f"{source} is a feature model")
        try:
            from samplercheck.cnf.formats.uvl_reader import parse_uvl
        except ModuleNotFoundError as error:
            raise InputError(
                f"reading {source} requires the package uvlparser ({error}). Run: {format_install_command('uvl')}"
            ) from None
        formula = parse_uvl(decode_text(content, source), str(source))
        if select_variables := options.build_variable_selector(str(source)):
            formula = replace(formula, sampling_set=select_variables(formula.dimensions, formula.names))
        return CnfProblem(str(source), sha256, formula, options.runner, options.compile_timeout)
