"""numba refuses to import a function with `cache=True` unless one of its cache directories is writable."""

import atexit
import os
import shutil
import sys
import tempfile
from pathlib import Path


def ensure_cache_directory() -> None:
    """If no cache directory is writable, use a private temporary one, which the worker processes inherit."""
    if sys.platform == "darwin":
        user_cache = os.path.expanduser("~/Library/Caches")  # noqa: PTH111 - Path's can raise
    else:
        user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    candidates = [os.environ.get("NUMBA_CACHE_DIR"), Path(__file__).with_name("__pycache__"), Path(user_cache, "numba")]
    if any(_is_writable(Path(candidate).absolute()) for candidate in candidates if candidate):
        return
    try:
        directory = tempfile.mkdtemp(prefix="samplercheck-numba-")
    except OSError:
        # `--help` needs no cache. A command that starts workers reports the missing temporary directory.
        return
    atexit.register(shutil.rmtree, directory, ignore_errors=True)
    os.environ["NUMBA_CACHE_DIR"] = directory
    if numba_config := sys.modules.get("numba.core.config"):
        numba_config.reload_config()


def _is_writable(directory: Path) -> bool:
    """Whether `directory` can be written, or created."""
    existing = next(path for path in (directory, *directory.parents) if os.access(path, os.F_OK))
    return existing.is_dir() and os.access(existing, os.W_OK)
