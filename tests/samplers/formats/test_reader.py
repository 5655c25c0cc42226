"""Every form of the same configurations gives the same rows."""

import json
from pathlib import Path

import numpy as np
import pytest

from samplercheck import InputError
from samplercheck.core.errors import SampleFormatError
from samplercheck.samplers.formats.reader import ReadOptions, read_samples

NAMED = "c 1 c\nc 2 Lamp\nc 3 Fan\np cnf 3 1\n1 2 3 0\n"
EXPECTED = [[1, 0, 1], [0, 1, 1], [1, 0, 0], [1, 0, 0]]
ROOTED = "c 1 Root\nc 2 Lamp\nc 3 Fan\np cnf 3 1\n1 0\n"

TEXTS = {
    "header": "Fan,c,Lamp\n1,1,0\n1,0,1\n0,1,0\n0,1,0\n",
    "header like a comment": "c,Fan,Lamp\n1,1,0\n0,1,1\n1,0,0\n1,0,0\n",
    "savetxt": "# Fan c Lamp\n1.0 1.0 0.0\n1.0 0.0 1.0\n0.0 1.0 0.0\n0.0 1.0 0.0\n",
    "pandas": ",Fan,c,Lamp\n0,True,True,False\n1,True,False,True\n2,False,True,False\n3,False,True,False\n",
    "pandas positions": ",0,1,2\n0,1,0,1\n1,0,1,1\n2,1,0,0\n3,1,0,0\n",
    "variable numbers": "3,1,2\n1,1,0\n1,0,1\n0,1,0\n0,1,0\n",
    "excel": 'sep=;\nLamp test;;\n;;\n"FAN";"c";"Lamp";\nTRUE;TRUE;FALSE;\n1;0;1;\n\n0;1;0;\n0;1;0;\n',
    "featjar": "Configuration;c;Lamp;Fan\n0;+;-;+\n1;-;+;+\n2;+;-;-\n3;+;-;-\n",
    "r": '"Fan"\t"c"\t"Lamp"\n"1"\t1\t1\t0\n"2"\t1\t0\t1\n"3"\t0\t1\t0\n"4"\t0\t1\t0\n',
    "counts": "c,Lamp,Fan,energy,Num Occurrences\n1,-1,1,0.5,1\n-1,1,1,2,1\n1,1,1,2,0\n1,-1,-1,3,2\n",
    "transposed": "Feature;p1;p2;p3;p4\nFan;X;X;;\nc;X;;X;X\nLamp;;X;;\n",
    "no header": "True,False,True\nFalse,True,True\nTrue,False,False\nTrue,False,False\n",
    "index only": "1,1,0,1\n2,0,1,1\n3,1,0,0\n4,1,0,0\n",
    "title only": "My samples\n1,0,1\n0,1,1\n1,0,0\n1,0,0\n",
    "feature lists": "Fan c\nLamp, Fan\n\nc\nc -Lamp\n",
    "spl conqueror": "".join(f'prefix "root%;%{names}%;%" postfix\n' for names in ("c%;%Fan", "Lamp%;%Fan", "c", "c")),
    "wrapped": "s SATISFIABLE\nv 1 -2\nv 3 0\nc next\nv -1 2 3\nv 0\nv 1\nv -2 -3 0\nv 1 -2 -3 0\n",
    "json bits": json.dumps(EXPECTED, indent=1),
    "json lines": "[1, -2, 3]\n[3, 2, -1]\n[1, -2, -3]\n[1, -2, -3]\n",
    "json names": '[["c", "Fan"], ["Lamp", "Fan"], ["c"], ["c"]]',
    "json records": json.dumps([{"Fan": bool(fan), "c": c, "Lamp": lamp} for c, lamp, fan in EXPECTED]),
}


@pytest.fixture
def read_source(load_test_problem):
    def read_with_options(source, formula=NAMED, **options):
        if isinstance(source, str):
            Path("rows.txt").write_text(source)
            source = Path("rows.txt")
        return read_samples(source, load_test_problem(formula), ReadOptions(**options), np.random.default_rng(0))

    return read_with_options


@pytest.mark.parametrize("name", TEXTS)
def test_text_forms_give_the_same_rows(read_source, name):
    assert read_source(TEXTS[name]).rows.tolist() == EXPECTED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b,d\n1,0,1\n", "has no variable name"),
        ("c,Lamp,Fan\n1,0,1\n1,,1\n", "line 3, column 'Lamp' has ''"),
        ("c,Lamp,Fan\n1,0,1\n1,1\n", "line 3 has 2 values, not 3"),
        ("c,Lamp,Fan\n+,0,-\n", "unassigned"),
        ("c,Lamp,Fan,fan\n1,0,1,0\n", "name the same variable"),
        ("c,Lamp,Fan,count,freq\n1,0,1,2,2\n", "count=NAME"),
        ("c;Lamp;Fan;count\n1;0;1;1.000\n", "without separators"),
        ("c,Lamp,Fan,count\n1,0,1,999999999999\n", "the limit"),
        ("c,Lamp,Fan\n", "only a header"),
        ("N;Fan;c;Lamp\n-;;;\n0;+;+;-\n1;+;-;+\n2;-;+;-\n", "line 1 names variables"),
        ("1,#N/A,1\n1,0,1\n", "line 1"),
        ("Fan Lump\nFan\n", "Did you mean 'Lamp'"),
        ("1 3\n2\n", "format=features"),
        ("v 1 -2\nv 3 0\nv 1 -2\n", "line 3: variable 3 is missing"),
        ("[[1, 0, 1], [1, 0", "not valid JSON"),
        ('[{"c": 1, "Lamp": 0, "Fan": 1}, {"c": 1}]', "row 2, column 'Lamp'"),
        ('{"type": "SampleSet"}', "not a valid dimod SampleSet"),
    ],
)
def test_malformed_or_ambiguous_text_is_rejected(read_source, text, message):
    with pytest.raises(SampleFormatError, match=message):
        read_source(text)


@pytest.mark.parametrize(
    ("text", "variable_count"),
    [("01\n00\n01\n", 2), ("0,1\n1,1\n1,0\n", 2), ("0, -1\n1, 1\n2, 1\n", 1), ("0\n1\n1\n", 1)],
)
def test_first_row_of_numbers_is_not_taken_for_a_header(read_source, text, variable_count):
    assert len(read_source(text, f"p cnf {variable_count} 0\n").rows) == 3


def test_missing_column_is_computed_only_if_determined(read_source):
    samples = read_source("Fan,Lamp,seconds\n1,0,2.5\n", ROOTED)
    assert samples.rows.tolist() == [[1, 0, 1]]
    assert "ignored: seconds" in samples.notes[0] and "computed from the others: Root" in samples.notes[1]
    with pytest.raises(InputError, match="do not determine: Fan"):
        read_source("Root,Lamp\n1,0\n", ROOTED)


def test_options_resolve_ambiguous_lists(read_source):
    with pytest.raises(SampleFormatError, match="unlisted=computed"):
        read_source("Lamp\nFan\n", ROOTED)
    assert read_source("Lamp\nFan\n", ROOTED, unlisted="computed").rows.tolist() == [[1, 1, 0], [1, 0, 1]]
    assert read_source("Lamp\nFan\n", ROOTED, unlisted="false").rows.tolist() == [[0, 1, 0], [0, 0, 1]]
    free_formula = "c 1 Lamp\nc 2 Fan\np cnf 2 0\n"
    with pytest.raises(SampleFormatError, match="line 2 is blank"):
        read_source("Lamp\n\nFan\n", free_formula)
    assert read_source("1 0\n\nFan\n", free_formula, format="features").rows.tolist() == [[1, 0], [0, 0], [0, 1]]
    assert "Heater" in read_source("Lamp Heater\nFan\n", unknown="ignore").notes[0]
    assert len(read_source("c,Lamp,Fan,n\n1,0,1,5\n", count_label="n").rows) == 5


def test_directory_has_one_configuration_in_each_file(read_source):
    Path("configs/2").mkdir(parents=True)
    Path("configs/1.config").write_text('CONFIG_c=y\n# CONFIG_Lamp is not set\nCONFIG_Fan="fast"\nCONFIG_OTHER=m\n')
    Path("configs/2/.config").write_text("Lamp\nFan\n")
    Path("configs/9.xml").write_text('<configuration><feature manual="selected" name="c"/></configuration>')
    Path("configs/10.txt").write_text("v 1 -2\nv -3 0\n")
    Path("configs/.DS_Store").write_bytes(b"\0")
    samples = read_source(Path("configs"))
    assert samples.rows.tolist() == EXPECTED and "CONFIG_OTHER" in samples.notes[0]


def test_npy_is_read_without_pickle(read_source):
    np.save("rows.npy", np.array(EXPECTED) * 2 - 1)
    assert read_source(Path("rows.npy")).rows.tolist() == EXPECTED
    np.save("rows.npy", np.array(EXPECTED, dtype=object))
    with pytest.raises(SampleFormatError, match="allow_pickle=False"):
        read_source(Path("rows.npy"))


@pytest.mark.parametrize("vartype", ["SPIN", "BINARY"])
@pytest.mark.parametrize("is_packed", [False, True])
def test_dimod_sample_set_is_matched_by_label(read_source, vartype, is_packed):
    dimod = pytest.importorskip("dimod")
    values = np.array(EXPECTED)[:3, ::-1]
    sample_set = dimod.SampleSet.from_samples(
        (values, ["Fan", "Lamp", "c"]), "BINARY", energy=0, num_occurrences=[1, 1, 2]
    ).change_vartype(vartype)
    assert read_source(sample_set).rows.tolist() == EXPECTED
    assert read_source(json.dumps(sample_set.to_serializable(pack_samples=is_packed))).rows.tolist() == EXPECTED


def test_data_frame_is_matched_by_label(read_source):
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame(EXPECTED, columns=["c", "Lamp", "Fan"]).astype({"Fan": bool})
    assert read_source(frame[["Fan", "c", "Lamp"]]).rows.tolist() == EXPECTED
    assert read_source(pandas.DataFrame(EXPECTED)).rows.tolist() == EXPECTED


@pytest.mark.parametrize(
    ("text", "line_number"),
    [
        ("c comment\n1 2 3 0\n\n-1 -2 -3 0\n", 4),
        ("0, 1 2 3\n1, -1 -2 -3\n", 2),
        ("1 2 3 0:3\n\n-1 -2 -3 0:1\n", 3),
        ("log\n#START_SAMPLES\n3,1**\n#END_SAMPLES\n#START_SAMPLES\n\n1,000\n#END_SAMPLES\n", 7),
        ("start\n101\nend\nstart\n000\nend\n", 5),
        ("101\n\n000\n", 3),
        ("1,0,1\n,,\n0,0,0\n", 3),
        ("v 1 2\nv 3 0\nv -1\nv -2 -3 0\n", 3),
        ("Title\nc,Lamp,Fan,count\n1,0,1,4\n0,0,0,1\n", 4),
        ("Fan\n\n-Fan -Lamp -c\n", 3),
        ("[[1, 0, 1], [0, 0, 0]]", None),
    ],
)
def test_first_invalid_row_has_its_line_number(make_adapter, text, line_number):
    Path("rows.txt").write_text(text)
    actual_line_number, row = make_adapter("file:rows.txt,shuffle=no", NAMED).first_invalid_row
    assert actual_line_number == line_number and not row.any()


def test_mostly_invalid_table_without_names_gets_a_hint(make_adapter):
    Path("rows.txt").write_text("0,1,1\n0,0,1\n1,1,1\n")
    assert "column order may be wrong" in make_adapter("file:rows.txt,shuffle=no", ROOTED).note


@pytest.mark.parametrize(
    "text",
    [
        '"c","Lamp","Fan"\n"X","",""\n"","",""\n"","X","X"\n',
        "c|Lamp|Fan\nX||\n||\n|X|X\n",
        "c;Lamp;Fan;\nX;;;\n;;;\n;X;X;\n",
        "c, Lamp, Fan\n X, , \n , , \n , X, X\n",
    ],
)
def test_table_of_marks_keeps_its_empty_rows(read_source, text):
    assert read_source(text).rows.tolist() == [[1, 0, 0], [0, 0, 0], [0, 1, 1]]


def test_empty_rows_of_other_tables_are_skipped(read_source):
    samples = read_source("c;Lamp;Fan\n1;0;0\n;;\n0;1;1\n;;\n")
    assert samples.rows.tolist() == [[1, 0, 0], [0, 1, 1]]
    assert samples.line_numbers.tolist() == [2, 4]


@pytest.mark.parametrize("text", ["v 1\nv 0\nv 1\nv 0\n", "1\n1\n", "a\nX\nX\n"])
def test_terminator_of_one_literal_is_not_a_row(read_source, text):
    assert read_source(text, "c 1 a\np cnf 1 0\n").rows.tolist() == [[1], [1]]


def test_single_column_of_marks_keeps_its_empty_cells(read_source):
    assert read_source('a\nX\n""\n', "c 1 a\np cnf 1 0\n").rows.tolist() == [[1], [0]]


def test_quoted_name_with_a_space_is_not_a_transposed_row(read_source):
    samples = read_source('"a","b c"\n"b c"\n', "c 1 a\nc 2 b c\np cnf 2 0\n")
    assert samples.rows.tolist() == [[1, 1], [0, 1]]


def test_name_e_is_not_an_exponent(read_source):
    assert read_source("Feature,p1,p2\ne,1,1\na,0,1\n", "c 1 a\nc 2 e\np cnf 2 0\n").rows.tolist() == [[0, 1], [1, 1]]


def test_truncated_npy_header_is_a_format_error(read_source):
    Path("rows.npy").write_bytes(b"\x93NUMPY\x01\x00\x0a\x00{'shape':(")
    with pytest.raises(SampleFormatError, match=r"not a \.npy array"):
        read_source(Path("rows.npy"))


@pytest.mark.parametrize("word", [1.5, -1, 2**32])
def test_packed_sample_set_rejects_an_invalid_word(read_source, word):
    document = {
        "type": "SampleSet",
        "variable_labels": ["c", "Lamp", "Fan"],
        "vectors": {"num_occurrences": {"data": [1]}},
        "sample_data": {"data": [[word]]},
    }
    with pytest.raises(SampleFormatError, match="unsigned 32-bit"):
        read_source(json.dumps(document))
