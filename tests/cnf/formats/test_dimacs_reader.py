import bz2
import gzip
import lzma

import numpy as np
import pytest

from samplercheck.cnf.formats.dimacs_reader import parse_dimacs
from samplercheck.cnf.formats.dimacs_writer import DimacsWriter
from samplercheck.core.errors import InputError
from samplercheck.core.files import read_text
from tests.cnf.brute_force import enumerate_solutions, generate_random_formula

CANONICAL_DIMACS = "p cnf 5 2\nc ind 4 1 3 0\n1 -2 0\n2 3 4 0\n"


def get_formula_fields(formula):
    weights = None if formula.weights is None else formula.weights.round(12).tolist()
    return formula.variable_count, formula.list_clauses(), formula.sampling_set.tolist(), formula.xors, weights


@pytest.mark.parametrize(
    "text",
    [
        "c ind 4 0\nc ind 1 3 4 0\np cnf 5 2\n1 -2 0\n2 3 4 0\n",
        "p cnf 5 2\nc ind v 4 1 3 0\n1 -2 0\n2 3 4 0\n",
        "p cnf 5 2\nc ind 4 1 3\n1 -2 0\n2 3 4",
        "c t pmc\np cnf 5 2\nc p show 4 0\nc p show 1 3 0\n1 -2 0\n2 3 4 0\n",
        "p pcnf 5 2 3\n1 -2 0\n2 3 4 0\nvp 4 1 3 0\n",
        "p cnf 5 2\np cnf 5 2\nc ind 4 1 3 0\nc p show 1 3 4 0\n1 -2 0 2\nc\n3 4 0\n",
        "p cnf 5 2\nc ind 4 1 3 0\n1 -2 0\n2 3 4 0\n%\n0\n",
        CANONICAL_DIMACS + "%\nc p values follow\nc ind is above\nc weights are equal\n",
        "p cnf 5 1\nc independent support\nc ind is below\nc weights are equal\nc ind 4 1 3 0\n+1 -2 0\n2 3 4 0\n",
        "\n  P  CNF\t5  2 \n\nC IND 4 1 3 0\n\t1\t-2 0 \n\n 2\xa03 4 0",
        "c t pmc\np cnf 5 2 3\nc p show 4 1 3 0\n1 -2 0\n2 3 4 0\n",
        CANONICAL_DIMACS + "c p optshow 1 2 3 4 0\nc p weight 2 1 0\nc p weight -2 1 0\nc p weight 5 0.9 0\n",
        CANONICAL_DIMACS + "w 2 0.3\nw 1 0.5\nw 3 -1\n",
    ],
)
def test_dialects_parse_to_equal_formulas(text):
    assert get_formula_fields(parse_dimacs(text)) == (5, [[1, -2], [2, 3, 4]], [4, 1, 3], (), None)


def test_truncation_at_any_line_raises_input_error():
    lines = ["p pcnf 5 3 2", "1 -2 0", "x1 3 0", "2 3 4 0", "vp 4 1 0"]
    assert parse_dimacs("\n".join(lines)).sampling_set.tolist() == [4, 1]
    for line_count in range(len(lines)):
        with pytest.raises(InputError):
            parse_dimacs("\n".join(lines[:line_count]))


@pytest.mark.parametrize(
    "line",
    [
        "c weights 0.9, 0.1, 0.5, 0.5",
        "c weights: [.9, .1, .5, .5]",
        "c p weights 1 0.9 0",
        "c weight 1 0.9 0",
        "c weight -1 1e-3",
        "c weight 1 9/10 0 the first input",
        "c p weigth 1 0.9 0",
        "c w 1 0.9",
        "cw 1 0.9",
        "cp weight 1 0.9 0",
        "c literal weight 1 = 0.9",
        "cind 1 2 0",
        "c show 1 2 0",
        "c show 1",
        "c p shw 1 2 0",
        "c pshow 1 2 0",
        "c p ind 1 2 0",
        "c ind x1 x2 0",
        "c ind1 2 0",
        "C SHOW 1,2 # inputs",
        "c vp 1 2 0",
        "c Independent support: 1 2",
        "c sampling_set = {1, 2}",
        "c projected variables 1-2",
    ],
)
def test_misspelt_declarations_raise_input_error(line):
    with pytest.raises(InputError, match=r"line 2: .*resembles a sampling set or a weight"):
        parse_dimacs(f"p cnf 2 1\n{line}\n1 2 0\n")
    with pytest.raises(InputError, match="more of it follows"):
        parse_dimacs(f"p cnf 2 1\n1 2 0\n%\n{line}\n")


@pytest.mark.parametrize(
    "line",
    [
        "c 1 weight",
        "c 2 show 1 2 0",
        "c c ind 1 0",
        "c p cnf 9 9",
        "c weights: 12",
        "c weight must be above 0",
        "c weight 3 is the largest",
        "c independent support size: 12 of 40",
        "c sampling set: 12",
        "c index 1 2 0",
        "c width 3 4",
        "c project 2024-05-01 release",
        "c t is the time step",
        "c MUST MULTIPLY BY 4 0",
        "c 1 2 0",
    ],
)
def test_ordinary_comments_are_ignored(line):
    assert get_formula_fields(parse_dimacs(f"p cnf 2 1\n{line}\n1 2 0\n")) == (2, [[1, 2]], [1, 2], (), None)


@pytest.mark.parametrize(
    "content",
    [
        gzip.compress(CANONICAL_DIMACS.encode(), mtime=0),
        bz2.compress(CANONICAL_DIMACS.encode()),
        lzma.compress(CANONICAL_DIMACS.encode()),
        CANONICAL_DIMACS.replace("\n", "\r\n").encode("utf-8-sig"),
        CANONICAL_DIMACS.replace("\n", "\r").encode(),
        ("c café\n" + CANONICAL_DIMACS).encode("cp1252"),
    ],
)
def test_compression_encoding_and_line_endings_do_not_change_formula(tmp_path, content):
    (tmp_path / "any.name").write_bytes(content)
    assert get_formula_fields(parse_dimacs(read_text(tmp_path / "any.name"))) == get_formula_fields(
        parse_dimacs(CANONICAL_DIMACS)
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CANONICAL_DIMACS.encode("utf-16"), "UTF-16"),
        (gzip.compress(CANONICAL_DIMACS.encode(), mtime=0)[:-9], "cannot read"),
    ],
)
def test_unreadable_files_name_the_cause(tmp_path, content, cause):
    (tmp_path / "f.cnf").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        parse_dimacs(read_text(tmp_path / "f.cnf"))


@pytest.mark.parametrize(
    ("header", "lines", "true_weight"),
    [
        ("cnf", "w 1 0.3", 0.3),
        ("cnf", "w\t1 3E-1 0", 0.3),
        ("cnf", "w 1 2/7", 2 / 7),
        ("cnf", "w 1 4\nw -1 6", 0.4),
        ("cnf", "w 1 0.9\nw 1 0.05", 0.05),
        ("cnf", "w 1 0", 0.0),
        ("cnf", "c p weight 1 0.3 0", 0.3),
        ("cnf", "c p weight -1 0.3 0", 0.7),
        ("cnf", "c weights 1 3 2 2", 0.25),
        ("wcnf", "w 1 0.3 0", 0.3 / 1.3),
        ("wcnf", "w -1 3 0", 0.25),
    ],
)
def test_weight_conventions(header, lines, true_weight):
    weights = parse_dimacs(f"{lines}\np {header} 2 1\n1 2 0\n").weights
    assert weights.ravel() == pytest.approx([1 - true_weight, true_weight, 0.5, 0.5])


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("1 2 0\n", 1, "header"),
        ("p cnf 2\n", 1, "header"),
        ("p cnf 2 1\np cnf 3 1\n", 2, "disagrees"),
        ("p cnf 2000000000 1\n1 0\n", 1, "limits"),
        ("p wcnf 2 1 9\n9 1 2 0\n", 1, "MaxSAT"),
        ("p wcnf 2 1\n1 1 2 0\n", 1, "MaxSAT"),
        ("p cnf 2 1\nc\n\n1 3 0\n", 4, "above"),
        ("p cnf 2 1\n1 2.5 0\n", 2, "'2.5'"),
        ("p cnf 2 1\n1 99999999999999999999 0\n", 2, "whole number"),
        ("p cnf 2 1\n1 2 0\nhello\n", 3, "not a clause"),
        ("p cnf 2 1\n1 2 0\n0\n", 3, "unsatisfiable"),
        ("p cnf 3 2\n1 2 0\n% second part\n-1 3 0\n", 3, "comment starts with c"),
        ("p cnf 3 1\nc ind: 1 2 0\n1 2 0\n", 2, "punctuation"),
        ("p cnf 3 1\nc ind v: 1 2 0\n1 2 0\n", 2, "punctuation"),
        ("p cnf 3 1\n1 2 0\n%\nc ind 1 0\n", 3, "more of it follows"),
        ("p cnf 3 1\n1 2 0\n%\nc p show 1 0\n", 3, "more of it follows"),
        ("p cnf 1 0\n%\nc weights .3 .7\n", 2, "more of it follows"),
        ("p cnf 3 1\nC IND [1, 2]\n1 2 0\n", 2, "punctuation"),
        ("p cnf 3 2\n1 2\n-1 3\n", 2, "does not end in 0"),
        ("p cnf 3 3\n1 2 0\n\n2 3\n-1 3 0\n", 4, "only 2 of the header's 3"),
        ("p cnf 3 3\n1 2 0\n-1", 3, "truncated"),
        ("p cnf 2 1\nc ind 3 0\n", 2, "above"),
        ("p cnf 2 1\nc ind 1 -2 0\n", 2, "negative"),
        ("p cnf 2 1\nc ind 1,2 0\n", 2, "whole number"),
        ("p cnf 2 1\nc ind 1 0 2\n", 2, "follow the 0"),
        ("p cnf 2 0\nc ind 1 0\nc p show 2 0\n", 3, "different sampling sets"),
        ("p cnf 2 0\nw -1 0.2\n", 2, "disagree"),
        ("p cnf 2 0\nw 1 3\n", 2, "above 1"),
        ("p cnf 2 1\nw 1 0,3\n", 2, "expected a weight"),
        ("p cnf 2 1\nw 1 1e999999999\n", 2, "expected a weight"),
        ("p cnf 2 1\nw 1 1/0\n", 2, "expected a weight"),
        ("p cnf 2 0\nw 1 1e-999\n", 2, "limit"),
        ("p cnf 2 0\nw 1 0\nw -1 0\n", 2, "weight 0"),
        ("p cnf 2 1\nc p weight 1 -3 0\n", 2, "negative"),
        ("p cnf 2 1\nc p weight 1 -3 0.5 0\n", 2, "one real weight"),
        ("p cnf 2 1\nw 1 0.2\nc p weight 1 0.3 0\n", 3, "another weight"),
        ("p cnf 2 1\nc weights 1 2 3\n", 2, "4 values"),
        ("c\np cnf 3 5\n1 2 0\n-1 3 0\n", 2, "only 2 of the header's 5"),
        ("p cnf 3 0 2\nc p show 1 0\n", 1, "declares 2 sampled variables, and the file lists 1"),
        ("p cnf 3 0 2\n", 1, "declares a projection"),
        ("p pcnf 3 0\n", 1, "declares a projection"),
        ("c t mc\np cnf 3 0\nc ind 1 0\n", 1, "no projection, but 'c ind' on line 3"),
        ("p cnf 3 0\nc t wmc\nc p show 1 0\n", 2, "Write 'c t pwmc'"),
        ("c t pmc\np cnf 3 0\nc p weight 1 0.9 0\n", 1, "no weights.*Write 'c t pwmc'"),
        ("p cnf 3 0\nc p show 1 0\nc p optshow 1 3 0\nc p weight -3 0.1 0\n", 3, "variable 3 has weights"),
        ("p cnf 3 0\nc p optshow 1 3 0\n", 2, "whole sampling set"),
        ("p cnf 2 1\nx1 3 0\n", 2, "above"),
    ],
)
def test_errors_name_the_line_and_cause(text, line, cause):
    with pytest.raises(InputError, match=f"line {line}: .*{cause}"):
        parse_dimacs(text)


def test_keyword_lines_have_a_limit_and_comments_do_not(monkeypatch):
    monkeypatch.setattr("samplercheck.cnf.formats.dimacs_reader.MAX_KEYWORD_BYTES", 100)
    assert parse_dimacs(CANONICAL_DIMACS + "c a long remark\n" * 20).dimensions == 3
    with pytest.raises(InputError, match="their limit"):
        parse_dimacs(CANONICAL_DIMACS + "x1 2 0\n" * 20)


def test_empty_projection_differs_from_none():
    assert parse_dimacs("p cnf 2 1\nc p show 0\n1 2 0").dimensions == 0
    assert parse_dimacs("p cnf 2 1\n1 2 0").dimensions == 2


def test_variable_names_are_parsed():
    assert parse_dimacs("c 1 Größe\nc 2$ aux var\nc 2024 edition\np cnf 2 0").names == {1: "Größe", 2: "aux var"}


@pytest.mark.parametrize(
    ("xor", "expected_mask"),
    [("x1 2 0", [0, 1, 1, 0]), ("x -1 2 0", [1, 0, 0, 1]), ("x1 -1 2 0", [1, 0, 1, 0]), ("x1 1 0", [0] * 4)],
)
def test_xor_parity(xor, expected_mask):
    assert enumerate_solutions(parse_dimacs(f"p cnf 2 1\n{xor}"))[0].tolist() == expected_mask


def test_round_trip_with_shuffled_lines_and_whitespace():
    generator = np.random.default_rng(0)
    for _ in range(200):
        formula = generate_random_formula(generator)
        subcube = (-1,) * generator.integers(2)
        lines = DimacsWriter(formula).render_bytes(subcube).decode().splitlines()
        assert int(lines[0].split()[3]) == sum(line[0] not in "pcw" for line in lines)
        generator.shuffle(lines)
        reformatted = "\n\n".join(line.replace(" ", generator.choice([" ", "\t", "  "])) for line in lines)
        assert enumerate_solutions(parse_dimacs(reformatted))[1] == pytest.approx(
            enumerate_solutions(formula.condition_on_subcube(subcube))[1]
        )


def test_corrupted_files_parse_or_raise_input_error():
    generator, outcomes = np.random.default_rng(1), set()
    for _ in range(1500):
        text = list(DimacsWriter(generate_random_formula(generator)).render_bytes().decode())
        for _ in range(3):
            text[generator.integers(len(text))] = generator.choice(list("0123456789 \n-+./eéxwcp%"))
        try:
            formula = parse_dimacs("".join(text))
        except InputError as error:
            assert "line" in str(error)
            outcomes.add("error")
        else:
            assert np.abs(formula.clauses).max(initial=0) <= formula.variable_count
            outcomes.add("read")
    assert outcomes == {"error", "read"}
