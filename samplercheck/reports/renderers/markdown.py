"""Documents as Markdown, with user text escaped."""

import re
from collections.abc import Iterator, Sequence

from samplercheck.reports.document import (
    Block,
    Document,
    Heading,
    Notes,
    Paragraph,
    Preformatted,
    Table,
    get_plain_text,
)
from samplercheck.reports.renderers.terminal import escape_control_characters

# Markdown and HTML syntax, and the characters that start GitHub's math, mentions, emoji and autolinks.
_SPECIAL_CHARACTER = re.compile(r"[\\`*_\[\]<>|&~$#!@]|:(?=\S)|(?<=www)\.")


class MarkdownRenderer:
    def render_document(self, document: Document) -> str:
        return "\n".join(text for block in document.blocks for text in _render_block(block))


def escape_markdown(text: str) -> str:
    return _SPECIAL_CHARACTER.sub(r"\\\g<0>", escape_control_characters(text))


def render_markdown_table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Return a pipe table in which every cell is escaped."""
    lines = [" | ".join(map(escape_markdown, row)) for row in (headings, *rows)]
    lines.insert(1, " | ".join(["---"] * len(headings)))
    return "".join(f"| {line} |\n" for line in lines)


def _render_block(block: Block) -> Iterator[str]:
    match block:
        case Heading():
            yield f"### {escape_markdown(block.text)}\n"
        case Paragraph():
            # Leading spaces would start a code block.
            yield escape_markdown(block.label + block.text).strip() + "\n"
        case Notes(is_list=True):
            yield "".join(f"- {escape_markdown(line)}\n" for line in block.lines)
        case Notes():
            yield " ".join(map(escape_markdown, block.lines)) + "\n"
        case Preformatted():
            yield "".join(f"    {escape_control_characters(line)}\n" for line in block.lines)
        case Table():
            headings = [f"{column.group} {column.heading}".strip() for column in block.columns]
            yield render_markdown_table(headings, [list(map(get_plain_text, row)) for row in block.rows])
