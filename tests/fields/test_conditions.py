"""The text, the rows, the subcubes and the SMT-LIB term of a condition agree."""

import itertools
from random import Random

import numpy as np
import pytest

from samplercheck.core.errors import InputError
from samplercheck.core.field_layout import Field, FieldLayout
from samplercheck.core.subcube import match_subcube
from samplercheck.fields.condition_parser import parse_condition, split_conditions
from samplercheck.fields.conditions import Condition, FieldValues, merge_conditions
from samplercheck.fields.subcube_conditions import convert_subcube

FIELDS = {
    field.name: field
    for field in (
        Field("mode", "Bool", 1),
        Field("level", "BitVec", 3),
        Field("offset", "BitVec", 3, is_signed=True),
        Field("a-b c", "Int", 2, is_signed=True),
        Field("mod", "Int", 1),
    )
}
LAYOUT = FieldLayout(tuple(FIELDS.values()))
ROWS = np.array([(*values, *[False] * 3) for values in itertools.product((False, True), repeat=10)])
VALUES = FieldValues(LAYOUT, ROWS)


def generate_condition(random):
    field, other = random.sample(list(FIELDS.values()), 2)
    lower, upper = sorted(random.randint(-5, 8) for _ in range(2))
    bounds = random.choice([(lower, upper), (lower, lower), (None, upper), (lower, None), (0, 0), (None, -1)])
    quantity = random.choice([{}, {}, {"subtrahend": other}, {"modulus": random.choice([2, 3, 4, 8, 16])}])
    condition = Condition(field, *bounds, **quantity)
    return condition.negate() if random.random() < 0.4 else condition


@pytest.mark.parametrize("seed", range(2))
def test_text_and_subcubes_match_the_same_rows(seed):
    random = Random(seed)
    for _ in range(150):
        condition = generate_condition(random)
        expected = condition.match_values(VALUES)
        assert (condition.negate().match_values(VALUES) == ~expected).all(), condition
        assert (parse_condition(str(condition), FIELDS).match_values(VALUES) == expected).all(), condition
        if (subcubes := condition.list_subcubes(LAYOUT)) is not None:
            assert (sum(match_subcube(ROWS, subcube).astype(int) for subcube in subcubes) == expected).all(), condition


def test_merged_conditions_match_the_same_rows():
    random = Random(3)
    candidates = [generate_condition(random) for _ in range(400)]
    for _ in range(1000):
        field = random.choice(list(FIELDS.values()))
        conditions = random.sample([item for item in candidates if item.field is field], 3)
        assert (VALUES.match_event(merge_conditions(conditions)) == VALUES.match_event(conditions)).all(), conditions
    nested_conditions = [parse_condition(text, FIELDS) for text in ("level mod 4 >= 2", "level >= 4")]
    assert list(map(str, merge_conditions(nested_conditions))) == ["level >= 6"]


def test_terms_match_the_same_rows():
    import z3

    constants = [z3.Bool("mode"), z3.BitVec("level", 3), z3.BitVec("offset", 3), z3.Int("a-b c"), z3.Int("mod")]
    declarations, random = dict(zip(FIELDS, constants, strict=True)), Random(1)
    for _ in range(60):
        condition = generate_condition(random)
        [term] = z3.parse_smt2_string(f"(assert {condition.render_term()})", decls=declarations)
        for index in random.sample(range(len(ROWS)), 3):
            values = [int(VALUES[field][index]) for field in FIELDS.values()]
            values[0] = bool(values[0])
            pairs = [(item, item.sort().cast(value)) for item, value in zip(constants, values, strict=True)]
            assert bool(z3.simplify(z3.substitute(term, *pairs))) == condition.match_values(VALUES)[index], condition


def test_subcubes_become_equivalent_conditions(load_script):
    problem = load_script("(declare-const x (_ BitVec 4))(declare-const y Int)(assert (<= (- 4) y 3))")
    rows = np.array([(*values, False, False) for values in itertools.product((False, True), repeat=7)])
    values, random = FieldValues(problem.constraints.layout, rows), Random(2)
    for _ in range(100):
        subcube = tuple(random.choice((-1, 1)) * column for column in random.sample(range(1, 8), random.randint(1, 6)))
        assert (values.match_event(convert_subcube(problem.constraints, subcube)) == match_subcube(rows, subcube)).all()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("level=0x3", "level = 3"),
        ("offset == 3'b111", "offset = -1"),
        ("2<level<6", "3 <= level <= 5"),
        ("level>offset", "level > offset"),
        ("!mode", "mode = false"),
        ("mode", "mode = true"),
        ("level % 4 != 0", "level mod 4 != 0"),
    ],
)
def test_other_spellings(text, expected):
    assert str(parse_condition(text, FIELDS)) == expected


@pytest.mark.parametrize(
    "text", ["level", "3", "level = 1.5", "lvl = 1", "level mod 0 = 0", "1 < level > 2", "level +", "-offset > 1"]
)
def test_malformed_condition_is_refused(text):
    with pytest.raises(InputError, match=r"is not a (condition|sampled field)"):
        parse_condition(text, FIELDS)


def test_separators_inside_terms_and_names_are_kept():
    assert split_conditions("a < b and |x, y| = 1, (not (and p q)) && c") == [
        "a < b",
        "|x, y| = 1",
        "(not (and p q))",
        "c",
    ]
