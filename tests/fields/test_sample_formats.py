"""Samples as the values of fields."""

import enum
from collections import namedtuple
from decimal import Decimal
from random import Random
from types import SimpleNamespace

import numpy as np
import pytest

from samplercheck.cnf.solver_support import SolverSupport
from samplercheck.core.errors import SampleFormatError
from samplercheck.core.packed_rows import pack_rows
from samplercheck.reports.renderers.field_values import render_value_lines
from samplercheck.samplers.formats.field_tables import read_field_samples

BYTE = "(declare-const x (_ BitVec 8))"
UNSIGNED = f"{BYTE}(assert (bvule x #xff))"
SIGNED = f"{BYTE}(assert (bvsle x #x7f))"
INTEGER = "(declare-const x Int)(assert (<= (- 100) x 100))"
PAIR = "(declare-const low (_ BitVec 8))(declare-const high (_ BitVec 6))(assert (bvugt ((_ zero_extend 2) high) low))"


@pytest.fixture
def read_values(load_script):
    """A function that returns the values of each row of `source`: None for a range error, a tuple for several."""

    def read_source(script, source, **options):
        constraints = load_script(script).constraints
        samples = read_field_samples(source.encode() if isinstance(source, str) else source, constraints, **options)
        columns = list(constraints.layout.decode_rows(samples.rows).values())
        return columns[0] if len(columns) == 1 else list(zip(*columns, strict=True))

    return read_source


@pytest.mark.parametrize(
    ("script", "cells", "expected"),
    [
        (UNSIGNED, "27|  27|027|+27|0x1B|#x1b|#b11011|0b1_1011|8'h1b|'d27|8'o33|(_ bv27 8)|27.0", [27] * 13),
        (UNSIGNED, "0|255|256|-1|0x100|out-of-range", [0, 255, None, None, None, None]),
        (SIGNED, "-128|127|-1|0xff|8'shfe|-8'd3|(- 4)|-129|200", [-128, 127, -1, -1, -2, -3, -4, None, None]),
        (SIGNED, "251|5|256", [-5, 5, None]),
        (f"{BYTE}(assert (bvult (bvadd x #x05) #x0a))", "-5|4", [251, 4]),
        (BYTE, "-1|-2|5", [255, 254, 5]),
        (BYTE, "200|201|-1", [200, 201, None]),
        (INTEGER, "-100|8'shff|0xff|156|-0x10", [-100, -1, None, None, -16]),
        ("(declare-const x Bool)", "true|False|1|0|1'b1|2|-1", [1, 0, 1, 0, 1, None, None]),
        ("(declare-const x (_ BitVec 64))", f"{2**64 - 1}|{2**53 + 1}|{2**64}", [2**64 - 1, 2**53 + 1, None]),
    ],
)
def test_numerals(read_values, script, cells, expected):
    assert read_values(script, "x\n" + cells.replace("|", "\n")) == expected


def test_radix_applies_only_without_a_prefix(read_values):
    assert read_values(BYTE, "x\n10\n0b1\n1e\n#b11\n'd12\n", radix=16) == [16, 0xB1, 30, 3, 12]
    assert read_values(BYTE, "x\n00000101\n", radix=2) == [5]
    assert read_values(BYTE, "x\n07\n12\n", radix=10) == [7, 12]


@pytest.mark.parametrize(
    ("script", "cells", "message"),
    [
        (BYTE, "12|1f", "line 3, column 'x' has '1f', which is not decimal"),
        (BYTE, "12|1e2", "not decimal"),
        (BYTE, "07|12|40", "could be decimal or hexadecimal"),
        (BYTE, "00000101|00000001", "could be decimal or binary"),
        (BYTE, "|".join(f"{value:b}" for value in range(12)), "could be decimal or binary"),
        (f"{BYTE}(assert (= (bvand x #x0f) #x00))", "10|20|30", "could be decimal or hexadecimal"),
        (BYTE, "1|1.000", "expected an exact integer"),
        (BYTE, "1|1.23457E+11", "expected an exact integer"),
        (BYTE, "1|8'hxx", "expected an exact integer"),
        (BYTE, "1|4'hff", "expected an exact integer"),
        (BYTE, "1|true", "expected an exact integer"),
    ],
)
def test_ambiguous_numerals_are_refused(read_values, script, cells, message):
    with pytest.raises(SampleFormatError, match=message):
        read_values(script, "x\n" + cells.replace("|", "\n"))


def test_padded_decimals_are_read_where_hexadecimal_fits_worse(read_values):
    assert read_values(f"{BYTE}(assert (bvult x (_ bv60 8)))", "x\n07\n59\n") == [7, 59]
    assert read_values(BYTE, "x\n007\n059\n") == [7, 59]


@pytest.mark.parametrize(
    "text",
    [
        "low,high\n1,18\n3,4\n",
        "\ufeffRun with low and high\r\n\r\nHIGH;time;Low\r\n18;0.5;1\r\n4;0.7;3\r\n",
        "# low high\n  1  18\nlow high\n  3   4\n- tb.sv:9: Verilog $finish\n",
        '"low","high"\n"1",1,18\n"2",3,4\n',
        '{"high": 18, "low": 1}\n{"low": "0x03", "high": 4}\n',
        '[{"high": 18, "low": 1}, {"low": 3, "high": 4}]',
        "0: 12\x0001\x00\n2: 04\x0003\x00\n",
        "1: high:12;low:01;\n2: high:04;low:03;\n",
    ],
)
def test_text_formats(read_values, text):
    assert read_values(PAIR, text) == [(1, 18), (3, 4)]


def test_hexadecimal_row_that_equals_the_header_is_kept(read_values):
    script = "(declare-const a (_ BitVec 4))(declare-const b (_ BitVec 4))"
    assert read_values(script, "a,b\na,3\nb,a\n1,2\na,b\n", radix=16) == [(10, 3), (11, 10), (1, 2), (10, 11)]


def test_megasampler_integers_are_decimal(read_values):
    assert read_values(INTEGER, "1: x:-12;\n2: x:10;\n") == [-12, 10]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,18\n3,4\n", "no header names the fields low, high"),
        ("1,18\nlow,high\n3,4\n", "no header names the fields low, high"),
        ("low,hgih\n1,18\n", "no column for high"),
        ("low,high,low\n1,18,1\n", "two columns name the field low"),
        ("low,high\n1,18\n3\n", "line 3 has 1 values, not 2"),
        ("low,high\n1,\n", "line 2, column 'high' has ''"),
        ('{"high": 18, "low": 1}\n{"low": 3}\n', "row 2, column 'high' has 'no value'"),
        ("low,high,count\n1,18,2\n", "add the option count=count"),
        ("0: 12\x00\n", "line 1 has 1 values"),
        ("0: 012\x0001\x00\n", "takes 2 hexadecimal digits"),
        ("1: high:12;low:01;\n2: high:04;low:0", "line 2 is not in the format of MeGASampler"),
    ],
)
def test_malformed_tables_are_refused(read_values, text, message):
    with pytest.raises(SampleFormatError, match=message):
        read_values(PAIR, text)


def test_count_column(read_values):
    assert read_values(PAIR, "low,high,n\n1,18,2\n3,4,1\n", count_label="n") == [(1, 18), (1, 18), (3, 4)]


def test_determined_fields_are_computed(read_values):
    script = f"{BYTE}(declare-const odd Bool)(assert (= odd (= ((_ extract 0 0) x) #b1)))"
    assert read_values(script, "x\n3\n4\n300\n") == [(3, 1), (4, 0), (None, None)]


def test_objects(read_values):
    import z3

    solver = z3.Solver()
    solver.add(z3.BitVec("low", 8) == 1, z3.BitVec("high", 6) == 18)
    solver.check()
    level = enum.Enum("Level", {"HIGH": 18}).HIGH
    rows = [
        {"low": np.bool_(True), "high": 18.0},
        SimpleNamespace(low=np.uint8(1), high=level, other=None),
        namedtuple("Row", "high low")(18, True),
        solver.model(),
    ]
    assert read_values(PAIR, rows) == [(1, 18)] * 4
    nested_row = SimpleNamespace(header=SimpleNamespace(words=[4, 5]))
    assert read_values("(declare-const |header.words[1]| (_ BitVec 8))", [nested_row]) == [5]
    assert read_values(BYTE, np.array([3, 300])) == [3, None]
    for row in [(1, 18), {"low": 1.5, "high": 18}, {"low": Decimal("1.5"), "high": 18}, {"low": 2.0**60, "high": 18}]:
        with pytest.raises(SampleFormatError):
            read_values(PAIR, [row])


def test_written_samples_are_read_back(load_script):
    script = f"{SIGNED}(declare-const |=wide, one| (_ BitVec 100))(declare-const on Bool)\n; weight 3 (bvslt x #x00)"
    problem, random = load_script(script), Random(1)
    table = [
        {"x": random.randint(-128, 127), "=wide, one": random.getrandbits(100), "on": random.choice([0, 1, 1, 2])}
        for _ in range(50)
    ]
    layout, rows = problem.constraints.layout, read_field_samples(table, problem.constraints).rows
    assert rows[:, layout.term_columns.start].tolist() == [row["x"] < 0 for row in table]
    is_valid = SolverSupport(problem.formula).contains_rows(rows)
    assert is_valid.tolist() == [row["on"] < 2 for row in table]
    text = b"".join(render_value_lines(pack_rows(rows), layout))
    assert text.startswith(b'x,"|=wide, one|",on\n')
    assert layout.decode_rows(read_field_samples(text, problem.constraints).rows) == layout.decode_rows(rows)
