import csv
import io
import shutil
import subprocess
import warnings
from dataclasses import replace

import pytest

from samplercheck import InputError
from samplercheck.audit.results import load_results
from samplercheck.records.batch import BatchRecord, JobFailure
from samplercheck.records.explain import CheckRecord
from samplercheck.records.format_detection import detect_format
from samplercheck.records.tv import Distance, Interval, SamplerInfo
from samplercheck.reports.charts import figures, ranking_figures
from samplercheck.reports.charts.style import format_label
from samplercheck.reports.comparison.ranking import build_ranking
from samplercheck.reports.formats import REPORT_FORMATS, render_report
from samplercheck.reports.report_options import TABLE_NAMES, ReportOptions
from samplercheck.reports.reproduction_command import format_run_command
from tests.conftest import REPOSITORY_ROOT

STORED_REPORTS = REPOSITORY_ROOT / "tests" / "data" / "schema1"
[TV_RECORD, EXPLAIN_RECORD] = load_results([STORED_REPORTS / "tv.json", STORED_REPORTS / "explain.json"]).results
HOSTILE_LABELS = ["=1+1", r"\end{tabular}$_^%#&~", "[a]*", "<script>", "Ünïç ł β 中 🙂 ą\n", 'a"b--c|']


def create_audit(sampler, lower, upper, formula="a", *, samples=1000, delta=0.001, batch=64, label=None, **changes):
    distance = Distance(None, lower, upper, False, "budget", samples, 1, 1.0, "finite-sample", 1 - delta, 0.5)
    return replace(
        TV_RECORD,
        formula=replace(TV_RECORD.formula, path=f"{formula}.cnf", sha256=formula),
        test=SamplerInfo(sampler, "1.0", batch, label=label),
        **{"output": distance, "subcond": None} | changes,
    )


def create_explain_run(sampler, formula, **p_values):
    checks = {name: CheckRecord(p_value >= 0.05, "", p_value) for name, p_value in p_values.items()}
    formula_info = replace(EXPLAIN_RECORD.formula, path=formula, sha256=formula)
    return replace(EXPLAIN_RECORD, test=SamplerInfo(sampler, "1.0", 64), formula=formula_info, checks=checks)


def read_rows(audits, table="ranking", failures=(), **options):
    record = BatchRecord(results=audits, failures=list(failures))
    text = render_report(record, "csv", ReportOptions(table, **options))
    return {row["sampler"]: row for row in csv.DictReader(io.StringIO(text))}


def get_score(row, opponent):
    return "-".join(row[f"{key} {opponent}"] for key in ("wins", "ties", "losses"))


def test_win_needs_disjoint_two_sided_intervals():
    bounds = {"win": (0.21, 0.3), "touch": (0.2, 0.3), "loss": (0, 0.05), "one_sided": (0.9, 1)}
    audits = [create_audit("y", *interval, formula) for formula, interval in bounds.items()]
    rows = read_rows(audits + [create_audit("x", 0.1, 0.2, formula) for formula in bounds])
    assert get_score(rows["x"], "y") == get_score(rows["y"], "x") == "1-1-1"
    assert [(row["answered"], row["formulas"]) for row in rows.values()] == [("4", "4"), ("3", "4")]
    assert float(rows["x"]["rows_per_second"]) == pytest.approx(2000)


def test_different_references_are_not_compared():
    other_reference = SamplerInfo("cmsgen", "1.0", 64, kind="sampler")
    rows = read_rows([create_audit("x", 0, 0.1), create_audit("y", 0.5, 0.6, ref=other_reference)])
    assert get_score(rows["x"], "y") == "0-0-0" and rows["y"]["rows_per_second"] == ""


def test_seeds_are_intersected_and_call_sizes_are_not():
    audits = [create_audit("x", 0.1, 0.3), create_audit("x", 0.2, 0.4), create_audit("y", 0.35, 0.5)]
    rows = read_rows(audits)
    assert (rows["x"]["output_lower"], rows["x"]["output_upper"], get_score(rows["x"], "y")) == ("0.2", "0.3", "1-0-0")
    assert len(read_rows([*audits, create_audit("x", 0.6, 0.7, batch=1)])) == 3
    conflicting = [*audits, create_audit("x", 0.6, 0.7)]
    assert read_rows(conflicting)["x"]["answered"] == "0"
    assert "disjoint intervals" in render_report(BatchRecord(results=conflicting), "table")


def test_intervals_at_the_full_delta_are_not_ranked():
    audits = [create_audit("x", 0, 0.1, delta=0.05), create_audit("y", 0.5, 0.6, delta=0.05)]
    assert read_rows(audits)["x"]["wins y"] == ""
    assert read_rows(audits, delta=0.1)["x"]["wins y"] == "1"
    for record in (BatchRecord(results=audits), load_results([STORED_REPORTS / "batch"])):
        text = render_report(record, "table")
        assert "Not ranked" in text and "wins" not in text and "hold together" not in text


def test_missing_formula_does_not_improve_the_mean():
    audits = [create_audit("x", 0.1, 0.2), create_audit("y", 0.1, 0.2), create_audit("y", 0.7, 0.8, "b")]
    failures = [JobFailure("job", "crashed", 4, "b.cnf", "x"), JobFailure("job", "crashed", 4, "c.cnf", "z")]
    rows = read_rows(audits, failures=failures)
    assert (float(rows["x"]["output_lower"]), float(rows["x"]["output_upper"])) == (0.05, 0.6)
    assert (rows["z"]["answered"], rows["z"]["formulas"], rows["z"]["output_upper"]) == ("0", "3", "")


def test_sampler_gains_no_rank_by_unanswered_formulas():
    audits = [create_audit("worst", 0.9, 1, formula) for formula in "abc"] + [create_audit("worst", 0, 0.1, "d")]
    audits += [create_audit("middle", 0.2, 0.3, formula) for formula in "abc"] + [create_audit("middle", 0, 0.1, "d")]
    audits += [create_audit("best", 0, 0.1, formula) for formula in "abcd"]
    assert list(read_rows(audits)) == ["best", "middle", "worst"]


def test_job_without_samples_is_not_drawn():
    empty = replace(create_audit("y", 0, 1, samples=0), test=SamplerInfo("y", ""))
    record = BatchRecord(results=[create_audit("x", 0.1, 0.2), empty])
    ranking = build_ranking(record)
    assert list(ranking.samplers[0].intervals["output"].values()) == [Interval(0.1, 0.2)]
    [line] = ranking_figures.draw_throughput_figure(ranking).axes[0].lines
    assert line.get_xydata().ravel().tolist() == pytest.approx([2000, 0.1, 2000, 0.2])
    assert len(ranking_figures.draw_formula_figure(ranking).axes[0].lines) == 1
    assert len(figures.draw_interval_figure(record.results).axes[0].lines) == 1
    assert "not run" in render_report(record, "table")


def test_p_values_are_corrected_for_the_number_of_runs():
    runs = [create_explain_run("x", "a", parity=0.03, modbit=0.01), create_explain_run("x", "b", parity=0.5)]
    row = read_rows(runs, "tests")["x"]
    assert [row[f"{name}_result"] for name in ("parity", "modbit", "birthday")] == ["pass", "FAIL", "n/a"]
    assert (row["parity_p_value"], row["modbit_p_value"], row["modbit_formulas"]) == ("0.06", "0.02", "1")
    for format_name in REPORT_FORMATS.keys() - {"csv"}:
        assert "FAIL 0.020 (1)" in render_report(BatchRecord(results=runs), format_name)


def test_columns_are_selected_in_order():
    record = BatchRecord(results=[create_audit("x", 0, 0.1), create_audit("y", 0.5, 0.6)])
    text = render_report(record, "latex", ReportOptions("ranking", ("Call_Size", "y", "output")))
    assert r"x & 64 & 1-0-0 & 0.00 to 0.10 \\" in text and r"\cmidrule(lr){3-3}" in text
    assert list(read_rows(record.results, columns=("wins",))["x"]) == ["sampler", "wins x", "wins y"]
    with pytest.raises(InputError, match=r"no column 'outptu'.*output"):
        render_report(record, "table", ReportOptions(columns=("outptu",)))
    with pytest.raises(InputError, match="command: explain"):
        render_report(record, "table", ReportOptions("tests"))


@pytest.fixture(scope="module")
def hostile_record():
    audits = [create_audit(f"s{index}", 0, 0.1, label=label) for index, label in enumerate(HOSTILE_LABELS)]
    return BatchRecord(results=[*audits, create_explain_run("%\\", "$a", parity=1e-9)], table_delta=0.5)


@pytest.mark.parametrize("format_name", REPORT_FORMATS)
def test_every_table_can_replace_its_earlier_output(hostile_record, format_name, tmp_path):
    for table in (None, "results", "ranking", "tests"):
        text = render_report(hostile_record, format_name, ReportOptions(table))
        (tmp_path / "report").write_text(text)
        assert detect_format(tmp_path / "report", [format_name]) == format_name
        assert format_name != "html" or "<script>" not in text


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_latex_compiles(hostile_record, tmp_path):
    body = "".join(render_report(hostile_record, "latex", ReportOptions(table)) for table in (None, "ranking"))
    source = rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{body}\end{{document}}"
    (tmp_path / "paper.tex").write_text(source, encoding="ascii")
    subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], cwd=tmp_path, check=True, stdin=subprocess.DEVNULL)
    assert (tmp_path / "paper.pdf").exists()


@pytest.mark.parametrize("plot_by", ["formula", "throughput"])
def test_pdf_has_no_type_3_font(plot_by, tmp_path):
    record = BatchRecord(results=[create_audit("x", 0, 0.1, label=r"$\nope{$"), create_audit("y", 0.5, 1)])
    image = figures.render_plot(record, plot_by, "plot.pdf")
    (tmp_path / "plot.pdf").write_bytes(image)
    assert b"/FontFile2" in image and b"/Type3" not in image and detect_format(tmp_path / "plot.pdf", ["plot"])


@pytest.mark.parametrize(("spec", "version"), [("my_sampler", "in memory"), ("<ndarray of 2,000 rows>", "sha256:61")])
def test_sampler_in_memory_has_no_shell_command(spec, version):
    assert format_run_command(replace(TV_RECORD, test=SamplerInfo(spec, version))) is None
    assert format_run_command(replace(TV_RECORD, test=SamplerInfo("py:mine.py:sample", "sha256:61")))


@pytest.mark.parametrize(("table", "has_pairs"), [("results", True), *((name, False) for name in TABLE_NAMES)])
def test_csv_of_any_selected_column_can_be_replaced(tmp_path, table, has_pairs):
    runs = [create_audit('x,"y"', 0.1, 0.2), create_audit("z", 0.3, 0.4), create_explain_run("z", "a", birthday=0.5)]
    pairs = load_results([STORED_REPORTS / "batch"]).pairs if has_pairs else []
    record, path = BatchRecord(results=runs, pairs=pairs), tmp_path / "table.csv"
    key_headings = {"sampler", "benchmark", "settings", "nu", "mu", "divergence"}
    headings = next(csv.reader(io.StringIO(render_report(record, "csv", ReportOptions(table)))))
    for heading in {heading.partition(" ")[0] for heading in headings} - key_headings:
        path.write_text(render_report(record, "csv", ReportOptions(table, (heading,))))
        assert detect_format(path, ["csv"]), heading


@pytest.mark.parametrize("header", ["sampler", "sampler,answered,notes", "benchmark,settings,seconds", "\0\xff"])
def test_csv_with_other_columns_is_not_a_report(tmp_path, header):
    (tmp_path / "table.csv").write_text(header + "\n1,2,3\n")
    assert detect_format(tmp_path / "table.csv", ["csv"]) is None


@pytest.mark.parametrize(("plot_by", "file_name"), [("benchmark", "a.png"), ("formula", "a.pdf")])
def test_labels_outside_the_default_font_are_drawn_without_warnings(plot_by, file_name):
    # Matplotlib's STIX fonts have the first character, and no font has the last.
    label = "\u306e\u4e2d\U0003fffd"
    assert format_label(label).startswith("\u306e") and format_label(label).endswith("[U+3FFFD]")
    record = BatchRecord(results=[create_audit(label, 0.1, 0.2, label), create_audit("x", 0.3, 0.4, label)])
    # A marker would also turn the warnings from collecting other tests' garbage into errors.
    with warnings.catch_warnings(action="error"):
        assert figures.render_plot(record, plot_by, file_name, ReportOptions())
