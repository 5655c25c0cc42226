"""Splits an SMT-LIB script into commands and weight comments. Z3 parses the terms and the sorts.

Z3 reports neither comments nor unconstrained declarations, and it would execute commands that read or write files.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from samplercheck.core.errors import InputError

MAX_SCRIPT_BYTES = 2**23
MAX_FIELD_COUNT = 10_000
MAX_TOTAL_WIDTH = 50_000
"""The limit on the sum of the widths of all fields, and on the width of one term."""
_MAX_WEIGHT = 10**100

_TOKEN = re.compile(r"""\|[^|]*\||"[^"]*"|;[^\n]*|[()]|[^\s()|";]+|\S""")
_VALID_LEXEMES = re.compile(
    r"""(?:[-\w \t\r\n()~!@$%^&*+=<>.?/:,]++|#x[0-9a-fA-F]|#b[01]|\|[^|\\]*+\||"[^"\\]*+"|;[^\n]*+)*+""", re.ASCII
)
_WIDTH_INDEX = re.compile(
    r"""\|[^|]*+\||"[^"]*+"|;[^\n]*+|\(\s*+_\s++(?:BitVec|bv\d++|repeat|\w+_extend|int2bv|int_to_bv)\s++(\d++)"""
)
_WEIGHT_COMMENT = re.compile(r";[;\s]*weights?(?:\s*:\s*|\s+)(?=[-+.(\d]|\S+\s+[\d.]+\s*$)(.*)", re.IGNORECASE)
_WEIGHT = re.compile(r"(\d{1,101}/0*[1-9]\d{0,100}|(?:\d{1,101}\.?\d{0,101}|\.\d{1,101})(?:[eE][-+]?\d{1,3})?)[\s(]")
_DECLARATIONS = ("declare-const", "declare-fun")
_DEFINITIONS = ("define-fun", "define-const", "define-sort", "declare-sort", "declare-datatype", "declare-datatypes")
_IGNORED_COMMAND = re.compile(r"set-(logic|info|option)|get-[a-z-]+|check-sat|echo|eval|exit")


class Declaration(NamedTuple):
    symbol: str
    """As written, with any bars."""
    line: int
    has_arguments: bool

    @property
    def name(self) -> str:
        return self.symbol.strip("|")


class WeightComment(NamedTuple):
    weight: Fraction
    term: str
    line: int


class _Command(NamedTuple):
    tokens: list[str]
    """The first few after the opening parenthesis."""
    start: int
    end: int
    line: int


@dataclass(frozen=True)
class SmtScript:
    path: str
    text: str
    constraint_text: str
    """The declarations, definitions and assertions of `text`, each on its original line."""
    declarations: tuple[Declaration, ...]
    assertion_lines: tuple[int, ...]
    weights: tuple[WeightComment, ...]
    insertion_offset: int
    """The offset in `text` after the last of the commands in `constraint_text`."""

    def insert_assertions(self, terms: Iterable[str]) -> str:
        """Return `text` with an assertion of each of `terms`, before any final `check-sat`."""
        assertions = "".join(f"\n(assert {term})" for term in terms)
        return self.text[: self.insertion_offset] + assertions + self.text[self.insertion_offset :]


def scan_script(text: str, path: str) -> SmtScript:
    """Return the structure of the script `text`. `path` is for messages.

    Raises:
        InputError: Parentheses are unbalanced, a command is unsupported, a weight is malformed, or a limit is exceeded.
    """
    declarations: dict[str, Declaration] = {}
    assertion_lines, weights, parts = [], [], []
    offset, has_exited = 0, False
    for item in _iterate_commands(text, path):
        if isinstance(item, WeightComment):
            weights.append(item)
            continue
        keyword, location = item.tokens[0], f"{path}, line {item.line}"
        if _IGNORED_COMMAND.fullmatch(keyword):
            has_exited |= keyword == "exit"
            continue
        if has_exited:
            raise InputError(f"{location}: {keyword[:40]} follows (exit), so a solver would ignore it")
        if keyword == "assert":
            assertion_lines.append(item.line)
        elif keyword in _DECLARATIONS:
            has_arguments = keyword == "declare-fun" and item.tokens[2:4] != ["(", ")"]
            declaration = Declaration(item.tokens[1], item.line, has_arguments)
            if declarations.setdefault(declaration.name, declaration) is not declaration:
                raise InputError(f"{location}: {declaration.name} is declared twice")
        elif keyword not in _DEFINITIONS:
            raise InputError(
                f"{location}: the command {keyword[:40]} is not supported. "
                "A file holds one set of constraints: declarations, define-fun and assert"
            )
        _validate_lexemes(text[item.start : item.end], path, item.line)
        _validate_width_indices(text[item.start : item.end], location)
        parts += ["\n" * text.count("\n", offset, item.start), text[item.start : item.end]]
        offset = item.end
    if not declarations:
        raise InputError(f"{path} declares no field, as (declare-const length (_ BitVec 8)) does")
    if len(declarations) > MAX_FIELD_COUNT:
        raise InputError(f"{path} declares {len(declarations):,} fields; the limit is {MAX_FIELD_COUNT:,}")
    return SmtScript(
        path, text, "".join(parts), tuple(declarations.values()), tuple(assertion_lines), tuple(weights), offset
    )


def is_single_term(text: str) -> bool:
    """Return whether `text` is one symbol or one balanced list, without a comment."""
    tokens, depth = _TOKEN.findall(text), 0
    for token_count, token in enumerate(tokens, 1):
        depth += (token == "(") - (token == ")")
        if token[0] == ";" or token in ("|", '"') or depth < 0:
            return False
        if depth == 0:
            return token_count == len(tokens)
    return False


def _validate_lexemes(text: str, path: str, first_line: int) -> None:
    """Raise InputError unless Z3 splits `text` into the same tokens as `_TOKEN` does.

    After a lexical error Z3 resumes at another nesting depth, and would execute a nested list as a command.
    """
    match = _VALID_LEXEMES.match(text)
    assert match
    if match.end() < len(text):
        line = first_line + text.count("\n", 0, match.end())
        raise InputError(
            f"{path}, line {line}: invalid SMT-LIB token at {text[match.end() :][:20]!r}. A name with special "
            "characters goes between bars, and has no backslash; a comment starts with ;"
        )


def _validate_width_indices(text: str, location: str) -> None:
    """Z3's parser allocates memory in proportion to a width, so an index is checked before it sees the term."""
    for digits in filter(None, _WIDTH_INDEX.findall(text)):
        if float(digits) > MAX_TOTAL_WIDTH:
            raise InputError(
                f"{location}: a term has a width of at least {digits[:40]}; the limit is {MAX_TOTAL_WIDTH:,}"
            )


def _iterate_commands(text: str, path: str) -> Iterator[_Command | WeightComment]:
    tokens: list[str] = []
    depth = start = counted_offset = 0
    line = start_line = 1
    for match in _TOKEN.finditer(text):
        token = match[0]
        line += text.count("\n", counted_offset, match.start())
        counted_offset = match.start()
        if token[0] == ";":
            if weight_match := _WEIGHT_COMMENT.match(token):
                yield _parse_weight(weight_match[1], path, line)
            continue
        if token in ("|", '"'):
            raise InputError(f"{path}, line {line}: {token} is not closed")
        if depth == 0:
            if token != "(":
                raise InputError(f"{path}, line {line}: expected an SMT-LIB command, found {token[:40]!r}")
            tokens, start, start_line = [], match.start(), line
        elif len(tokens) < 4:
            tokens.append(token)
        depth += (token == "(") - (token == ")")
        if depth == 0:
            yield _Command(tokens, start, match.end(), start_line)
    if depth:
        raise InputError(f"{path}, line {start_line}: the parenthesis of this command is not closed")


def _parse_weight(text: str, path: str, line: int) -> WeightComment:
    match = _WEIGHT.match(text)
    remainder = text[match.end(1) :] if match else ""
    term = _TOKEN.sub(lambda token: "" if token[0][0] == ";" else token[0], remainder).strip()
    if not match or not is_single_term(term):
        raise InputError(
            f"{path}, line {line}: expected `; weight W TERM` on one line, with a number W >= 0 and one Boolean term, "
            "as in `; weight 6 (bvult burst #x08)`. If this is prose, start it with another word"
        )
    _validate_lexemes(term, path, line)
    weight = Fraction(match[1])
    if weight and not Fraction(1, _MAX_WEIGHT) <= weight <= _MAX_WEIGHT:
        raise InputError(f"{path}, line {line}: a weight is 0, or from 1e-100 to 1e100")
    return WeightComment(weight, term, line)
