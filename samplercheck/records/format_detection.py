"""Detects the formats that samplercheck writes, so that an output never overwrites another kind of file.

Each signature must also match the files of every earlier release.
"""

import csv
import io
import itertools
import json
import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from samplercheck.core.errors import InputError
from samplercheck.core.files import MAX_FILE_BYTES, FilePath, is_stream
from samplercheck.records.dimacs_signature import has_dimacs_signature

ERROR_VERDICT = "error"
ERROR_TITLE = "samplercheck did not finish"
SELECTION_NOTE = "Written by samplercheck report."
"""The last line of a report with selected tables or columns, whose headings are no signature."""

_PREFIX_BYTES = 2**16
_MAX_LINE_BYTES = 2**26
_CHECKED_SAMPLE_LINE_COUNT = 1000
_ANSI_STYLE = re.compile(rb"\x1b\[[0-9;]*m")

_REPORT_KEYS = (
    {"schema", "version", "formula", "test", "ref", "output"},
    {"schema", "version", "verdict", "results"},
    {"schema", "version", "verdict", "find", "audit"},
    {"schema", "version", "nu", "mu", "divergences"},
    {"schema", "version", "verdict", "error", "exit_code"},
)
_CSV_COLUMNS = (
    {"formula", "test", "test_version", "output_lower"},
    {"formula", "test", "seed", "check", "passed"},
    {"variable", "name", "observed", "expected", "equivalent_to"},
    {"field", "condition", "observed", "expected"},
    {"nu", "mu", "divergence", "basis"},
    {"benchmark", "dimensions", "settings"},
    {"verdict", "reason", "samplercheck_version"},
)
_DISTANCE = "(output|subcond|marginal|mean_marginal)"
_AUDIT_HEADING = rf"dimensions|({_DISTANCE}_(estimate|lower|upper)|self_reducible|(invalid_)?samples|seconds) .+"
_PAIR_HEADING = (
    "value|log10|(log10_)?(lower|upper)|basis|converged|reason|at_least|definition|route|oracles|regime(_reason)?"
    "|seed|epsilon|delta|seconds"
)
_SELECTABLE_CSV_HEADINGS = {
    ("sampler",): (
        rf"answered|formulas|ranked_by|table_confidence|{_DISTANCE}_(lower|upper)|(wins|ties|losses) .+"
        r"|rows_per_second|call_size|implementation|\w+_(result|p_value|formulas)"
    ),
    ("benchmark", "settings"): _AUDIT_HEADING,
    ("nu", "mu", "divergence"): _PAIR_HEADING,
    ("benchmark", "settings", "nu", "mu", "divergence"): f"{_AUDIT_HEADING}|{_PAIR_HEADING}",
}
"""For the key columns of each table of `report`, the pattern of the headings that `--columns` can put after them."""
_SUMMARY_NOTE = r"(Failed: .* against |Jobs not finished: \d)"
_SELECTION_END = rf"{re.escape(SELECTION_NOTE)}\n\Z"
_GATE_MARKDOWN = r"### Gate (did not finish\n|(passed|failed|inconclusive).*\n(?s:.*)Seed -?\d+\.\s*\Z)"
_SUMMARY_MARKDOWN = (
    rf"(\| benchmark \| (settings \| )?dimensions \||\| nu \| mu \| divergence \||- {_SUMMARY_NOTE}).*\n"
    r"((\| .*|- .*)?\n)*+\Z"
)
_SELECTED_MARKDOWN = rf"(\| .*\n|- .*\n|\n)+- {_SELECTION_END}"
_ERROR_REPORT = "|".join(
    [
        rf'\{{\n(.*\n){{2}}  "verdict": "{ERROR_VERDICT}"',
        "verdict,reason,samplercheck_version",
        r'<\?xml (.*\n){3} *<testcase classname="samplercheck gate" name="the suite"',
        rf"<!doctype html>\n(.*\n){{2}}<h1>{ERROR_TITLE}",
        rf"### Gate did not finish\n|(### )?{ERROR_TITLE}\n",
    ]
)
_LATEX_TABLE = r"\\begin\{tabular\}\{[lr]+\}\n\\hline\n(\\multicolumn.*\n)?"
_LATEX_HEADER = r"(benchmark & (settings & )?dimensions|nu & mu & divergence) &"


def check_replaceable(path: FilePath | None, formats: Sequence[str]) -> None:
    """Raise InputError if `path` has content that is not samplercheck's output in one of `formats`."""
    if path is None or is_stream(path) or not Path(path).exists():
        return
    if not _is_blank(Path(path)) and detect_format(path, formats) is None:
        raise InputError(
            f"refusing to overwrite {path}: it is not recognized as an earlier output of samplercheck "
            f"({', '.join(formats)}). Choose another path, or delete the file."
        )


def detect_format(path: FilePath, formats: Sequence[str]) -> str | None:
    """The first of `formats` whose signature the file matches. None also for a stream or an unreadable path."""
    try:
        if is_stream(path):
            return None
        return next((name for name in formats if _SIGNATURES[name](Path(path))), None)
    except OSError:
        return None


def is_error_report(path: Path) -> bool:
    """Whether the report at `path` was written by `reports.views.error_report`. Raises OSError if it cannot be read."""
    return re.match(_ERROR_REPORT.encode(), _read_prefix(path)) is not None


def _read_prefix(path: Path, size: int = _PREFIX_BYTES) -> bytes:
    with path.open("rb") as file:
        return file.read(min(size, path.stat().st_size))


def _is_blank(path: Path) -> bool:
    return path.stat().st_size <= _PREFIX_BYTES and not _read_prefix(path).strip()


def _matches_text(pattern: str, path: Path) -> bool:
    content = _ANSI_STYLE.sub(b"", _read_prefix(path, _MAX_LINE_BYTES)).replace(b"\r\n", b"\n")
    return re.match(pattern.encode(), content) is not None


def _has_json_keys(key_sets: Sequence[set[str]], path: Path) -> bool:
    if b'"schema"' not in _read_prefix(path):
        return False
    try:
        document = json.loads(_read_prefix(path, MAX_FILE_BYTES))
    except (ValueError, RecursionError):
        return False
    return isinstance(document, dict) and any(keys <= document.keys() for keys in key_sets)


def _is_csv_report(path: Path) -> bool:
    headings = next(csv.reader(io.StringIO(_read_prefix(path).decode(errors="replace"), newline="")), [])
    for keys, pattern in _SELECTABLE_CSV_HEADINGS.items():
        selected = headings[len(keys) :] if tuple(headings[: len(keys)]) == keys else []
        if selected and all(re.fullmatch(pattern, heading, re.DOTALL) for heading in selected):
            return True
    return headings == ["job", "error"] or any(columns <= set(headings) for columns in _CSV_COLUMNS)


def _is_plot(path: Path) -> bool:
    """A matplotlib image with the axis label (SVG) or the exact figure width (PNG, PDF) of one to four panels."""
    content = _read_prefix(path, _MAX_LINE_BYTES)
    if b"Matplotlib" not in content:
        return False
    if content.startswith(b"\x89PNG"):
        return int.from_bytes(content[16:20]) in (682, 1034, 1386, 1738)
    if content.startswith(b"%PDF"):
        return re.search(rb"/MediaBox \[ 0 0 (446\.4|676\.8|907\.2|1137\.6) ", content) is not None
    labels = re.search(rb"(<!-- |>)(total variation distance|estimate and interval)( -->|<)", content)
    return content.startswith(b"<?xml") and labels is not None and b"<dc:date>" not in content


def _is_sample_file(path: Path) -> bool:
    """Every checked line assigns the same variables in the same order, which a list of clauses does not."""
    with path.open("rb") as file:
        lines = itertools.islice(iter(partial(file.readline, _MAX_LINE_BYTES), b""), _CHECKED_SAMPLE_LINE_COUNT)
        variables = next(lines, b"").replace(b"-", b"")
        is_assignment = re.fullmatch(rb"([1-9][0-9]* )*+0\n", variables) is not None
        return is_assignment and all(line.replace(b"-", b"") == variables for line in lines)


_SIGNATURES: dict[str, Callable[[Path], bool]] = {
    "json": partial(_has_json_keys, _REPORT_KEYS),
    "batch results": partial(_has_json_keys, [{"schema", "results", "pairs", "failures", "unfinished"}]),
    "sampler list": partial(_has_json_keys, [{"schema", "samplers"}]),
    "csv": _is_csv_report,
    "junit": partial(_matches_text, r'<\?xml .*\n<testsuites name="samplercheck gate"'),
    "html": partial(_matches_text, r"<!doctype html>\n(.*\n){1,8}<title>samplercheck: "),
    "markdown": partial(
        _matches_text, rf"{_GATE_MARKDOWN}|{_SUMMARY_MARKDOWN}|{_SELECTED_MARKDOWN}|### {ERROR_TITLE}\n"
    ),
    "latex": partial(
        _matches_text, rf"% samplercheck report\. |{_LATEX_TABLE}{_LATEX_HEADER}|{_SUMMARY_NOTE}|{ERROR_TITLE}\n"
    ),
    "table": partial(
        _matches_text,
        rf"( .*\n)*+(benchmark +(settings +)?dimensions|nu +mu +divergence) |{_SUMMARY_NOTE}|{ERROR_TITLE}\n"
        rf"|( .*\n)*+(sampler|benchmark|nu) (?s:.*)\n{_SELECTION_END}",
    ),
    "plot": _is_plot,
    "samples": _is_sample_file,
    "unedited fuzz formula": lambda path: has_dimacs_signature(_read_prefix(path).decode(errors="replace")),
}
