"""Size-limited input and atomic output."""

import bz2
import gzip
import io
import lzma
import os
import re
import secrets
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from samplercheck.core.errors import InputError

FilePath = str | os.PathLike[str]

MAX_FILE_BYTES = 2**29
MAX_LINES = 100_000_000
STDOUT = "-"
_DECOMPRESSORS: dict[bytes, Callable[..., Any]] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ\x00": lzma.open}
_CHUNK_BYTES = 2**22
_LINE = re.compile(r"(?m)^(?!\Z).*")
_STANDARD_DESCRIPTORS = {STDOUT: 1, "/dev/stdout": 1, "/dev/stderr": 2}


def read_bytes(path: FilePath, limit: int = MAX_FILE_BYTES) -> bytes:
    """Return the content of `path`, decompressed if its magic number is that of gzip, bzip2 or xz.

    Raises:
        InputError: The file is unreadable, or its decompressed size exceeds `limit` bytes.
    """
    try:
        with Path(path).open("rb") as file:
            decompressor = next(
                (opener for magic, opener in _DECOMPRESSORS.items() if file.peek(8).startswith(magic)), None
            )
            stream = decompressor(file) if decompressor else file
            content = io.BytesIO()
            while chunk := stream.read(_CHUNK_BYTES):
                if content.tell() + len(chunk) > limit:
                    raise InputError(f"{path} holds more than {limit >> 20} MiB, the limit for this kind of file")
                content.write(chunk)
            return content.getvalue()
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        raise InputError(f"cannot read {path}: {_describe_error(error)}") from error


def read_text(path: FilePath, limit: int = MAX_FILE_BYTES) -> str:
    return decode_text(read_bytes(path, limit), path)


def decode_text(content: bytes, path: FilePath) -> str:
    """Decode `content` as UTF-8 with universal newlines. `path` is for error messages.

    Raises:
        InputError: The text contains NUL or has more than `MAX_LINES` lines.
    """
    text = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig", errors="replace").read()
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text (it may be UTF-16, or binary). Save it as UTF-8.")
    if text.count("\n") > MAX_LINES:
        raise InputError(f"{path} has more than {MAX_LINES:,} lines, the limit")
    return text


def iterate_lines(text: str) -> Iterator[str]:
    """Yield the lines of `text`, without line ends. Unlike `str.split` and `io.StringIO`, this does not copy it all."""
    return (match[0] for match in _LINE.finditer(text))


def validate_output_paths(outputs: Iterable[FilePath | None], inputs: Iterable[FilePath | None]) -> None:
    """Raise InputError if an output is not writable, or would overwrite an input or another output."""
    output_paths = [output for output in outputs if output is not None]
    if sum(map(is_stdout, output_paths)) > 1:
        raise InputError("only one output can go to stdout")
    input_paths = [Path(source) for source in inputs if source is not None and os.access(source, os.F_OK)]
    resolved_paths: set[Path] = set()
    for output in output_paths:
        if is_stdout(output):
            continue
        if str(output).startswith("--"):
            raise InputError(f"the option before {output} needs a file name, or - for stdout")
        target = Path(output).resolve()
        if target in resolved_paths:
            raise InputError(f"two outputs would both be written to {output}")
        resolved_paths.add(target)
        if target.is_dir():
            raise InputError(f"cannot write {output}: it is a directory")
        if target.exists() and any(target.samefile(source) for source in input_paths):
            raise InputError(f"refusing to overwrite the input file {output}")
        if is_stream(output):
            continue
        if not target.parent.is_dir():
            raise InputError(f"cannot write {output}: the directory {target.parent} does not exist")
        if not os.access(target.parent, os.W_OK):
            raise InputError(f"cannot write {output}: no permission to write in {target.parent}")


def write_output(path: FilePath, content: str | bytes | Iterable[bytes]) -> None:
    """Write `content` to `path`: atomically to a regular file, and by appending to a stream. `-` is stdout.

    Raises:
        InputError: The write failed. An existing regular file is then unchanged.
    """
    content = content.encode(errors="replace") if isinstance(content, str) else content
    chunks = [content] if isinstance(content, bytes) else content
    try:
        if is_stdout(path):
            sys.stdout.flush()
            sys.stdout.buffer.writelines(chunks)
            sys.stdout.flush()
        elif (descriptor := _get_descriptor(path)) is not None:
            with os.fdopen(os.dup(descriptor), "wb") as stream:
                stream.writelines(chunks)
        elif is_stream(path):
            with Path(path).open("ab") as stream:
                stream.writelines(chunks)
        else:
            _replace_atomically(Path(path).resolve(), chunks)
    except OSError as error:
        raise InputError(f"cannot write {'to stdout' if path == STDOUT else path}: {_describe_error(error)}") from error


def _replace_atomically(target: Path, chunks: Iterable[bytes]) -> None:
    temporary_path = target.with_name(f".{secrets.token_hex(6)}.partial")
    try:
        with temporary_path.open("xb") as file:
            if target.exists():
                temporary_path.chmod(target.stat().st_mode)
            file.writelines(chunks)
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(target)
    finally:
        temporary_path.unlink(missing_ok=True)


def is_stdout(path: FilePath) -> bool:
    return _get_descriptor(path) == 1


def is_stream(path: FilePath) -> bool:
    """Whether output is appended to `path`: an open descriptor, a device, a pipe, or GitHub's summary of a step."""
    if _get_descriptor(path) is not None or os.fspath(path) == os.environ.get("GITHUB_STEP_SUMMARY"):
        return True
    return Path(path).exists() and not Path(path).is_file()


def _get_descriptor(path: FilePath) -> int | None:
    """Return the file descriptor that `path` names, or None. The shell may have redirected it to a regular file."""
    match = re.fullmatch(r"/(?:dev|proc/self)/fd/([0-9]{1,9})", os.fspath(path))
    return int(match[1]) if match else _STANDARD_DESCRIPTORS.get(os.fspath(path))


def _describe_error(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error)
