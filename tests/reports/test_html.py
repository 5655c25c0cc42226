import os
import shutil
import subprocess
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest
from matplotlib.image import imread

from samplercheck.records.gate import GateResult
from samplercheck.records.tv import Distance, TvRecord
from samplercheck.reports.conclusion import build_conclusion
from samplercheck.reports.renderers.html import render_html_report
from samplercheck.reports.views.explain import render_explain_text
from tests.support.explain_harness import ExplainHarness, get_planted_spec

MARKUP_NAME = "<img/src=x/onerror=alert(1)>&é"
MARKUP_FILE_NAME = "<b>\"a' & $(b).cnf"


class ParsedPage(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags = set()
        self.links = []
        self.text = ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def record(tmp_path_factory):
    path = tmp_path_factory.mktemp("page") / MARKUP_FILE_NAME
    path.write_text(f"c 1 [red]one\nc 2 two\nc 3 {MARKUP_NAME}\np cnf 3 1\n1 2 0\n", encoding="utf-8")
    return ExplainHarness(path).run_explain(get_planted_spec("biased_variable"), method="both", max_samples=200_000)


def convert_to_tv_record(record, **changes):
    return replace(TvRecord(**{name: getattr(record, name) for name in TvRecord.__dataclass_fields__}), **changes)


def test_names_are_escaped_and_page_has_no_external_resource(record):
    source = render_html_report([record, convert_to_tv_record(record)])
    page = ParsedPage(source)
    assert record.witness.labels == [MARKUP_NAME] and MARKUP_NAME in page.text and MARKUP_FILE_NAME in page.text
    assert not page.tags & {"img", "script", "link", "iframe"} and '<b>"a' not in source
    assert (
        page.links == ["#run-1", "#run-2"] and "url(" not in source and "http" not in source.replace("http-equiv", "")
    )
    assert "[red]one" in render_explain_text(record)


def test_conclusion_precedes_all_sections(record):
    body = ParsedPage(render_html_report([record]).partition("<body>")[2]).text
    assert body.strip().startswith(build_conclusion(record).sentence)
    section_markers = (
        "Output distance",
        "SUBCOND distance",
        "Witness",
        "narrowed",
        "observed",
        "learned P/Q",
        "--seed 1",
    )
    assert all(marker in body for marker in section_markers) and "not measured" not in body


@pytest.mark.parametrize(
    ("lower", "upper", "converged", "status"),
    [
        (0.2, 0.4, True, "bad"),
        (0.3, 1, False, "bad"),
        (0, 0.1, True, "good"),
        (0, 0.6, False, "open"),
        (0, 1, False, "open"),
    ],
)
def test_conclusion_of_tv_record_without_diagnostics(record, lower, upper, converged, status):
    output = Distance(None, lower, upper, converged, "budget", 0, 0, 0.0)
    tv_record = convert_to_tv_record(
        record, output=output, subcond=None, marginal=None, mean_marginal=None, variables=[], witness=None, ratios=[]
    )
    assert build_conclusion(tv_record).status == status and "did not look" in render_html_report([tv_record])
    assert "Gate: pass" in render_html_report(
        [GateResult(**vars(tv_record), verdict="pass", reason="within the limit")]
    )


def test_chromium_renders_page(record, tmp_path):
    if not (browser := shutil.which("chromium")):
        pytest.skip("no chromium on PATH")
    page = tmp_path / "page.html"
    screenshot = tmp_path / "page.png"
    page.write_text(render_html_report([record]), encoding="utf-8")
    disabled_features = "gpu", "quic", "background-networking", "component-update", "sync"
    options = [*(f"--disable-{name}" for name in disabled_features), "--no-first-run"]
    if os.geteuid() == 0:
        options.append("--no-sandbox")
    screenshot_options = (
        f"--user-data-dir={tmp_path / 'profile'}",
        "--window-size=1200,1000",
        f"--screenshot={screenshot}",
    )
    subprocess.run(
        [browser, "--headless", *options, *screenshot_options, page.as_uri()],
        check=True,
        capture_output=True,
        timeout=120,
    )
    pixels = np.rint(imread(screenshot)[..., :3] * 255)

    def count_pixels(color, rows):
        return (abs(pixels[rows] - list(bytes.fromhex(color))).max(axis=-1) <= 2).sum()

    assert count_pixels("b42318", slice(0, 100)) > 500, "the verdict is at the top, in red"
    assert all(count_pixels(color, slice(100, None)) > 200 for color in ("1f66c9", "0e8f86", "d9600f", "7d8ca3"))
