"""Records as one self-contained HTML page without scripts."""

from collections.abc import Sequence
from pathlib import PurePath

from samplercheck.core.errors import InputError
from samplercheck.records.batch import BatchRecord
from samplercheck.records.explain import ExplainRecord
from samplercheck.records.tv import DISTANCE_KINDS, TvRecord
from samplercheck.reports import number_format
from samplercheck.reports.charts import svg
from samplercheck.reports.conclusion import build_conclusion
from samplercheck.reports.renderers.html_fragment import render_html_fragment
from samplercheck.reports.renderers.terminal import escape_control_characters
from samplercheck.reports.report_options import DEFAULT_OPTIONS, ReportOptions
from samplercheck.reports.reproduction_command import format_run_command, format_witness_command
from samplercheck.reports.views import explain, fields, variables
from samplercheck.reports.views.summary import build_summary_document
from samplercheck.reports.views.tv import format_headline, list_notes


def render_batch_html(record: BatchRecord, options: ReportOptions = DEFAULT_OPTIONS) -> str:
    """Render the ranking, the table of tests and `record.results`. Raises InputError if there are none."""
    if not record.results:
        raise InputError("a page needs results of tv, gate or explain, and there are none")
    if len(record.results) == 1 and not options.is_selection:
        return render_html_report(record.results)
    summary = build_summary_document(record, options, includes_results=options.is_selection)
    return render_html_report(record.results, render_html_fragment(summary))


def render_html_report(records: Sequence[TvRecord], summary_html: str = "") -> str:
    """Render one section for each record, preceded by a summary table if there are several."""
    # Imported here, because most runs write no page.
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("samplercheck.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"text": escape_control_characters, "percent": "{:.1%}".format, "thousands": "{:,}".format}
    return environment.get_template("page.html").render(
        runs=[_build_run_context(record) for record in records],
        summary_html=summary_html,
        number_format=number_format,
        explain_view=explain,
        variables_view=variables,
        fields_view=fields,
        distance_kinds=DISTANCE_KINDS,
        frame=svg.FRAME,
    )


def _build_run_context(record: TvRecord) -> dict[str, object]:
    explain_record = record if isinstance(record, ExplainRecord) else None
    coverage = explain_record.coverage if explain_record else None
    return {
        "record": record,
        "file_name": PurePath(record.formula.path).name,
        "conclusion": build_conclusion(record),
        "headline": format_headline(record),
        "distances": record.get_distances(),
        "checks": explain.build_check_rows(explain_record) if explain_record else [],
        "variable_groups": variables.group_variables(explain_record.variables) if explain_record else [],
        "coverage": coverage,
        "coverage_skip_reason": explain_record.coverage_skip_reason if explain_record else None,
        "coverage_chart": svg.build_coverage_chart(coverage) if coverage else None,
        "effective_beta": explain.describe_effective_beta(record),
        "convergence_chart": svg.build_convergence_chart(record.get_distances()),
        "marginals_chart": svg.build_marginals_chart(record.variables, explain.format_expected_heading(record)),
        "histogram_charts": [(histogram, svg.build_histogram_chart(histogram)) for histogram in record.fields],
        "ratios_chart": svg.build_ratios_chart(record.ratios),
        "notes": list_notes(record),
        "command": format_run_command(record),
        "witness_command": format_witness_command(record),
    }
