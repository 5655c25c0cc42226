"""Resolves and hashes the files that a spec names, and transfers them to workers."""

import hashlib
import os
import shutil
import socket
import tempfile
from collections.abc import Iterable
from pathlib import Path

from samplercheck.core.errors import InputError

MAX_TRANSFER_BYTES = 2**26


def resolve_path(name: str, directory: Path = Path()) -> Path:
    """Return an absolute path. Symlinks are not resolved, because a virtual environment's `python` is a symlink."""
    return (directory / os.path.expanduser(name)).absolute()  # noqa: PTH111


def is_file(path: Path) -> bool:
    """Like `Path.is_file`, but return False for a name that exceeds the file system's length limit."""
    return os.path.isfile(path)  # noqa: PTH113


def require_file(name: str, directory: Path = Path()) -> Path:
    """Resolve `name` against `directory`. Raises InputError unless it is a regular file."""
    path = resolve_path(name, directory)
    if not is_file(path):
        raise InputError(f"cannot read {name}: {'it is not a file' if os.access(path, os.F_OK) else 'no such file'}")
    return path


def find_program(name: str, directory: Path = Path(), *, is_script: bool = False) -> Path:
    """Look up the program `name` in `directory` and then on PATH.

    Raises:
        InputError: It does not exist, or it is not executable and `is_script` is false.
    """
    path = resolve_path(name, directory)
    if is_file(path) and (is_script or os.access(path, os.X_OK)):
        return path
    if location := shutil.which(name):
        return resolve_path(location)
    if is_file(path):
        raise InputError(f"the program {name} is not executable. Run chmod +x on it, or name its interpreter.")
    raise InputError(f"cannot find the program {name}{'' if os.sep in name else ', here or on PATH'}")


def hash_files(paths: Iterable[Path]) -> str:
    """Return the SHA-256 of the contents; for one file, as `sha256sum` prints it. Raises InputError if unreadable."""
    digests = []
    for path in paths:
        try:
            with path.open("rb") as file:
                digests.append(hashlib.file_digest(file, "sha256").hexdigest())
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from error
    return digests[0] if len(digests) == 1 else hashlib.sha256(" ".join(digests).encode()).hexdigest()


def compute_content_version(paths: Iterable[Path]) -> str:
    """Return a version string derived from file contents, for a sampler without a version number."""
    return f"sha256:{hash_files(paths)[:12]}"


class TransferableFile:
    """A file that is pickled with its content, up to MAX_TRANSFER_BYTES.

    A remote worker on which the file is missing or differs uses a temporary copy.
    """

    def __init__(self, path: Path) -> None:
        self.original_path = path
        self.digest = hash_files([path])
        self._content = path.read_bytes() if path.stat().st_size <= MAX_TRANSFER_BYTES else None
        self._local_path: Path | None = path
        self._hostname = socket.gethostname()

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_local_path": None}

    @property
    def path(self) -> Path:
        """The path of the file on the current host."""
        if self._local_path is None:
            self._local_path = self._locate_or_extract()
        return self._local_path

    def _locate_or_extract(self) -> Path:
        # On the originating host the original is used even if its content has changed, as a log file's does.
        is_same_file = is_file(self.original_path) and (
            socket.gethostname() == self._hostname or hash_files([self.original_path]) == self.digest
        )
        if is_same_file or self._content is None:
            return self.original_path
        copy_path = Path(tempfile.gettempdir(), self.digest[:16], self.original_path.name)
        copy_path.parent.mkdir(exist_ok=True)
        copy_path.write_bytes(self._content)
        copy_path.chmod(0o700)
        return copy_path
