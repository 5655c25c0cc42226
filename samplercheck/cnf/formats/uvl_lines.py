"""A pass over the lines of a UVL file before the reference parser, which is slow on many or deeply nested constraints.

Large models consist mostly of constraints that are single clauses. This pass reads those, and limits the nesting.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from samplercheck.core.literal_syntax import remove_quotes

MAX_BRACKET_DEPTH = 500

_NAME = r'[a-zA-Z][a-zA-Z0-9_]*+|"[^".]++"'
_LITERAL = rf"!?(?:{_NAME})"
_CLAUSE = re.compile(rf"{_LITERAL}(?: *+=> *+{_LITERAL})?(?: *+\| *+{_LITERAL})*+")
_LITERAL_PARTS = re.compile(rf"(!?)({_NAME})( *+=>)?")
_STRING_OR_BRACKET = re.compile(r""""[^"]*"|'[^']*'|[][(){}]""")
_DEPTH_CHANGES = dict.fromkeys("([{", 1) | dict.fromkeys(")]}", -1)


class UvlLineError(ValueError):
    def __init__(self, line_number: int, message: str) -> None:
        super().__init__(f"line {line_number}: {message}")


class PlainClause(NamedTuple):
    """A constraint such as `!a | b` or `a => b | !c`."""

    line_number: int
    text: str

    def list_literals(self) -> list[tuple[int, str]]:
        """Return the sign, 1 or -1, and the feature name of each literal."""
        return [
            (1 if bool(negation) == bool(arrow) else -1, remove_quotes(name))
            for negation, name, arrow in _LITERAL_PARTS.findall(self.text)
        ]


def extract_plain_clauses(lines: Sequence[str]) -> tuple[list[str], list[PlainClause]]:
    """Return `lines`, which have no comments, with the plain clauses of the section `constraints` blank; and those.

    The section's first constraint remains, so that the parser checks the indentation of the others against it.

    Raises:
        UvlLineError: Brackets are nested deeper than MAX_BRACKET_DEPTH.
    """
    remaining_lines, clauses = list(lines), []
    depth, is_in_section = 0, False
    indentation: str | None = None
    for line_number, line in enumerate(lines, 1):
        text = line.lstrip(" \t")
        if text and depth == 0:
            line_indentation = line.removesuffix(text)
            if not line_indentation:
                is_in_section, indentation = line == "constraints", None
            elif is_in_section and indentation is None:
                indentation = line_indentation
            elif line_indentation == indentation and _CLAUSE.fullmatch(text):
                clauses.append(PlainClause(line_number, text))
                remaining_lines[line_number - 1] = ""
        for token in _STRING_OR_BRACKET.findall(text):
            depth += _DEPTH_CHANGES.get(token, 0)
            if depth > MAX_BRACKET_DEPTH:
                raise UvlLineError(line_number, f"brackets are nested too deeply; the limit is {MAX_BRACKET_DEPTH}")
    return remaining_lines, clauses
