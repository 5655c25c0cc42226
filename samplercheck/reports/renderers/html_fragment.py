"""The tables and notes of a document as sections of the HTML page, with user text escaped."""

import html
from collections.abc import Iterator, Sequence

from samplercheck.reports.document import Block, Column, Document, Inline, Notes, Table, get_plain_text
from samplercheck.reports.renderers.terminal import escape_control_characters


def render_html_fragment(document: Document) -> str:
    return "".join(f"{line}\n" for block in document.blocks for line in _render_block(block))


def _render_block(block: Block) -> Iterator[str]:
    match block:
        case Table():
            yield '<section class="scrolls"><table>'
            if any(column.group for column in block.columns):
                groups = (f'<th colspan="{count}">{_escape_text(name)}</th>' for name, count in block.list_groups())
                yield f"<tr>{''.join(groups)}</tr>"
            yield _render_row("th", block.columns, [column.heading for column in block.columns])
            yield from (_render_row("td", block.columns, row) for row in block.rows)
            yield "</table></section>"
        case Notes() if block.lines:
            yield '<section class="small faint">'
            yield from (f"<p>{_escape_text(line)}</p>" for line in block.lines)
            yield "</section>"


def _render_row(tag: str, columns: Sequence[Column], cells: Sequence[Inline]) -> str:
    elements = []
    for column, cell in zip(columns, cells, strict=True):
        attribute = ' class="number"' if column.alignment == "right" else ""
        elements.append(f"<{tag}{attribute}>{_escape_text(get_plain_text(cell))}</{tag}>")
    return f"<tr>{''.join(elements)}</tr>"


def _escape_text(text: str) -> str:
    return html.escape(escape_control_characters(text))
