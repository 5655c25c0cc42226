"""The report of a run that has no result, in each text format."""

import html
import json

from samplercheck.records.format_detection import ERROR_TITLE, ERROR_VERDICT
from samplercheck.records.schema import SCHEMA_VERSION
from samplercheck.reports.document import Document, Heading, Paragraph
from samplercheck.reports.renderers.csv import render_csv
from samplercheck.reports.renderers.junit import SUITE_NAME, build_test_case, render_junit
from samplercheck.reports.renderers.latex import LatexRenderer
from samplercheck.reports.renderers.markdown import MarkdownRenderer
from samplercheck.reports.renderers.terminal import escape_control_characters
from samplercheck.version import __version__


def render_error_report(report_format: str, command_name: str, message: str, exit_code: int | None) -> str:
    """Render the report that replaces a result.

    Args:
        report_format: A format name of `records.format_detection`.
        command_name: The subcommand that has no result.
        message: The error message.
        exit_code: None while the run has not ended.
    """
    lines = [escape_control_characters(line) for line in message.splitlines()] or [""]
    match report_format:
        case "json":
            header = {"schema": SCHEMA_VERSION, "version": __version__, "verdict": ERROR_VERDICT}
            return json.dumps(header | {"error": message, "exit_code": exit_code}, indent=2) + "\n"
        case "csv":
            return render_csv([{"verdict": ERROR_VERDICT, "reason": message, "samplercheck_version": __version__}])
        case "junit":
            test_case = build_test_case(SUITE_NAME, "the suite", "broken", lines[0])
            test_case[0].text = "\n".join(lines)
            return render_junit([test_case], 0.0)
        case "html":
            body = html.escape("\n".join(lines))
            return (
                '<!doctype html>\n<meta charset="utf-8">\n<title>samplercheck: no result</title>\n'
                f"<h1>{ERROR_TITLE}</h1>\n<pre>{body}</pre>\n"
            )
        case "markdown":
            title = "Gate did not finish" if command_name == "gate" else ERROR_TITLE
            return MarkdownRenderer().render_document(_build_error_document(title, lines))
        case "latex":
            return LatexRenderer().render_document(_build_error_document(ERROR_TITLE, lines))
        case _:
            return "\n".join([ERROR_TITLE, *lines]) + "\n"


def _build_error_document(title: str, lines: list[str]) -> Document:
    return Document([Heading(title), *map(Paragraph, lines)])
