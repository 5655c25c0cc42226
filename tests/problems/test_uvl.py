import itertools
import random
import sys
from pathlib import Path

import numpy as np
import pytest
from pysat.solvers import Solver

from samplercheck.cnf import clause_encoder
from samplercheck.core.errors import InputError
from samplercheck.problems.loaders.registry import load_problem
from tests.support.text_mutation import mutate_text

EXAMPLE_PATH = Path(__file__).parents[2] / "examples" / "web_server.uvl"
TREE = "features\n\tR\n\t\t{}\n\t\t\ta\n\t\t\tb\n\t\t\tc\n\t\t\td\n\t\t\te\n"
FREE_TREE = TREE.format("optional")
ASSIGNMENTS = list(itertools.product([False, True], repeat=5))


@pytest.fixture
def load_model(tmp_path):
    pytest.importorskip("uvl.UVLPythonParser")

    def load_text(text, **options):
        path = tmp_path / "model.uvl"
        path.write_text(text)
        return load_problem(path, None, compile_timeout=1, **options)

    return load_text


@pytest.fixture(params=["direct", "auxiliary"])
def encoding(request, monkeypatch):
    if request.param == "auxiliary":
        monkeypatch.setattr(clause_encoder, "_MAX_DISTRIBUTED_CLAUSES", 1)
        monkeypatch.setattr(clause_encoder, "_MAX_BINOMIAL_LITERALS", -1)


def list_solutions(problem):
    """Return one entry per full solution, so an undetermined auxiliary variable gives a duplicate."""
    formula = problem.formula
    with Solver(bootstrap_with=[*formula.list_clauses(), [formula.variable_count, -formula.variable_count]]) as solver:
        return sorted(tuple(literal > 0 for literal in model[1 : problem.dimensions]) for model in solver.enum_models())


@pytest.mark.parametrize(
    ("keyword", "counts"),
    [
        ("optional", range(6)),
        ("mandatory", [5]),
        ("or", range(1, 6)),
        ("alternative", [1]),
        ("[2]", [2]),
        ("[0]", [0]),
        ("[2..3]", [2, 3]),
        ("[4..*]", [4, 5]),
        ("[0..9]", range(6)),
        ("[6..*]", []),
    ],
)
def test_group_matches_enumeration(load_model, encoding, keyword, counts):
    assert list_solutions(load_model(TREE.format(keyword))) == [row for row in ASSIGNMENTS if sum(row) in counts]


@pytest.mark.parametrize(
    ("constraint", "predicate"),
    [
        ("!a & b | c => d <=> e", lambda a, b, c, d, e: (not ((not a and b) or c) or d) == e),
        ("a | b & c | d & !e", lambda a, b, c, d, e: a or (b and c) or (d and not e)),
        ("!(a <=> (b <=> c & d)) | e", lambda a, b, c, d, e: a != (b == (c and d)) or e),
        ('"a" | !a', lambda *_: True),
    ],
)
def test_constraint_matches_enumeration(load_model, encoding, constraint, predicate):
    problem = load_model(f"{FREE_TREE}constraints\n\t{constraint}")
    assert list_solutions(problem) == [row for row in ASSIGNMENTS if predicate(*row)]


def test_comments_and_attributes_lose_no_constraint(load_model):
    tree = FREE_TREE.replace("\tc", """\tBoolean c {url 'http://x', doc "A.", cost 3, constraint "c" => d} // note""")
    text = f"\n/* 1\n */\nnamespace N\ninclude\n\tBoolean.*\n{tree} \nconstraints\n\t/* 2 */\n\ta\n// 3\n\tb /* 4 */\n"
    assert list_solutions(load_model(text)) == [row for row in ASSIGNMENTS if row[0] and row[1] and row[2] <= row[3]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no 'features' section"),
        (FREE_TREE.replace("\tc", "\tInteger c"), "line 6: the Integer feature c is beyond the Boolean level"),
        (FREE_TREE.replace("\tc", "\tc cardinality [1..3]"), "feature cardinality of c is beyond"),
        (FREE_TREE + "constraints\n\ta => sum(cost) < 3", r"line 10: the comparison sum\(cost\) < 3 is beyond"),
        ("imports\n\tparts.Engine as E\n" + FREE_TREE, r"imports are not supported \(parts.Engine\)"),
        (FREE_TREE + "constraints\n\ta => z", "line 10: the constraint uses z, which is not a feature"),
        (FREE_TREE + "constraints\n\ta => => b\n\tc", "line 10: invalid UVL syntax"),
        (FREE_TREE + "constraints\n\t~a", "line 10: invalid UVL syntax"),
        (FREE_TREE + "constraints\n\ta\nb", "line 11: invalid UVL syntax"),
        (FREE_TREE + "/* constraints", "line 9: this comment has no closing"),
        (FREE_TREE.replace("\tc", "\ta"), "line 6: the feature a is declared twice"),
        (FREE_TREE + "\t\t\t\tor\n\t\t\t\t\tf\n\t\t\t  g", "line 11: the indentation differs"),
        (FREE_TREE.replace("\ta", "\tType"), 'as a feature name, write "Type"'),
        (TREE.format("[3..2]"), "exceeds its maximum"),
    ],
)
def test_unsupported_model_raises_input_error(load_model, text, message):
    with pytest.raises(InputError, match=message):
        load_model(text)


def test_example_has_named_features_and_constraints(load_model):
    problem = load_model(EXAMPLE_PATH.read_text())
    assert len(list_solutions(problem)) == 31
    for features, expected in [
        ("", "Server is the root feature"),
        ("Server", "Storage is mandatory under Server"),
        ("Server Storage", "the alternative group of Storage: Memory, Disk"),
        ("Server Storage Disk Token", "Token requires its parent Auth"),
        ("Server Storage Memory Auth Token Logging", "Logging & Auth => Disk"),
    ]:
        row = np.isin(list(problem.names.values()), features.split())
        assert problem.find_violation(row).description == expected
    assert load_model(EXAMPLE_PATH.read_text(), sampling_set="Client Certificate,TLS").variables == [9, 5]


def test_two_models_are_aligned_by_feature_name(load_model):
    problem = load_model(FREE_TREE)
    reordered = load_model(FREE_TREE.replace("\t\t\ta\n", "") + "\t\t\ta\n")
    assert reordered.align_columns(problem).describe_subcube(range(1, 7)) == list("Rabcde")
    with pytest.raises(InputError, match="only one has variable z"):
        load_model(FREE_TREE.replace("\ta", "\tz")).align_columns(problem)


def test_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.delitem(sys.modules, "samplercheck.cnf.formats.uvl_reader", raising=False)
    monkeypatch.setitem(sys.modules, "antlr4", None)
    with pytest.raises(InputError, match=r"pip install .*'samplercheck\[uvl\]'"):
        load_problem(EXAMPLE_PATH, None, compile_timeout=1)


def generate_constraint(generator, depth):
    """Return UVL text with only the necessary parentheses, its truth table, and its operator's precedence."""
    if not depth:
        column = generator.randrange(5)
        return "abcde"[column], np.array(ASSIGNMENTS)[:, column], 0
    operators = [("!", None), ("&", np.logical_and), ("|", np.logical_or), ("=>", np.less_equal), ("<=>", np.equal)]
    precedence = generator.randrange(len(operators))
    symbol, function = operators[precedence]
    left, left_values, left_precedence = generate_constraint(generator, depth - 1)
    left = f"({left})" if left_precedence > precedence else left
    if function is None:
        return f"!{left}", ~left_values, precedence
    right, right_values, right_precedence = generate_constraint(generator, generator.randrange(depth))
    right = f"({right})" if right_precedence >= precedence else right
    return f"{left} {symbol} {right}", function(left_values, right_values), precedence


def test_random_constraints_match_their_truth_tables(load_model, encoding):
    generator = random.Random(1)
    for _ in range(30):
        constraint, values, _ = generate_constraint(generator, 4)
        problem = load_model(f"{FREE_TREE}constraints\n\t{constraint}\n")
        assert list_solutions(problem) == list(itertools.compress(ASSIGNMENTS, values)), constraint


def test_mutated_model_is_parsed_or_raises_input_error(load_model):
    generator, error_count = random.Random(1), 0
    for _ in range(100):
        try:
            assert load_model(mutate_text(EXAMPLE_PATH.read_text(), generator, ["/*", "//", "\n\t", "or"])).dimensions
        except InputError as error:
            assert "model.uvl" in str(error)
            error_count += 1
    assert 50 < error_count < 100


def test_counter_limit_applies_to_all_groups_together(load_model, monkeypatch):
    monkeypatch.setattr("samplercheck.cnf.formats.uvl_reader.MAX_COUNTER_SIZE", 11)
    assert load_model(TREE.format("[2]")).dimensions == 6
    with pytest.raises(InputError, match=r"line 9: .* the limit, 11"):
        load_model(TREE.format("[2]") + "\t\talternative\n\t\t\tf\n\t\t\tg\n")


def test_plain_clauses_equal_their_parenthesized_form(load_model):
    constraints = ["a | b", "!a => !b | c", "a & b => c", '"a"=>d', "!e", "a | !a", "b|!c|d"]
    plain, parenthesized = (
        load_model(FREE_TREE + "constraints\n" + "".join(map(template.format, constraints))).formula
        for template in ("\t{}\n", "\t({})\n")
    )
    assert plain.list_clauses() == parenthesized.list_clauses()
    assert plain.clause_labels[-1] == "b|!c|d"


def test_line_inside_parentheses_is_not_a_constraint(load_model):
    formula = load_model(FREE_TREE + "constraints\n\ta\n\t!(\n\tb | c\n\t)\n").formula
    assert formula.list_clauses()[-3:] == [[2], [-3], [-4]]


@pytest.mark.parametrize(
    ("line", "message"), [("a | f", "uses f, which is not a feature"), ("(" * 501 + "a", "the limit is 500")]
)
def test_later_constraint_error_names_its_line(load_model, line, message):
    with pytest.raises(InputError, match=f"line 11: .*{message}"):
        load_model(f"{FREE_TREE}constraints\n\ta\n\t{line}\n")
