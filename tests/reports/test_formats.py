"""The extension points of `samplercheck.reports`: report formats and distances."""

import subprocess
import sys
from dataclasses import dataclass

import pytest

from samplercheck.audit.results import load_results
from samplercheck.records.batch import BatchRecord
from samplercheck.records.tv import DISTANCE_KINDS, DISTANCE_TITLES, Distance, DistanceKind, TvRecord
from samplercheck.reports.charts.figures import draw_interval_figure
from samplercheck.reports.document import Table, get_plain_text
from samplercheck.reports.formats import REPORT_FORMATS, ReportFormat, render_report, select_format
from samplercheck.reports.views.tv import render_tv_text
from tests.conftest import REPOSITORY_ROOT


class TsvRenderer:
    def render_document(self, document):
        rows = [row for block in document.blocks if isinstance(block, Table) for row in block.rows]
        return "".join("\t".join(map(get_plain_text, row)) + "\n" for row in rows)


@dataclass(frozen=True, kw_only=True)
class ExtendedRecord(TvRecord):
    extra: Distance | None = None


@pytest.fixture(scope="module")
def batch_record():
    return load_results([REPOSITORY_ROOT / "tests" / "data" / "schema1" / "tv.json"])


def test_registered_renderer_is_selected_by_suffix(batch_record, monkeypatch):
    assert select_format("out.TSV") == "table"
    monkeypatch.setitem(REPORT_FORMATS, "tsv", ReportFormat(f"{__name__}:TsvRenderer", (".tsv",)))
    assert render_report(batch_record, select_format("out.TSV")).startswith("features\t16\t")


def test_registered_distance_appears_in_every_format(batch_record, monkeypatch):
    monkeypatch.setitem(DISTANCE_KINDS, "extra", DistanceKind("Extra distance", "extra", "A test distance."))
    monkeypatch.setitem(DISTANCE_TITLES, "extra", "Extra distance")
    distance = Distance(None, 0.875, 1.0, False, "budget", 10, 1, 0.0)
    record = ExtendedRecord(**vars(batch_record.results[0]), extra=distance)
    for format_name in REPORT_FORMATS:
        expected = "0.875" if format_name == "csv" else "at least 0.87"
        assert expected in render_report(BatchRecord(results=[record]), format_name), format_name
    assert "Extra distance" in render_tv_text(record)
    assert draw_interval_figure([record]).axes[-1].get_title() == "Extra distance"


def test_help_imports_no_slow_library():
    script = (
        "import sys\n"
        "from samplercheck.cli.main import COMMANDS, main\n"
        "for arguments in [[], *([name] for name in COMMANDS)]:\n"
        "    main([*arguments, '--help'], standalone_mode=False)\n"
        "assert not {'numpy', 'pydantic', 'rich'} & sys.modules.keys()\n"
    )
    subprocess.run([sys.executable, "-c", script], check=True, stdout=subprocess.DEVNULL)
