"""The syntax of variables and literals in options: numbers, and names with optional quotes."""

import re

_TOKEN = re.compile(r"""(?:not\s+|[-!]\s*)?(?:"[^"]*"|'[^']*'|[^\s,]+)""")
_INTEGER = re.compile(r"[-+]?[0-9]{1,18}")
_NEGATION = re.compile(r"not\s+|[-!]\s*")


def split_literals(text: str) -> list[int | str]:
    """Split `text` at commas and white space outside quotes. Each name retains its negation and its quotes."""
    return [convert_integer_token(token) for token in _TOKEN.findall(text)]


def convert_integer_token(token: str) -> int | str:
    """Return `token` as an integer if it is one, and otherwise unchanged."""
    return int(token) if _INTEGER.fullmatch(token) else token


def split_negation(token: str) -> tuple[bool, str]:
    """Return whether `token` starts with `-`, `!` or `not`, and the remainder."""
    match = _NEGATION.match(token)
    return (True, token[match.end() :]) if match else (False, token)


def remove_quotes(token: str) -> str:
    is_quoted = len(token) >= 2 and token[0] == token[-1] and token[0] in "\"'"
    return token[1:-1] if is_quoted else token
