"""`cmd:TEMPLATE`: any program, run without a shell."""

import os
import re
import shlex
from pathlib import Path
from typing import NamedTuple

from samplercheck.core.errors import InputError
from samplercheck.core.subcube import Rows, Subcube
from samplercheck.samplers.adapter import About, Request
from samplercheck.samplers.formats.field_cells import convert_field_table
from samplercheck.samplers.formats.field_tables import build_field_table
from samplercheck.samplers.formats.parsers import parse_literal_lines
from samplercheck.samplers.programs.base import ProgramAdapter, ProgramInvocation
from samplercheck.samplers.programs.workspace import Workspace
from samplercheck.samplers.spec import SamplerSpec
from samplercheck.samplers.spec_files import (
    TransferableFile,
    compute_content_version,
    find_program,
    is_file,
    resolve_path,
)

_INPUT_PLACEHOLDERS = {"cnf", "model", "smt2"}
_PLACEHOLDER = re.compile(r"(?<!\$)\{(cnf|model|smt2|count|seed|out)\}")
_PLACEHOLDER_LIKE_WORD = re.compile(r"(?:[\w-]+=)?(\{\w+\})")
_SHELL_OPERATORS = {"|", ">", ">>", "<", "2>", "2>&1", "&&"}
_INTERPRETER = re.compile(r"(python|pypy)[0-9.]*|(ba|da|z)?sh|perl|ruby|node|julia|Rscript")


class _Argument(NamedTuple):
    """`text`, followed by the path of `file` on the worker."""

    text: str
    file: Path | None = None


class CommandAdapter(ProgramAdapter):
    """Runs in a scratch directory that holds copies of the files that the template names, with its arguments intact."""

    about = About("Any program that writes signed literals, or the values of fields", ising=True)
    success_codes = (0, 10)

    @classmethod
    def list_files(cls, spec: SamplerSpec) -> list[Path]:
        words = _split_command(spec)
        arguments = [_parse_argument(words, index, spec.directory) for index in range(1, len(words))]
        named_files = [argument.file for argument in arguments if argument.file]
        workspace = _create_workspace(arguments, spec.directory)
        return [find_program(words[0], spec.directory), *named_files, *workspace.get_versioned_files()]

    @classmethod
    def resolve_spec_paths(cls, spec: SamplerSpec, directory: Path) -> SamplerSpec:
        return spec.with_base_directory(directory)

    def __init__(self, request: Request) -> None:
        words = _split_command(request.spec)
        problem = request.problem
        placeholders = {name for word in words for name in _PLACEHOLDER.findall(word)}
        self._input = problem.build_sampler_input()
        self.input_suffix = self._input.file_suffix
        input_placeholder = self._input.placeholder
        if (placeholders & _INPUT_PLACEHOLDERS) - {input_placeholder}:
            raise InputError(
                "{cnf} is for a formula, {smt2} for constraints on fields and {model} for an Ising model; "
                f"{problem.path} needs {{{input_placeholder}}}"
            )
        super().__init__(request, problem.column_map.variable_count)
        self._has_output_file = "out" in placeholders
        self.supports_conditioning = input_placeholder in placeholders
        if not self.supports_conditioning:
            self.note = (
                f"The command has no {{{input_placeholder}}}, so it cannot be conditioned: only its output is audited."
            )
        self.version = compute_content_version(self.list_files(request.spec))
        directory = request.spec.directory
        program = find_program(words[0], directory)
        # Each worker resolves a program on PATH itself.
        executable = _Argument("", program) if program == resolve_path(words[0], directory) else _Argument(words[0])
        arguments = [_parse_argument(words, index, directory) for index in range(1, len(words))]
        self._arguments = [
            (argument, TransferableFile(argument.file) if argument.file else None)
            for argument in (executable, *arguments)
        ]
        self._workspace = _create_workspace(arguments, directory)
        self._workspace.embed_named_files()
        self.working_subdirectory = self._workspace.subdirectory

    def draw(self, subcube: Subcube, count: int, seed: int) -> Rows:
        run_program = super().draw
        return self._input.draw_full_rows(subcube, count, lambda: run_program(subcube, count, seed))

    def write_input(self, invocation: ProgramInvocation) -> None:
        invocation.input.write_bytes(self._input.render_file(invocation.subcube))
        self._workspace.copy_files(invocation.folder)

    def argv(self, invocation: ProgramInvocation) -> list[str]:
        values = {
            "cnf": invocation.input,
            "model": invocation.input,
            "smt2": invocation.input,
            "out": invocation.output,
            "count": invocation.rows,
            "seed": invocation.seed,
        }
        return [
            _PLACEHOLDER.sub(lambda match: str(values[match[1]]), argument.text) + (str(file.path) if file else "")
            for argument, file in self._arguments
        ]

    def get_sample_path(self, invocation: ProgramInvocation) -> Path | None:
        return invocation.output if self._has_output_file else None

    def parse(self, text: bytes, invocation: ProgramInvocation) -> Rows:
        if constraints := self._input.constraints:
            return convert_field_table(build_field_table(text, constraints), constraints).rows
        return parse_literal_lines(text, self._input.get_column_map(invocation.subcube))


def _split_command(spec: SamplerSpec) -> list[str]:
    try:
        words = shlex.split(spec.argument_text)
    except ValueError as error:
        raise InputError(f"cannot split {spec} into words: {str(error).lower()}") from None
    if not words or "\0" in spec.argument_text:
        raise InputError("cmd: needs a command, as in 'cmd:prog --samples {count} --seed {seed} {cnf}'")
    for word in words:
        if (match := _PLACEHOLDER_LIKE_WORD.fullmatch(word)) and not _PLACEHOLDER.search(word):
            raise InputError(f"{match[1]} is not one of {{cnf}}, {{smt2}}, {{model}}, {{count}}, {{seed}} and {{out}}")
    # A quoted operator is in `words` but not among the whitespace-separated tokens.
    operators = _SHELL_OPERATORS.intersection(spec.argument_text.split(), words)
    if operators:
        operator = min(operators, key=words.index)
        raise InputError(f"cmd: runs no shell, so {operator} would be an argument. Wrap the command in sh -c '...'")
    return words


def _parse_argument(words: list[str], index: int, directory: Path) -> _Argument:
    """Identify `words[index]` as a file only where that is certain: an interpreter's script, or an absolute path."""
    word = words[index]
    if _is_script_operand(words, index) and is_file(resolve_path(word, directory)):
        return _Argument("", resolve_path(word, directory))
    option, equals, value = word.partition("=")
    for prefix, name in (("", word), (option + equals, value)):
        expanded = os.path.expanduser(name) if name.startswith("~/") else name  # noqa: PTH111
        path = Path(expanded)
        if not path.is_absolute() or name.startswith(("/dev/", "/proc/")):
            continue
        if is_file(path) and str(path) == expanded:
            return _Argument(prefix, path)
        if expanded != name and os.access(path, os.F_OK):
            return _Argument(prefix + expanded)
    return _Argument(word)


def _is_script_operand(words: list[str], index: int) -> bool:
    """Whether `words[index]` is the file that the program `words[0]` executes."""
    program = Path(words[0]).name
    options = words[1:index]
    if program == "java":
        return options[-1:] == ["-jar"] and all(option.startswith("-") for option in options)
    is_python = program.startswith(("python", "pypy"))
    has_only_flags = all(is_python and re.fullmatch(r"-[BEIOSbdqsu]+", option) for option in options)
    return bool(_INTERPRETER.fullmatch(program)) and has_only_flags and not words[index].startswith("-")


def _create_workspace(arguments: list[_Argument], directory: Path) -> Workspace:
    """A numeric placeholder matches any file name; the others expand to absolute paths, which are not copied."""
    texts = [argument.text for argument in arguments if not argument.file]
    patterns = [_PLACEHOLDER.sub(lambda match: "*" if match[1] in ("count", "seed") else "/", text) for text in texts]
    return Workspace(patterns, directory)
