"""Random tables round-trip in every layout, and mutated files never cause an internal error."""

import csv
import io
import random
from pathlib import Path

import numpy as np
import pytest

from samplercheck import InputError
from samplercheck.core.errors import SampleFormatError
from samplercheck.samplers.formats import parsers
from samplercheck.samplers.formats.reader import ReadOptions, read_samples
from tests.samplers.formats.test_reader import NAMED, TEXTS
from tests.support.text_mutation import mutate_text

NAMES = ["Root", "Dark Mode", "Über", "net.ipv6", "c", "Fan"]
FORMULA = "".join(f"c {number} {name}\n" for number, name in enumerate(NAMES, 1)) + "p cnf 6 1\n1 0\n"


@pytest.fixture
def create_reader(load_test_problem):
    def create_text_reader(formula):
        problem = load_test_problem(formula)

        def read_rows(text):
            Path("rows.txt").write_bytes(text.encode())
            return read_samples(Path("rows.txt"), problem, ReadOptions(unlisted="false"), np.random.default_rng(0)).rows

        return read_rows

    return create_text_reader


def format_rows(rows, layout, generator):
    order = generator.sample(range(len(NAMES)), len(NAMES))
    if layout == "selections":
        lines = [[NAMES[column] for column in order if row[column]] for row in rows]
    else:
        notation = generator.choice([("0", "1"), ("-1", "1"), ("FALSE", "TRUE"), ("-", "+"), ("", "X")])
        lines = [[NAMES[column] for column in order], *([notation[row[column]] for column in order] for row in rows)]
    if layout == "transposed":
        lines = [["Feature", *(f"p{index}" for index in range(len(rows)))], *zip(*lines, strict=True)]
    text = io.StringIO()
    line_end = generator.choice(["\n", "\r\n"])
    csv.writer(text, delimiter=generator.choice(",;\t"), lineterminator=line_end).writerows(lines)
    return generator.choice(["", "\ufeff"]) + text.getvalue()


@pytest.mark.parametrize("layout", ["table", "transposed", "selections"])
def test_random_rows_round_trip(create_reader, layout):
    read_rows, generator = create_reader(FORMULA), random.Random(1)
    for _ in range(150):
        frequencies = [1, *(generator.choice([0, 0.5, 1]) for _ in NAMES[1:])]
        rows = [[generator.random() < frequency for frequency in frequencies] for _ in range(generator.randint(2, 6))]
        text = format_rows(rows, layout, generator)
        assert read_rows(text).tolist() == rows, text


def test_empty_comment_is_not_a_header(create_reader):
    assert create_reader(NAMED)("#\n1 0 1\n0 1 1\n").tolist() == [[1, 0, 1], [0, 1, 1]]


def test_mutated_file_is_parsed_or_rejected(create_reader):
    read_rows, generator, error_count = create_reader(NAMED), random.Random(1), 0
    for text in list(TEXTS.values()) * 20:
        try:
            assert read_rows(mutate_text(text, generator, ["Fan", "\n#\n", "X", "True"])).shape[1] == 3
        except (InputError, SampleFormatError):
            error_count += 1
    assert 100 < error_count < 400


def test_selections_past_the_limit_are_rejected_before_parsing(create_reader, monkeypatch):
    monkeypatch.setattr(parsers, "MAX_CELLS", 16 * 3)
    read_rows = create_reader(NAMED)
    assert len(read_rows("# comment\nFan\nFan\nLamp\n")) == 3
    with pytest.raises(SampleFormatError, match="the limit is 3"):
        read_rows("Fan\nUnknown\nFan\nFan\n")
