"""Sends an exception to another process together with its cause, which pickle alone would drop."""

import builtins
import copy
import traceback
from typing import Any

_PLAIN_TYPES = (str, bytes, int, float, bool, type(None))


class RemoteError(Exception):
    """Stands for an exception whose class the receiving process should not import. A note holds its traceback."""


class PortableException:
    """Unpickles as `error`. Its cause is a copy of the original, with the traceback as a note."""

    def __init__(self, error: BaseException) -> None:
        self._error = error

    def __reduce__(self) -> tuple[Any, ...]:
        cause = self._error.__cause__
        return _attach_cause, (self._error, None if cause is None else _detach_exception(cause))


def _attach_cause(error: BaseException, cause: BaseException | None) -> BaseException:
    error.__cause__ = cause
    return error


def _detach_exception(error: BaseException) -> BaseException:
    """Return an equivalent of `error` that any process can unpickle."""
    if error.__traceback__ is None and (isinstance(error, RemoteError) or _is_plain_exception(error)):
        return error
    detached_error = copy.copy(error) if _is_plain_exception(error) else RemoteError(_summarize_exception(error))
    detached_error.__notes__ = ["".join(traceback.format_exception(error)).rstrip()]
    return detached_error


def _is_plain_exception(error: BaseException) -> bool:
    is_builtin = getattr(builtins, type(error).__name__, None) is type(error)
    has_attributes = bool(vars(error).keys() - {"__notes__"}) or isinstance(error, AttributeError)
    return is_builtin and not has_attributes and all(type(argument) in _PLAIN_TYPES for argument in error.args)


def _summarize_exception(error: BaseException) -> str:
    return traceback.format_exception_only(error)[0].strip()
