"""Copies the files that a command names into the scratch directory of a call.

Relative paths then resolve without any rewriting of arguments, and a write to one leaves the user's file intact.
"""

import contextlib
import glob
import os
import re
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

from samplercheck.core.errors import InputError
from samplercheck.runtime.subprocesses import STREAM_FILE_NAMES
from samplercheck.samplers.spec_files import TransferableFile, is_file

MAX_COPIED_BYTES = 2**28
MAX_COPIED_FILES = 5000

_PATH_TOKEN = re.compile(r"[\w.+*/@-]+")
_SHELL_VARIABLE = re.compile(r"\$(?:\w+|\{\w+\})")
_CODE_SUFFIXES = (".py", ".so", ".sh")


class Workspace:
    """The paths under `directory` that `arguments` may name. Raises InputError if they exceed the copy limits."""

    def __init__(self, arguments: list[str], directory: Path) -> None:
        self._directory = directory.resolve()
        self._files: dict[Path, None] = {}
        self._directories: set[Path] = set()
        self._launched_files: set[Path] = set()
        self._embedded_files: dict[Path, TransferableFile] = {}
        self._byte_count = 0
        names = sorted({name for argument in arguments for name in _find_candidate_names(argument)})
        self._named_paths = list(dict.fromkeys(path for name in names for path in self._resolve_name(name)))
        for path in self._named_paths:
            self._add_path(path)
            if _is_script(path):
                for sibling in filter(_is_code, sorted(path.parent.iterdir())):
                    self._add_path(sibling)
        # The scratch directory is nested deep enough that paths with `..` stay inside it.
        common_parent = os.path.commonpath([self._directory, *self._directories])
        has_collision = any(set(path.parts) & set(STREAM_FILE_NAMES) for path in (self._directory, *self._files))
        self.subdirectory = str(Path("work" if has_collision else "", self._directory.relative_to(common_parent)))

    def get_versioned_files(self) -> list[Path]:
        """Return the named files, and the code in named directories."""
        named_paths = set(self._named_paths)
        return [
            path
            for path in self._files
            if path in named_paths or (path.suffix in _CODE_SUFFIXES and not named_paths.isdisjoint(path.parents))
        ]

    def embed_named_files(self) -> None:
        """Include the content of the named files when pickled, for workers that lack them."""
        self._embedded_files = {path: TransferableFile(path) for path in self._named_paths if path in self._files}

    def copy_files(self, working_directory: Path) -> None:
        """Populate `working_directory`, whose path must end with `subdirectory`."""

        def get_destination(path: Path) -> Path:
            return Path(os.path.normpath(working_directory / os.path.relpath(path, self._directory)))

        for directory in self._directories:
            get_destination(directory).mkdir(parents=True, exist_ok=True)
        for path in self._files:
            source = self._embedded_files[path].path if path in self._embedded_files else path
            destination = get_destination(path)
            if path in self._launched_files:
                destination.write_text(f'#!/bin/sh\nexec {shlex.quote(str(source))} "$@"\n')
                destination.chmod(0o700)
                continue
            # A cluster worker has only the embedded files; the program reports any other that it needs.
            with contextlib.suppress(FileNotFoundError):
                shutil.copy2(source, destination)

    def _resolve_name(self, name: str) -> list[Path]:
        names = [name]
        if "*" in name and name.strip("./*"):
            names += sorted(glob.glob(name, root_dir=self._directory))  # noqa: PTH207 - Path.glob rejects some patterns
        paths = [Path(os.path.normpath(self._directory / match)) for match in names]
        if "/" in name.rstrip("/") and os.path.isdir(paths[0].parent):  # noqa: PTH112 - Path's raises on a long name
            self._directories.add(paths[0].parent)
        return [path for path in paths if os.access(path, os.R_OK)]

    def _add_path(self, path: Path) -> None:
        if is_file(path):
            self._add_file(path)
        for parent, directory_names, file_names in os.walk(path, followlinks=True):
            self._directories.add(Path(parent))
            self._check_limits(path)
            directory_names[:] = sorted(name for name in directory_names if not _is_excluded(Path(parent, name)))
            for name in sorted(file_names):
                self._add_file(Path(parent, name))

    def _add_file(self, path: Path) -> None:
        if path in self._files or not is_file(path) or not os.access(path, os.R_OK):
            return
        self._files[path] = None
        self._directories.add(path.parent)
        # A copy of a native program would not find libraries, or a virtual environment, relative to its location.
        if os.access(path, os.X_OK) and ".so" not in path.suffixes and _has_prefix(path, b"\x7fELF"):
            self._launched_files.add(path)
        else:
            self._byte_count += path.stat().st_size
        self._check_limits(path)

    def _check_limits(self, path: Path) -> None:
        if self._byte_count > MAX_COPIED_BYTES or len(self._files) + len(self._directories) > MAX_COPIED_FILES:
            raise InputError(
                f"cmd: copies the relative paths in the command for each call, and with {path} they exceed "
                f"{MAX_COPIED_BYTES >> 20} MiB or {MAX_COPIED_FILES:,} files. Use absolute paths, which are not copied."
            )


def _find_candidate_names(argument: str) -> Iterator[str]:
    """Yield the relative paths that `argument` may contain, also as a module name or inside a shell command."""
    names = [argument, argument.partition("=")[2], *re.findall(r"""(?<=['"])[^'"]+(?=['"])""", argument)]
    if not re.search(r"\s", argument):
        names += argument.split(":")
    for token in _PATH_TOKEN.findall(_SHELL_VARIABLE.sub("*", argument)):
        if token.strip("./*"):
            names += [token, re.sub(r"^-[A-Za-z]|^@", "", token)]
        if all(part.isidentifier() for part in token.split(".")):
            names += [token.partition(".")[0], f"{token}.py"]
    return (name for name in names if name and not name.startswith("/"))


def _has_prefix(path: Path, prefix: bytes) -> bool:
    with path.open("rb") as file:
        return file.read(len(prefix)) == prefix


def _is_script(path: Path) -> bool:
    return is_file(path) and (path.suffix in (".py", ".sh") or _has_prefix(path, b"#!"))


def _is_code(path: Path) -> bool:
    """Whether a script beside `path` could import or execute it."""
    if is_file(path):
        return path.suffix in _CODE_SUFFIXES or (not path.suffix and os.access(path, os.X_OK))
    return is_file(path / "__init__.py")


def _is_excluded(directory: Path) -> bool:
    is_cycle = directory.is_symlink() and directory.parent.resolve().is_relative_to(directory.resolve())
    return is_cycle or directory.name in (".git", "__pycache__") or is_file(directory / "pyvenv.cfg")
