"""The registry of the formats of `samplercheck report`.

To add a format, write a `Renderer` in `renderers/` and add an entry to `REPORT_FORMATS`. Entries name their
implementation as "module:attribute", so that `--help` lists the formats without importing them.
"""

from dataclasses import dataclass
from pathlib import PurePath
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from samplercheck.reports.report_options import DEFAULT_OPTIONS, ReportOptions

if TYPE_CHECKING:
    from samplercheck.records.batch import BatchRecord

DEFAULT_FORMAT = "table"


@dataclass(frozen=True)
class ReportFormat:
    implementation: str
    """A `Renderer` class or, with `renders_record`, a function from a `BatchRecord` and `ReportOptions` to text."""
    suffixes: tuple[str, ...] = ()
    """The lowercase file name suffixes that select this format."""
    renders_record: bool = False
    lists_failures: bool = True
    """Whether the output mentions failed and unfinished jobs."""
    has_signature: bool = False
    """Whether `records.format_detection` recognizes the output. If not, an existing file is never overwritten."""


REPORT_FORMATS: dict[str, ReportFormat] = {
    "table": ReportFormat("samplercheck.reports.renderers.terminal:TerminalRenderer", has_signature=True),
    "markdown": ReportFormat("samplercheck.reports.renderers.markdown:MarkdownRenderer", (".md",), has_signature=True),
    "latex": ReportFormat("samplercheck.reports.renderers.latex:LatexRenderer", (".tex",), has_signature=True),
    "csv": ReportFormat(
        "samplercheck.reports.views.summary:render_summary_csv",
        (".csv",),
        renders_record=True,
        lists_failures=False,
        has_signature=True,
    ),
    "html": ReportFormat(
        "samplercheck.reports.renderers.html:render_batch_html",
        (".html", ".htm"),
        renders_record=True,
        lists_failures=False,
        has_signature=True,
    ),
}


def select_format(output_path: str | None) -> str:
    """Return the name of the format registered for the suffix of `output_path`, or `DEFAULT_FORMAT`."""
    suffix = PurePath(output_path or "").suffix.lower()
    return next((name for name, entry in REPORT_FORMATS.items() if suffix in entry.suffixes), DEFAULT_FORMAT)


def render_report(record: "BatchRecord", format_name: str, options: ReportOptions = DEFAULT_OPTIONS) -> str:
    """Render `record` in the format `format_name`, a key of `REPORT_FORMATS`.

    Raises:
        InputError: The format cannot present `record`, or `options` select something that it lacks.
    """
    from samplercheck.reports.views.summary import build_summary_document

    report_format = REPORT_FORMATS[format_name]
    implementation = resolve_name(report_format.implementation)
    if report_format.renders_record:
        return implementation(record, options)
    return implementation().render_document(build_summary_document(record, options))
