import csv
import io
import json
import random
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from samplercheck import InputError
from samplercheck.audit.results import load_results
from samplercheck.records.batch import BatchRecord
from samplercheck.reports.charts import figures
from samplercheck.reports.comparison.layout import build_summary_layout
from samplercheck.reports.formats import render_report
from samplercheck.reports.renderers.latex import escape_latex
from samplercheck.reports.views.summary import format_distance
from tests.conftest import REPOSITORY_ROOT

STORED_REPORTS = REPOSITORY_ROOT / "tests" / "data" / "schema1"
SUMMARY_FORMATS = ["table", "markdown", "latex", "csv"]
MARKUP_NAMES = ["=1+1", "@SUM(A1)", "a|b*c*_d_", "<b>x&amp;", "[red]x[l](u)", r"$\nope{$ 5% #^~", "_é\x1b[2J\n"]


@pytest.fixture(scope="module")
def audit():
    return load_results([STORED_REPORTS / "tv.json"]).results[0]


def rename_audit(audit, formula=None, sampler=None, **changes):
    test = replace(audit.test, spec=sampler or audit.test.spec)
    return replace(audit, formula=replace(audit.formula, path=formula or audit.formula.path), test=test, **changes)


@pytest.mark.parametrize("name", ["tv.json", "gate.json", "explain.json", "batch", "batch/results.json"])
def test_schema_1_reports_load_and_render(name):
    raw = json.loads((STORED_REPORTS / (name if name.endswith(".json") else f"{name}/results.json")).read_text())
    expected = raw.get("results", [raw])
    loaded = load_results([STORED_REPORTS / name])
    assert [audit.output.lower for audit in loaded.results] == [result["output"]["lower"] for result in expected]
    assert len(loaded.pairs) == len(raw.get("pairs", [])) and not loaded.unfinished
    for format_name in SUMMARY_FORMATS:
        assert "features" in render_report(loaded, format_name)


def test_layout_has_one_cell_for_each_record(audit):
    records = [
        rename_audit(audit, "x/a.cnf", "sts"),
        rename_audit(audit, "x/a.cnf", "cmsgen"),
        rename_audit(audit, "b.cnf", "sts"),
    ]
    rows = list(csv.DictReader(io.StringIO(render_report(BatchRecord(results=records), "csv"))))
    assert [(row["benchmark"], row["dimensions"]) for row in rows] == [("a", "16"), ("b", "16")]
    assert float(rows[0]["output_upper cmsgen"]) == audit.output.upper and rows[1]["samples cmsgen"] == ""
    other = replace(records[0], formula=replace(audit.formula, path="y/a.cnf", sha256="0"))
    layout = build_summary_layout([*records, other, records[2], replace(records[2], epsilon=0.5)])
    assert sum(len(row.records) for row in layout.rows) == 6
    assert [row.benchmark for row in layout.rows] == ["x/a.cnf", "b", "b", "b", "y/a.cnf"]
    assert layout.rows[3].variant == "epsilon 0.5"


def test_narrow_terminal_splits_table_by_sampler(audit, monkeypatch):
    monkeypatch.setattr("samplercheck.reports.renderers.terminal._PIPED_WIDTH", 80)
    text = render_report(BatchRecord(results=[audit, rename_audit(audit, sampler="sts")]), "table")
    assert text.count("benchmark") == text.count(f"SUBCOND {format_distance(audit.subcond)}") == 2


def test_names_are_escaped_in_every_format(audit):
    record = BatchRecord(results=[rename_audit(audit, name, name) for name in MARKUP_NAMES])
    cells = [cell for row in csv.reader(io.StringIO(render_report(record, "csv"))) for cell in row]
    assert "'=1+1" in cells and not any(cell.startswith(("=", "@", "+", "-")) for cell in cells)
    page = ElementTree.fromstring(f"<p>{MarkdownIt().enable('table').render(render_report(record, 'markdown'))}</p>")
    assert [row[0].text for row in page.iterfind("table[1]/tbody/tr")][:-1] == MARKUP_NAMES[:-1]
    assert {element.tag for element in page.iter()} <= {"p", "table", "thead", "tbody", "tr", "th", "td", "ul", "li"}
    text = render_report(record, "table")
    assert "\x1b" not in text and all(name in text for name in MARKUP_NAMES[:-1])
    assert r"\nope" not in render_report(record, "latex")
    assert escape_latex(r"[a_b]&\%") == r"{[}a\_b{]}\&\textbackslash{}\%"
    assert figures.render_plot(record, "benchmark", "names.png").startswith(b"\x89PNG")


def test_plots_draw_marker_only_for_converged_interval(audit):
    unconverged = replace(audit.output, estimate=None, lower=0.1, upper=1.0)
    records = [audit, replace(audit, output=unconverged, epsilon=0.4)]
    bounds = [audit.output.lower, audit.output.upper]
    estimate = [audit.output.estimate]
    assert [list(line.get_xdata()) for line in figures.draw_interval_figure(records).axes[0].lines] == [
        bounds,
        estimate,
        [0.1, 1],
    ]
    assert list(figures.draw_dimension_figure(records).axes[0].lines[0].get_xydata()[0]) == [16, bounds[0]]
    assert list(figures.draw_ground_truth_figure(records).axes[0].lines[0].get_xydata()[0]) == [sum(bounds) / 2, 0.1]
    with pytest.raises(InputError, match="two runs"):
        figures.draw_ground_truth_figure([audit])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "not JSON"),
        ("[" * 100_000, "not JSON"),
        ("[1]", "no schema"),
        ('{"schema": 2}', "Upgrade"),
        ('{"schema": 1, "results": [{}]}', "damaged at results.0.version"),
    ],
    ids=range(5),
)
def test_invalid_file_error_names_path(tmp_path, text, message):
    (tmp_path / "bad.json").write_text(text)
    with pytest.raises(InputError, match=f"bad.json.*{message}"):
        load_results([tmp_path / "bad.json"])


def test_out_of_range_count_is_rejected(tmp_path):
    saved = json.loads((STORED_REPORTS / "tv.json").read_text())
    saved["output"]["history"][0][0] = 10**400
    (tmp_path / "bad.json").write_text(json.dumps(saved))
    with pytest.raises(InputError, match="out of range"):
        load_results([tmp_path / "bad.json"])


def corrupt_json_value(text, generator):
    document = json.loads(text)
    container = {"": document}
    key = ""
    while isinstance(container[key], dict | list) and container[key] and (key == "" or generator.random() < 0.9):
        container = container[key]
        key = generator.choice(list(container) if isinstance(container, dict) else range(len(container)))
    container[key] = generator.choice([None, "x", "\ud800", -1, 0, 1e308, 10**400, float("nan"), [], {}, True])
    return json.dumps(document)


def test_corrupted_result_is_rendered_or_rejected(tmp_path):
    generator = random.Random(0)
    rejected_count = 0
    for _ in range(200):
        name = generator.choice(["tv.json", "gate.json", "batch/results.json"])
        (tmp_path / "r.json").write_text(corrupt_json_value((STORED_REPORTS / name).read_text(), generator))
        try:
            record = load_results([tmp_path / "r.json"])
        except InputError:
            rejected_count += 1
        else:
            assert all(render_report(record, format_name) for format_name in SUMMARY_FORMATS)
    assert 50 < rejected_count < 200


def test_report_command_writes_page_and_plot(run_cli_in_process, tmp_path):
    inputs = [STORED_REPORTS / name for name in ("batch", "gate.json", "explain.json")]
    run_cli_in_process("report", *inputs, "--out", "page.HTML", "--plot", "plot.svg")
    assert "<svg" in (tmp_path / "page.HTML").read_text()
    assert ElementTree.parse(tmp_path / "plot.svg").getroot().tag.endswith("svg")
    (tmp_path / "tv.json").write_bytes((STORED_REPORTS / "tv.json").read_bytes())
    assert "refusing to overwrite" in run_cli_in_process("report", "tv.json", "--out", "tv.json", code=2).stderr
