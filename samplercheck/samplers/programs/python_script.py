"""waps.py and KUS.py: Python scripts that call a compiler by a path relative to their working directory."""

import shutil
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

from samplercheck.core.errors import InputError
from samplercheck.core.subcube import Rows
from samplercheck.samplers.adapter import Request
from samplercheck.samplers.formats.parsers import parse_indexed_lines
from samplercheck.samplers.programs.base import KnownProgram, ProgramInvocation
from samplercheck.samplers.spec import SamplerSpec
from samplercheck.samplers.spec_files import TransferableFile, find_program, is_file, resolve_path

D4_FILE_NAME, DSHARP_FILE_NAME = "d4", "Dsharp_PCompile"


class PythonScriptProgram(KnownProgram):
    max_extra_output_bytes = 2**30
    batch = 500
    compiler_names: ClassVar[Mapping[str, str]]
    """The compiler's file name for each option key."""
    compiler_directories: tuple[str, ...]
    """The directories, relative to the working directory, in which the script expects the compilers."""

    @classmethod
    def list_files(cls, spec: SamplerSpec) -> list[Path]:
        return [cls.find_binary(spec), *cls._find_compilers(spec).values()]

    @classmethod
    def validate_spec(cls, spec: SamplerSpec) -> None:
        super().validate_spec(spec)
        if python := spec.parse_options(cls.options).get("python"):
            find_program(python)

    @classmethod
    def _find_compilers(cls, spec: SamplerSpec) -> dict[str, Path]:
        """Return the paths of the available compilers by file name. Raises InputError if there is none."""
        options = spec.parse_options(cls.options)
        script_directory = cls.find_binary(spec).parent
        search_directories = [script_directory, script_directory / "bin", script_directory.parent / "bin"]
        compilers = {}
        for key, name in cls.compiler_names.items():
            local_paths = (directory / name for directory in search_directories)
            if location := options.get(key) or next(filter(is_file, local_paths), None) or shutil.which(name):
                compilers[name] = find_program(str(location))
        if not compilers:
            usage = " or ".join(f"{key}=PATH" for key in cls.compiler_names)
            raise InputError(f"{spec.name} needs a compiler, and none is beside it or on PATH. Add {usage} to {spec}")
        return compilers

    def __init__(self, request: Request) -> None:
        self._compilers = {name: TransferableFile(path) for name, path in self._find_compilers(request.spec).items()}
        python = request.spec.parse_options(self.options).get("python")
        self._python = str(resolve_path(python)) if python and "/" in python else python
        super().__init__(request)
        # Older versions lack --seed. No version is deterministic, even with it.
        self._has_seed_option = b"--seed" in self.binary.original_path.read_bytes()

    def write_input(self, job: ProgramInvocation) -> None:
        super().write_input(job)
        for directory in self.compiler_directories:
            (job.folder / directory).mkdir(parents=True, exist_ok=True)
            for name, compiler in self._compilers.items():
                (job.folder / directory / name).symlink_to(compiler.path)

    def argv(self, job: ProgramInvocation) -> list[str]:
        interpreter = [self._python or sys.executable] if self.binary.original_path.suffix == ".py" else []
        seed_arguments = ["--seed", str(job.seed)] if self._has_seed_option else []
        options = ["--samples", str(job.rows), *seed_arguments, "--outputfile", job.output.name]
        return [*interpreter, str(self.binary.path), *options, job.input.name]

    def parse(self, text: bytes, job: ProgramInvocation) -> Rows:
        return parse_indexed_lines(text, self.layout)

    def get_failure_hint(self, log: str) -> str:
        if "pkg_resources" in log and "Error" in log:
            return ". It imports pkg_resources: install 'setuptools<81' for its interpreter, or add python=PATH"
        return ". Install what it needs, or add python=PATH to the spec" if "ModuleNotFoundError" in log else ""
