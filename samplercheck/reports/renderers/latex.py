"""Documents as LaTeX, with user text escaped. The output requires the package booktabs."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

from samplercheck.reports.document import (
    Block,
    Document,
    Heading,
    Inline,
    Notes,
    Paragraph,
    Preformatted,
    Table,
    get_plain_text,
)
from samplercheck.reports.renderers.terminal import escape_control_characters

_FIRST_LINE = "% samplercheck report. Requires \\usepackage{booktabs}.\n"
_ACCENT_COMMANDS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327", "`'^~=u.\"rHvc", strict=True)
)
_GREEK_LETTER_NAMES = "alpha beta gamma delta epsilon zeta eta theta kappa mu nu xi pi rho sigma tau phi chi psi omega"
_SYMBOL_COMMANDS = {
    **{
        unicodedata.lookup(f"GREEK SMALL LETTER {name}"): rf"\ensuremath{{\{name}}}"
        for name in _GREEK_LETTER_NAMES.split()
    },
    "λ": r"\ensuremath{\lambda}",
    "ß": r"{\ss}",
    "ø": r"{\o}",
    "æ": r"{\ae}",
    "ł": r"{\l}",
    "\N{EN DASH}": r"\textendash{}",
    "\N{EM DASH}": r"\textemdash{}",
    "\N{HORIZONTAL ELLIPSIS}": r"\dots{}",
}
_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "#%&_{}"}
    # Without braces, the \\ that ends the previous row would parse these as its arguments.
    | {character: f"{{{character}}}" for character in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        # In text mode this needs a font that some installations have only as Type 3.
        "$": r"\ensuremath{\$}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\`{}",
    }
)


class LatexRenderer:
    def render_document(self, document: Document) -> str:
        texts = (text for block in document.blocks for text in _render_block(block, document.is_fragment))
        return _FIRST_LINE + "\n".join(texts)


def escape_latex(text: str) -> str:
    """Return ASCII that every engine compiles. A character without a command here becomes its code point."""
    text = unicodedata.normalize("NFC", escape_control_characters(text)).translate(_ESCAPES)
    return re.sub(r"[^\x00-\x7f]", _convert_non_ascii, re.sub("-(?=-)", "-{}", text))


def _convert_non_ascii(match: re.Match[str]) -> str:
    character = match[0]
    base, *accents = list(unicodedata.normalize("NFD", character))
    if base.isascii() and base.isalpha() and len(accents) == 1 and accents[0] in _ACCENT_COMMANDS:
        return rf"\{_ACCENT_COMMANDS[accents[0]]}{{{base}}}"
    return _SYMBOL_COMMANDS.get(character, f"{{[}}U+{ord(character):04X}{{]}}")


def _render_block(block: Block, is_fragment: bool) -> Iterator[str]:
    match block:
        case Notes() if is_fragment:
            yield "".join(f"% {escape_latex(line)}\n" for line in block.lines)
        case Heading():
            yield f"{escape_latex(block.text)}\n"
        case Paragraph():
            yield f"{escape_latex(block.label + block.text)}\n"
        case Notes() | Preformatted():
            yield from (f"{escape_latex(line)}\n" for line in block.lines)
        case Table():
            yield _render_table(block)


def _render_table(table: Table) -> str:
    alignments = "".join("l" if column.alignment == "left" else "r" for column in table.columns)
    lines = [rf"\begin{{tabular}}{{{alignments}}}", r"\toprule"]
    if any(column.group for column in table.columns):
        group_cells, rules, start = [], [], 1
        for group, column_count in table.list_groups():
            group_cells.append(rf"\multicolumn{{{column_count}}}{{c}}{{{escape_latex(group)}}}")
            if group:
                rules.append(rf"\cmidrule(lr){{{start}-{start + column_count - 1}}}")
            start += column_count
        lines += [" & ".join(group_cells) + r" \\", " ".join(rules)]
    lines += [_render_row([column.heading for column in table.columns]), r"\midrule"]
    lines += map(_render_row, table.rows)
    lines += [r"\bottomrule", r"\end{tabular}"]
    return "\n".join(lines) + "\n"


def _render_row(cells: Sequence[Inline]) -> str:
    return " & ".join(escape_latex(get_plain_text(cell)) for cell in cells) + r" \\"
