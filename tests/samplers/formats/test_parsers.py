import contextlib
import random
from collections import Counter

import numpy as np
import pytest

from samplercheck.core.column_map import ColumnMap
from samplercheck.core.errors import SampleFormatError
from samplercheck.samplers.formats.detection import parse_sample_file
from samplercheck.samplers.formats.parsers import parse_literal_lines
from tests.conftest import REPOSITORY_ROOT
from tests.samplers.known_formulas import SOLUTIONS, compute_frequencies

LAYOUT = ColumnMap(5, [4, 1, 3])
PROGRAM_OUTPUT = REPOSITORY_ROOT / "tests" / "data" / "program_output"


def format_bits(row, separator=""):
    return separator.join(str(int(bit)) for bit in row)


def format_literals(row, order=range(1, 6)):
    return " ".join(str(variable if row[variable - 1] else -variable) for variable in order)


def make_writer(format_row, header="", footer=""):
    return lambda rows: header + "".join(format_row(row) + "\n" for row in rows) + footer


WRITERS = {
    "cmsgen": make_writer(lambda row: format_literals(row) + " 0"),
    "solver": make_writer(lambda row: f"c next\ns SATISFIABLE\nv {format_literals(row)} 0"),
    "unigen": make_writer(lambda row: format_literals(row, [4, 1, 3]) + " 0"),
    "unigen2": make_writer(lambda row: f" v{format_literals(row, [1, 3, 4])} 0:1"),
    "kus": make_writer(lambda row: f"7, {format_literals(row, [2, 2, 5, 4, 3, 1])} "),
    "spur": make_writer(lambda row: f"1,{format_bits(row)}", "num_vars,5\n#START_SAMPLES\n", "#END_SAMPLES\n"),
    "sts projection": make_writer(lambda row: format_bits(row[[3, 0, 2]]), "SATISFIABLE\nstart\n", "end\n"),
    "sts original": make_writer(
        lambda row: format_bits(row, ","), "0.0\nOutputting samples:\n", "Log partition function: 1\n1\n"
    ),
    "sts signed": make_writer(
        lambda row: f"s {format_literals(row)}", "Outputting samples:\n", "Log partition function: 1\nc 2\n"
    ),
    "quicksampler": make_writer(lambda row: f"2: {format_bits(row[[3, 0, 2]])}"),
    "bits": make_writer(format_bits),
    "csv": make_writer(lambda row: format_bits(row[[3, 0, 2]], ",")),
    "savetxt": make_writer(lambda row: " ".join(f"{2.0 * bit - 1:.18e}" for bit in row)),
    "spins": make_writer(lambda row: " ".join("+1" if bit else "-1" for bit in row)),
}


def parse_rows(text, layout=LAYOUT):
    return parse_sample_file(text.encode(), layout, np.random.default_rng(0)).rows


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_round_trips_with_any_whitespace(name):
    for seed in range(20):
        rows = np.random.default_rng(seed).integers(2, size=(1 + seed, 5), dtype=bool)
        text = WRITERS[name](rows)
        for variant in text, text.replace("\n", "\r\n"), text.replace("\n", " \n\n"), text.rstrip():
            assert np.array_equal(parse_rows(variant), rows[:, [3, 0, 2]])


@pytest.mark.parametrize("name", WRITERS)
def test_corrupted_line_is_rejected_or_leaves_other_rows_intact(name):
    """Corrupting one line either raises SampleFormatError or leaves the rows of the other lines unchanged."""
    generator = random.Random(name)
    rows = np.eye(5, dtype=bool)[[1, 0, 2, 3, 4]]
    text = WRITERS[name](rows)
    expected = rows[:, [3, 0, 2]].tolist()
    header_and_footer = WRITERS[name](rows[:0])
    middle_row = "".join(line for line in WRITERS[name](rows[2:3]).splitlines(True) if line not in header_and_footer)
    start = text.index(middle_row)
    end = start + len(middle_row) - 1
    outcome_counts = Counter()
    for _ in range(300):
        index = generator.randrange(start, end)
        patch = generator.choice(["", "0", "-", "*", ",", ":", "\n", " ", "é", "9" * 12, "9" * 30])
        try:
            actual = parse_rows(text[:index] + patch + text[min(end, index + generator.choice([0, 1, 5])) :]).tolist()
        except SampleFormatError:
            outcome_counts["refused"] += 1
        else:
            outcome_counts["read"] += 1
            assert actual[:2] == expected[:2] and actual[-2:] == expected[-2:]
    assert outcome_counts["read"] >= 5 and outcome_counts["refused"] >= 50


@pytest.mark.parametrize("name", WRITERS)
def test_truncated_text_is_refused_or_gives_a_prefix_of_its_rows(name):
    rows = SOLUTIONS["plain"][:4]
    text = WRITERS[name](rows)
    expected = rows[:, [3, 0, 2]].tolist()
    row_counts = set()
    for length in range(len(WRITERS[name](rows[:1])), len(text) + 1):
        with contextlib.suppress(SampleFormatError):
            actual = parse_rows(text[:length]).tolist()
            assert actual == expected[: len(actual)]
            row_counts.add(len(actual))
    assert len(rows) in row_counts


def test_two_columns_of_spins_are_not_read_as_an_index_and_a_literal():
    assert parse_rows("1,-1\n-1,1\n", ColumnMap(2, [1])).tolist() == [[True], [False]]
    assert parse_rows("1, -1\n2, 1\n", ColumnMap(2, [1])).tolist() == [[False], [True]]


def test_spur_wildcards_are_independent_uniform_bits():
    rows = parse_rows("#START_SAMPLES\n6000,1**\n2000,00*\n#END_SAMPLES\n", ColumnMap(3, [1, 2, 3]))
    outcomes = np.array([[0, 0, 0], [0, 0, 1], [1, 0, 0], [1, 0, 1], [1, 1, 0], [1, 1, 1]], bool)
    assert compute_frequencies(rows, outcomes) == pytest.approx([1 / 8] * 2 + [3 / 16] * 4, abs=0.02)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 3 4 0\n\n1 4 0\n", "line 3: variable 3 is missing"),
        ("1 3 4 -1 0\n", "variable 1 is both"),
        ("c fine\n1 3 4 6 0\n", "line 2: 6 is not a literal"),
        ("1 3 4 0 1 3 4 0\n", "0 is not a literal"),
        ("1 3 4 0\nSegmentation fault\n", "line 2: expected signed literals"),
    ],
)
def test_malformed_literal_line_is_rejected(text, message):
    with pytest.raises(SampleFormatError, match=message):
        parse_literal_lines(text.encode(), LAYOUT)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("#START_SAMPLES\n3,10101\n", "truncated"),
        ("#START_SAMPLES\n99999999999,1010*\n#END_SAMPLES\n", "the limit"),
        ("1,0,1\n#DIV/0!,0,1\n", "line 2"),
        ("1,0,1\n1.05,0,1\n", "line 2"),
        ("1,0,1\n\n0,0,1\n1,1\n", "line 4 has 2 values, not 3"),
        ("start\n101\nend\n1 -3 4 0\n", "outside the sections"),
        ("-1 3 4 0\n#START_SAMPLES\n3,10101\n#END_SAMPLES\n", "outside the sections"),
        ("0: 10\n", "2 values for 3 sampled"),
        ("1 3 4 0:2\n1 3 4 0\n", "only 1 of 2 lines"),
    ],
)
def test_malformed_sample_file_is_rejected(text, message):
    with pytest.raises(SampleFormatError, match=message):
        parse_rows(text)


def test_ambiguous_column_order_is_rejected():
    with pytest.raises(SampleFormatError, match="signed literals"):
        parse_rows("10\n", ColumnMap(2, [2, 1]))


@pytest.mark.parametrize(
    ("pattern", "row_count"),
    [
        *((f"{name}/*.txt", 24) for name in ("cmsgen", "kus", "spur", "waps")),
        # UniGen first lists each solution of a small formula once.
        ("unigen/plain.txt", 11 + 24),
        ("unigen/projected.txt", 7 + 24),
        ("unigen/free.txt", 12 + 24),
        # Each of the three rounds of STS lists every solution.
        ("sts-projection/projected.txt", 3 * 7),
        ("sts-[os]*/plain.txt", 3 * 11),
        ("sts-[os]*/weighted.txt", 3 * 4),
    ],
)
def test_recorded_output_of_the_real_programs(pattern, row_count):
    paths = list(PROGRAM_OUTPUT.glob(pattern))
    assert paths
    for path in paths:
        outcomes = SOLUTIONS[path.stem]
        layout = LAYOUT if path.stem == "projected" else ColumnMap.from_spin_count(outcomes.shape[1])
        rows = parse_rows(path.read_text(), layout)
        assert len(rows) == row_count and np.count_nonzero(compute_frequencies(rows, outcomes)) > 2


def test_recorded_quicksampler_output(make_adapter):
    directory = PROGRAM_OUTPUT / "quicksampler"
    sampler = make_adapter(f"file:{directory / 'projected.txt'},format=quicksampler", "projected")
    rows = np.concatenate(
        [sampler.draw((), sampler.batch, block_index + 1) for block_index in range(sampler.recorded_call_count)]
    )
    assert np.count_nonzero(compute_frequencies(rows, SOLUTIONS["projected"])) > 2 and "candidates" in sampler.note
    with pytest.raises(SampleFormatError, match="in no clause"):
        parse_rows((directory / "free.txt").read_text(), ColumnMap.from_spin_count(5))
