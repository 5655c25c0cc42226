"""Renders any record for `print` and for a notebook."""

import html
from collections.abc import Callable
from typing import Any

from samplercheck.records.batch import BatchRecord
from samplercheck.records.explain import ExplainRecord
from samplercheck.records.fuzz import FuzzRecord
from samplercheck.records.gate import GateRecord
from samplercheck.records.ising import IsingResult
from samplercheck.records.tv import TvRecord
from samplercheck.reports.renderers.html import render_html_report
from samplercheck.reports.views.explain import render_explain_text
from samplercheck.reports.views.fuzz import render_fuzz_text
from samplercheck.reports.views.gate import render_gate_text
from samplercheck.reports.views.ising import render_ising_text
from samplercheck.reports.views.summary import render_summary_text
from samplercheck.reports.views.tv import render_tv_text

_TEXT_RENDERERS: dict[type, Callable[[Any], str]] = {
    ExplainRecord: render_explain_text,
    TvRecord: render_tv_text,
    GateRecord: render_gate_text,
    FuzzRecord: render_fuzz_text,
    BatchRecord: render_summary_text,
    IsingResult: render_ising_text,
}
"""A subclass precedes its base class."""


def render_record_text(record: object) -> str:
    """Return what the record's command prints."""
    render = next(render for record_class, render in _TEXT_RENDERERS.items() if isinstance(record, record_class))
    return render(record).rstrip("\n")


def render_record_frame(record: object) -> str | None:
    """Return the HTML page in a frame, which keeps its styles out of the notebook. None if there is no page."""
    audits = [record] if isinstance(record, TvRecord) else getattr(record, "results", [])
    if not audits:
        return None
    page = html.escape(render_html_report(audits))
    return f'<iframe srcdoc="{page}" sandbox style="width: 100%; height: 640px; border: 0"></iframe>'
