"""Locates the user's Python module without executing it, and imports it later in a dedicated process."""

import contextlib
import importlib
import importlib.util
import os
import pkgutil
import site
import sys
from importlib import machinery
from importlib.machinery import all_suffixes
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from samplercheck.core.errors import InputError, suggest_close_match
from samplercheck.samplers.spec_files import is_file, require_file, resolve_path


def find_module_file(name: str, directories: list[Path]) -> Path | None:
    """Return the file of the dotted module `name` in the first of `directories` that contains it, or None."""
    for directory in directories:
        stem = directory.joinpath(*name.split("."))
        for path in (stem / "__init__.py", *(Path(f"{stem}{suffix}") for suffix in all_suffixes())):
            if is_file(path):
                return path
    return None


class UserModule:
    """`package.module`, from `directory` or installed; or the path of a `.py` file, relative to `directory`."""

    def __init__(self, name: str, directory: Path = Path()) -> None:
        self._directory = directory.absolute()
        is_path = name.endswith(".py")
        self._file = require_file(name, directory) if is_path else _find_module_or_raise(name, self._directory)
        # Other paths stay unresolved, because a symlink can give a package its name.
        if ".." in self._file.parts:
            self._file = self._file.parent.resolve() / self._file.name
        self._top_level_path = self._file
        while is_file(self._top_level_path.parent / "__init__.py") and self._top_level_path.parent.name.isidentifier():
            self._top_level_path = self._top_level_path.parent
        if is_path:
            self._import_root = self._top_level_path.parent
            self._name = ".".join(self._file.relative_to(self._import_root).with_suffix("").parts).removesuffix(
                ".__init__"
            )
        else:
            package_depth = name.count(".")
            if self._file.stem == "__init__":
                package_depth += 1
            self._name = name
            self._import_root = self._file.parents[package_depth]
        self._package = "" if is_path else name.rpartition(".")[0]
        is_single_file = self._file.suffix == ".py" and self._top_level_path == self._file
        self._source = _read_source(self._file) if is_single_file else None

    def list_files(self) -> list[Path]:
        """Return the module's file, or all source and extension files of its top-level package."""
        if self._top_level_path == self._file:
            return [self._file]
        return sorted(
            path for path in self._top_level_path.rglob("*") if path.suffix in (".py", ".so") and is_file(path)
        )

    def read_source(self) -> bytes:
        """Return the module's source, which is empty for an extension module."""
        return _read_source(self._file) if self._file.suffix == ".py" else b""

    def import_attribute(self, name: str, module_label: str) -> Any:
        """Import the module and return its dotted attribute `name`. Raises InputError if it has none."""
        target: Any = self.import_module()
        for part in name.split("."):
            if not hasattr(target, part):
                raise InputError(f"{module_label} has no {name!r}.{suggest_close_match(part, dir(target))}")
            target = getattr(target, part)
        return target

    def import_module(self) -> ModuleType:
        """Import the module. This changes the working directory and the import system of the calling process."""
        # A cluster worker may lack the directory.
        with contextlib.suppress(OSError):
            os.chdir(self._directory)
        if self._import_root not in _get_library_directories():
            _prioritize_directory(self._import_root)
        sys.path_hooks.insert(0, _create_source_finder)
        sys.path_importer_cache.clear()
        if self._source is not None:
            return self._execute_source(self._source)
        module = importlib.import_module(self._name)
        if is_file(self._file) and not (module.__file__ and self._file.samefile(module.__file__)):
            raise InputError(f"importing {self._name} loads {module.__file__} instead of {self._file}")
        return module

    def _execute_source(self, source: bytes) -> ModuleType:
        name = f"{self._name}_sampler" if self._name in sys.modules else self._name
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(self._file)
        module.__package__ = self._package
        exec(compile(source, self._file, "exec", dont_inherit=True), vars(module))
        return module


class _UncachedSourceLoader(machinery.SourceFileLoader):
    """Ignores cached bytecode, which stays valid after an edit that keeps the size and the mtime in seconds."""

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.get_data(self.path), self.path)


def _create_source_finder(directory: str) -> machinery.FileFinder:
    if any(map(Path(directory).is_relative_to, _get_library_directories())) or not Path(directory).is_dir():
        raise ImportError
    return machinery.FileFinder(
        directory,
        (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
        (_UncachedSourceLoader, machinery.SOURCE_SUFFIXES),
        (machinery.SourcelessFileLoader, machinery.BYTECODE_SUFFIXES),
    )


def _get_library_directories() -> list[Path]:
    """Return the standard library and site-packages directories of this interpreter."""
    return [Path(os.__file__).parent, *map(Path, site.getsitepackages()), Path(site.getusersitepackages())]


def _prioritize_directory(directory: Path) -> None:
    """Make imports resolve to `directory` first, also for names that the parent process had imported."""
    sys.path.insert(0, str(directory))
    shadowed_names = {module.name for module in pkgutil.iter_modules([str(directory)])}
    shadowed_names -= {*sys.stdlib_module_names, "__main__", "samplercheck", "numpy"}
    for name in list(sys.modules):
        if name.partition(".")[0] in shadowed_names:
            del sys.modules[name]


def _read_source(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error


def _list_search_directories() -> list[Path]:
    return [resolve_path(directory) for directory in sys.path if directory]


def _find_module_or_raise(name: str, directory: Path) -> Path:
    if not all(part.isidentifier() for part in name.split(".")):
        raise InputError(f"{name!r} is neither a module's name nor the path of a .py file")
    if path := find_module_file(name, [directory, *_list_search_directories()]):
        return path
    # An editable install is not on sys.path. Finding a top-level name imports nothing.
    top_level_spec = importlib.util.find_spec(name.partition(".")[0])
    locations = (
        [*(top_level_spec.submodule_search_locations or [top_level_spec.origin or ""])] if top_level_spec else []
    )
    if path := find_module_file(name, [Path(location).parent for location in locations if location]):
        return path
    raise InputError(f"cannot find the Python module {name}, in {directory} or among the installed packages")
