"""The format-independent content of a report. A view builds a `Document`, and a `Renderer` formats it.

Every string is plain text: the renderer escapes it. A `style` is a rich style, which only the terminal applies.
"""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Protocol


@dataclass(frozen=True)
class Span:
    text: str
    style: str = ""


@dataclass(frozen=True)
class MultilineText:
    lines: Sequence[str]


Inline = str | Span | MultilineText


@dataclass(frozen=True)
class Heading:
    text: str
    style: str = ""


@dataclass(frozen=True)
class Paragraph:
    text: str
    label: str = ""
    """A prefix of `text`, which the terminal prints in bold."""
    is_indented: bool = False


@dataclass(frozen=True)
class Notes:
    """Sentences that the terminal prints on separate lines."""

    lines: Sequence[str]
    is_list: bool = False
    """Whether a markup format presents them as separate items, and not as one paragraph."""


@dataclass(frozen=True)
class Preformatted:
    """Lines that are never wrapped, so that commands, paths and URLs can be copied."""

    lines: Sequence[str]


@dataclass(frozen=True)
class BlankLine:
    """Vertical space in the terminal. Markup formats separate all blocks, and ignore it."""


@dataclass(frozen=True)
class Column:
    heading: str = ""
    group: str = ""
    """A second heading, shared by adjacent columns."""
    alignment: Literal["left", "right"] = "left"
    style: str = ""
    wrapping: Literal["words", "characters", "none"] = "words"
    """Where a narrow terminal may break the lines of a cell."""


@dataclass(frozen=True)
class Table:
    columns: Sequence[Column]
    rows: Sequence[Sequence[Inline]]
    is_indented: bool = False
    header_style: str = "dim"
    split: "Callable[[], Sequence[Table]] | None" = None
    """Builds narrower tables with the same content, for a terminal in which this table does not fit."""

    @property
    def has_header(self) -> bool:
        return any(column.heading for column in self.columns)

    def list_groups(self) -> list[tuple[str, int]]:
        """Return (group, column count) for each run of adjacent columns with the same group."""
        runs = itertools.groupby(column.group for column in self.columns)
        return [(group, len(list(members))) for group, members in runs]


Block = Heading | Paragraph | Notes | Preformatted | BlankLine | Table


@dataclass(frozen=True)
class Document:
    blocks: Sequence[Block]
    is_fragment: bool = False
    """Whether its tables will be included in another document. LaTeX then has the notes as comments."""


class Renderer(Protocol):
    def render_document(self, document: Document) -> str:
        """Return `document` in this renderer's format, with every string escaped."""


def take_columns(table: Table, indices: Sequence[int]) -> Table:
    rows = [[row[index] for index in indices] for row in table.rows]
    return replace(table, columns=[table.columns[index] for index in indices], rows=rows, split=None)


def split_table(table: Table, start_indices: Sequence[int]) -> list[Table]:
    """Split `table` before each column of `start_indices`. Every part repeats the first column."""
    boundaries = sorted({1, *start_indices, len(table.columns)})
    return [take_columns(table, [0, *range(start, stop)]) for start, stop in itertools.pairwise(boundaries)]


def get_plain_text(content: Inline) -> str:
    """Return `content` as one line without a style."""
    if isinstance(content, MultilineText):
        return " ".join(content.lines)
    return content.text if isinstance(content, Span) else content
