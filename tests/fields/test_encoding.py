"""The formula of a script has the script's solutions and weights."""

import math
import re
import sys
from random import Random

import numpy as np
import pytest
from pysat.solvers import Glucose4

from samplercheck.cnf.solver_support import SolverSupport
from samplercheck.core.errors import InputError
from samplercheck.core.extras import format_install_command
from tests.fields import random_constraints


def enumerate_weights(problem):
    """Return the weight of each solution, by its values, and the number of models over all variables."""
    formula, layout = problem.formula, problem.constraints.layout
    with Glucose4(
        bootstrap_with=[*formula.list_clauses(), [formula.variable_count, -formula.variable_count]]
    ) as solver:
        models = list(solver.enum_models())
    rows = np.unique(np.array(models).reshape(-1, formula.variable_count)[:, : layout.column_count] > 0, axis=0)
    table = layout.decode_rows(rows)
    for field in layout.fields:
        if field.sort == "BitVec":
            table[field.name] = [value % 2**field.width for value in table[field.name]]
    odds = 1 if formula.weights is None else formula.weights[:, 1] / formula.weights[:, 0]
    weights = np.where(rows, odds, 1.0).prod(axis=1)
    assert len(set(zip(*table.values(), strict=True))) == len(rows)
    return dict(zip(zip(*table.values(), strict=True), weights, strict=True)), len(models)


def check_random_script(load_script, seed):
    random = Random(seed)
    text, is_solution = random_constraints.generate_boolean(random, 3)
    weights = [
        (random.choice([0, 0.25, 3, 6]), *random_constraints.generate_boolean(random, 1)) for _ in range(seed % 3)
    ]
    names = list(random_constraints.DOMAINS) if weights else random.sample(list(random_constraints.DOMAINS), 3)
    comments = "".join(f"; weight {weight} {term}\n" for weight, term, _ in weights)
    problem = load_script(f"{random_constraints.DECLARATIONS}(assert {text})\n{comments}", ",".join(names))
    solutions = [
        (tuple(row[name] for name in names), weight)
        for row in random_constraints.list_assignments()
        if is_solution(row) and (weight := math.prod(factor for factor, _, evaluate in weights if evaluate(row)))
    ]
    actual_weights, model_count = enumerate_weights(problem)
    assert actual_weights == pytest.approx(dict(solutions)), text
    assert model_count == len(solutions), text


@pytest.mark.parametrize("seed", range(9))
def test_random_constraints_match_brute_force(load_script, seed):
    check_random_script(load_script, seed)


@pytest.mark.slow
def test_many_random_constraints_match_brute_force(load_script):
    for seed in range(9, 300):
        check_random_script(load_script, seed)


BYTE = "(declare-const x (_ BitVec 8))"
PAIR = "(declare-const a Int)(declare-const b Int)"


@pytest.mark.parametrize(
    ("script", "solution_count"),
    [
        (BYTE, 256),
        (f"{BYTE}(declare-const y (_ BitVec 8))(assert (= x y))", 256),
        (f"{BYTE}(declare-const unused Bool)(assert (! (= x #x07) :named fixed))(check-sat)(get-model)(exit)", 2),
        (f"(set-option :produce-unsat-cores true){BYTE}(assert (! (bvult x #x03) :named small))", 3),
        ("(define-sort Nibble () (_ BitVec 4))(declare-fun |a (;b| () Nibble)(assert (distinct |a (;b| #x1))", 15),
        (f"{BYTE}(assert (= (bvudiv x #x00) #xff))", 256),
        (f"{BYTE} ; weight of the packet\n; weight=3 x=2\n(set-info :source |; weight 0 true|)", 256),
        (f"{BYTE}\n;; Weight: 0 (bvult x #x10) ; excluded", 240),
        (f"{PAIR}(assert (< 0 a b 5))", 6),
        (f"{PAIR}(assert (<= 0 a 20))(assert (= b (* a a a)))", 21),
        (f"{PAIR}(assert (<= (- 2) a 2))(assert (<= 0 b 1))(assert (=> (> b 0) (= (div a b) 1)))", 6),
        (f"{PAIR}(assert (<= 0 a 1))(assert (= b (* a 18446744073709551616)))", 2),
        ("(declare-const p Bool)(declare-const q Bool)(declare-const r Bool)(assert ((_ at-most 1) p q r))", 4),
        ("(declare-const p Bool)(declare-const q Bool)(declare-const r Bool)(assert ((_ pbeq 3 1 2 3) p q r))", 2),
    ],
)
def test_solution_count(load_script, script, solution_count):
    weights, model_count = enumerate_weights(load_script(script))
    assert len(weights) == model_count == solution_count


def test_z3_constraints_are_a_problem(load_script):
    import z3

    length, offset = z3.Int("length"), z3.BitVec("offset", 4)
    constraints = [length > 0, length <= 2, offset < 1, offset >= -1, True]
    solver = z3.Solver()
    solver.add(constraints)
    for source in (constraints, solver, z3.And(constraints)):
        problem = load_script(source)
        assert set(enumerate_weights(problem)[0]) == {(1, 0), (2, 0), (1, 15), (2, 15)}
        assert problem.constraints.fields["offset"].is_signed
    with pytest.raises(InputError, match="constraint 1 is length; expected a Boolean"):
        load_script([length > 0, length])


def test_wide_fields_do_not_overflow(load_script):
    problem = load_script(f"{PAIR}(assert (<= 0 a {2**70}))(assert (= (+ a b) {2**69}))")
    layout = problem.constraints.layout
    pairs = [(2**70, -(2**69)), (0, 2**69), (1, 2**69)]
    rows = np.zeros((3, layout.column_count), np.bool_)
    for field, values in zip(layout.fields, zip(*pairs, strict=True), strict=True):
        rows[:, layout.get_columns(field)] = field.encode_values(values)
    assert SolverSupport(problem.formula).contains_rows(rows).tolist() == [True, True, False]
    assert list(zip(*layout.decode_rows(rows).values(), strict=True)) == pairs


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("(declare-const delay Int)(assert (> delay 0))", "the integer delay is unbounded"),
        (f"{BYTE}\n(declare-const memory (Array Int Int))", "line 2: the field memory has the sort .Array"),
        ("(declare-const ratio Real)", "the field ratio has the sort Real"),
        ("(declare-fun f (Bool) Bool)", "f is a function"),
        (f"{BYTE}(assert (exists ((y (_ BitVec 8))) (= x y)))", "quantifiers are not supported"),
        (f"{PAIR}(assert (<= 0 a b 3))(assert (> (div 5 a) 1000))", r"\(div 5 a\) can divide by zero"),
        (f"{PAIR}(assert (<= 0 a b 3))\n; weight 2 (= (mod b a) 1)", r"\(mod b a\) can divide by zero"),
        (f"{BYTE}\n\n(assert (bvult y x))", "line 3: unknown constant y"),
        (f"{BYTE}\n; weight 2 (bvult y x)\n", "line 2: unknown constant y"),
        (f"{BYTE}\n; weight 2 x", "line 2: .*not Boolean"),
        (f"{BYTE}\n; weight -2 (= x #x00)", "line 2: expected `; weight W TERM`"),
        (f"{BYTE}\n; weight 0,5 (= x #x00)", "expected `; weight W TERM`"),
        (f"{BYTE}\n; weight (= x #x00) 2", "expected `; weight W TERM`"),
        (f"{BYTE}\n; weight 2 true)(assert false", "expected `; weight W TERM`"),
        (f"{BYTE}\n(assert (= x x)", "line 2: the parenthesis"),
        (f"{BYTE}(push 1)", "the command push is not supported"),
        (f'{BYTE}(include "other.smt2")', "the command include is not supported"),
        (f"{BYTE}(exit)(assert false)", r"follows \(exit\)"),
        (BYTE + BYTE, "x is declared twice"),
        ("p cnf 1 0", "expected an SMT-LIB command"),
        ("", "declares no field"),
        ("(declare-const x (_ BitVec 2000))", "the limit is 1,024"),
        ("(declare-const x (_ BitVec 512))(assert (= (bvmul x x) x))", "the limit is 131,072"),
    ],
)
def test_invalid_script_is_refused(load_script, script, message):
    with pytest.raises(InputError, match=message):
        load_script(script)


@pytest.mark.parametrize(("module", "limit"), [("smt_parser", "MAX_TERM_COUNT"), ("bit_blasting", "MAX_GATE_COUNT")])
def test_size_limits(load_script, monkeypatch, module, limit):
    monkeypatch.setattr(f"samplercheck.fields.{module}.{limit}", 2)
    with pytest.raises(InputError, match=r"limit (is|of) 2"):
        load_script(f"{BYTE}(assert (bvult x #x33))")


def test_weight_needs_its_fields_sampled(load_script):
    with pytest.raises(InputError, match="line 2 depends on y, so --sampling-set must list it"):
        load_script(f"{BYTE}(declare-const y Bool)\n; weight 2 y", "x")


def test_missing_z3_gives_the_install_command(load_script, monkeypatch):
    monkeypatch.setitem(sys.modules, "z3", None)
    with pytest.raises(InputError, match=re.escape(format_install_command("smt"))):
        load_script(BYTE)


@pytest.mark.parametrize(
    "line",
    [
        '(assert (! true :named |a\\| |)) (set-option :regular-output-channel "{}") (echo "x") (assert |b\\| |))',
        '(assert (and (not true)\x01 (set-option :regular-output-channel "{}")))',
        "(assert (! true :named #| ( | ( | |# a)) (assert false) (assert (= x #| ) | ) | |# x))",
        '; weight 2 (and (not true)# (set-option :regular-output-channel "{}"))',
    ],
)
def test_lexical_error_cannot_make_z3_execute_a_command(load_script, tmp_path, line):
    output_path = tmp_path / "output.txt"
    with pytest.raises(InputError, match=r"line 2: (invalid SMT-LIB token|\| is not closed)"):
        load_script(f"{BYTE}\n{line.format(output_path)}")
    assert not output_path.exists()


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("(= ((_ repeat 10000) x) ((_ repeat 10000) (bvneg x)))", "term of width 80,000"),
        ("(= #b1 (bvredor ((_ int2bv 100000) 1)))", "line 1: a term has a width of at least 100000"),
        ("(bvsmul_noudfl ((_ repeat 100) x) ((_ repeat 100) x))", "squared widths"),
        (f"(< (bv2nat x) {'9' * 5000})", "can exceed the limit"),
    ],
    ids=["width", "width index", "overflow predicate", "numeral"],
)
def test_oversized_term_is_refused(load_script, term, message):
    with pytest.raises(InputError, match=message):
        load_script(f"{BYTE}(assert {term})")
