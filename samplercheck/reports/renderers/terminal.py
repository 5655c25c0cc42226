"""Documents as terminal text: unstyled when stdout is piped, and with user text never parsed as markup."""

import re
import sys
from collections.abc import Iterator

import rich.table
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.text import Text

from samplercheck.reports.document import (
    BlankLine,
    Block,
    Document,
    Heading,
    Inline,
    MultilineText,
    Notes,
    Paragraph,
    Preformatted,
    Span,
    Table,
)

_PIPED_WIDTH = 400
_INDENT_WIDTH = 2
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f]")


class TerminalRenderer:
    def render_document(self, document: Document) -> str:
        console = create_console()
        return "".join(_render_block(block, console) for block in document.blocks)


def create_console(*, stderr: bool = False) -> Console:
    """Return a console for stdout or `stderr`, with markup disabled and a fixed width if the stream is piped."""
    stream = sys.stderr if stderr else sys.stdout
    width = None if stream.isatty() else _PIPED_WIDTH
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=width)


def escape_control_characters(text: str) -> str:
    """Return `text` with control characters as escape sequences, and undecodable bytes as "?"."""
    return _CONTROL_CHARACTER.sub(lambda match: repr(match[0])[1:-1], text.encode(errors="replace").decode())


def _render_block(block: Block, console: Console) -> str:
    if isinstance(block, Preformatted):
        return "".join(f"{escape_control_characters(line)}\n" for line in block.lines)
    with console.capture() as capture:
        for renderable in _convert_block(block, console):
            console.print(renderable)
    return "".join(line.rstrip() + "\n" for line in capture.get().splitlines())


def _convert_block(block: Block, console: Console) -> Iterator[RenderableType]:
    match block:
        case BlankLine():
            yield ""
        case Heading():
            yield _convert_inline(Span(block.text, block.style))
        case Paragraph():
            text = Text.assemble(_convert_inline(Span(block.label, "bold")), _convert_inline(block.text))
            yield _indent(text) if block.is_indented else text
        case Notes():
            yield from map(_convert_inline, block.lines)
        case Table():
            tables = block.split() if block.split and not _fits_console(block, console) else [block]
            for index, table in enumerate(tables):
                if index > 0:
                    yield ""
                yield _indent(_convert_table(table)) if table.is_indented else _convert_table(table)


def _convert_inline(content: Inline) -> Text:
    if isinstance(content, MultilineText):
        return Text("\n".join(map(escape_control_characters, content.lines)))
    if isinstance(content, Span):
        return Text(escape_control_characters(content.text), content.style)
    return Text(escape_control_characters(content))


def _convert_table(table: Table) -> rich.table.Table:
    if table.has_header:
        rich_table = rich.table.Table(box=None, pad_edge=False, header_style=table.header_style)
    else:
        rich_table = rich.table.Table.grid(padding=(0, 2))
    previous_group = ""
    for column in table.columns:
        heading_lines = [column.heading] if column.group == previous_group else [column.group, column.heading]
        previous_group = column.group
        rich_table.add_column(
            _convert_inline(MultilineText(heading_lines)),
            justify=column.alignment,
            style=column.style,
            overflow="fold" if column.wrapping == "characters" else "ellipsis",
            no_wrap=column.wrapping == "none",
        )
    for row in table.rows:
        rich_table.add_row(*map(_convert_inline, row))
    return rich_table


def _fits_console(table: Table, console: Console) -> bool:
    # Measuring every cell is slow, so test the headings first.
    if len("  ".join(column.heading for column in table.columns)) > console.width:
        return False
    unlimited_options = console.options.update_width(10**6)
    return console.measure(_convert_table(table), options=unlimited_options).maximum <= console.width


def _indent(renderable: RenderableType) -> Padding:
    return Padding.indent(renderable, _INDENT_WIDTH)
