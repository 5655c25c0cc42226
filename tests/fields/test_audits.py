"""The commands on constraints on fields."""

import json
import re
import runpy
import shlex
import sys
from collections import Counter
from random import Random
from types import SimpleNamespace

import numpy as np
import pytest

import samplercheck
from samplercheck.core.packed_rows import pack_rows
from samplercheck.records.serialization import deserialize_record, serialize_record
from samplercheck.reports.renderers.html import render_html_report
from samplercheck.reports.reproduction_command import format_witness_command
from samplercheck.runtime.executor import InProcessExecutor
from samplercheck.runtime.task_runner import Deadline, TaskRunner
from samplercheck.samplers.adapter import Request
from samplercheck.samplers.formats.field_tables import read_field_samples
from samplercheck.samplers.registry import build_adapter, resolve_sampler
from samplercheck.stats.sample_split import split_calls
from tests.conftest import REPOSITORY_ROOT

EXAMPLES = REPOSITORY_ROOT / "examples" / "fields"
LEVEL = "(declare-const level (_ BitVec 32))\n(assert (and (bvsge level (_ bv0 32)) (bvsle level (_ bv16 32))))\n"
BURST = "(declare-const burst (_ BitVec 3))\n; weight 6 (bvult burst #b010)\n"
WIDE_PAIR = "(declare-const a (_ BitVec 20))(declare-const b (_ BitVec 20))"
OPTIONS = {"seed": 1, "executor": InProcessExecutor()}


def draw_skewed_levels(row_count):
    """Half are 16, so the distance is 1/2 - 1/17."""
    random = Random(1)
    return [{"level": random.choice([16, random.randrange(16)])} for _ in range(row_count)]


def test_explain_speaks_of_fields(write_script):
    path = write_script(LEVEL)
    recording = write_script("level\n" + "".join(f"{row['level']}\n" for row in draw_skewed_levels(2000)), "rows.csv")
    record = samplercheck.explain(path, recording, **OPTIONS)
    assert record.output.lower <= 1 / 2 - 1 / 17 <= record.output.upper
    assert (record.formula.dimensions, record.formula.fields) == (1, ["level"])
    text, page = str(record), render_html_report([record])
    assert re.search(r"level = 16 in (4[89]|5[012])% of samples, expected 5\.9%", text)
    [histogram] = record.fields
    assert [item.expected for item in histogram.bins] == pytest.approx([1 / 17] * 17)
    assert histogram.bins[-1].lower < 0.5 < histogram.bins[-1].upper
    assert "1 field sampled, 17 solutions" in text and "histogram of level" in page
    assert not re.search(r"\b(bits?|x\d+|literals?|subcube|variables true)\b", text + re.sub("<[^>]*>", " ", page))
    assert deserialize_record(type(record), json.loads(serialize_record(record)), "report.json") == record
    witness = shlex.split(format_witness_command(record))[-1]
    retest = samplercheck.explain(path, recording, witness=witness, **OPTIONS).witness
    assert (retest.labels, retest.confirmed) == (["level = 16"], True)


def test_mcmc_reference_finds_a_witness(write_script):
    record = samplercheck.tv(write_script(LEVEL), draw_skewed_levels(2000), ref="mcmc", locate_bias=True, **OPTIONS)
    assert 0 < record.output.lower <= 1 / 2 - 1 / 17
    assert record.witness.labels == ["level = 16"] and record.fields


@pytest.mark.parametrize(
    ("value", "description"),
    [(17, "(level = 17); it violates (bvsle level #x00000010) on line 2"), (2**32, "violates the range of level")],
)
def test_invalid_row_fails_the_gate(write_script, value, description):
    recording = write_script(f"level\n1\n{value}\n" + "".join(f"{index % 17}\n" for index in range(40)), "rows.csv")
    record = samplercheck.gate(write_script(LEVEL), f"file:{recording},shuffle=yes", max_tv=0.5, **OPTIONS)
    assert record.verdict == "fail" and record.results[0].invalid_example.line == 3
    assert description in str(record)


def test_sequential_sampler_of_an_ordered_pair_fails():
    sampler = f"py:{EXAMPLES / 'ordered_pair.py'}:sample_sequentially"
    with pytest.raises(AssertionError, match=r"Witness: a >= \d+ in \d+% of samples, expected"):
        samplercheck.assert_close(EXAMPLES / "ordered_pair.smt2", sampler, max_tv=0.1, batch=64, **OPTIONS)


@pytest.mark.slow
def test_pyvsc_example_reaches_a_verdict(capsys):
    pytest.importorskip("vsc")
    runpy.run_path(str(EXAMPLES / "audit_pyvsc.py"), run_name="__main__")
    assert re.match("Gate (passed|failed)", capsys.readouterr().out)


def find_witness(problem, table, seed):
    rows = read_field_samples(table, problem.constraints).rows
    samples = split_calls([pack_rows(rows).reshape(200, len(rows) // 200, -1)])
    runner = TaskRunner(InProcessExecutor(), Deadline())
    return problem.find_witness(runner, samples, problem.compile_distribution(), 0.05, seed)


def test_witness_names_a_relation(load_script):
    random, problem = Random(1), load_script(WIDE_PAIR)
    pairs = [(random.getrandbits(20), random.getrandbits(20)) for _ in range(2000)]
    witness = find_witness(problem, [{"a": min(pair), "b": max(pair)} for pair in pairs], 1)
    assert problem.describe_event(witness.event) == ([], ["a < b"])
    assert witness.expected == pytest.approx(0.5, abs=0.005)


@pytest.mark.slow
@pytest.mark.parametrize("script", [WIDE_PAIR + "(assert (bvult a b))", BURST])
def test_exact_samples_rarely_have_a_witness(load_script, script):
    problem = load_script(script)
    layout, exact = problem.constraints.layout, problem.compile_distribution()
    witness_count = 0
    for seed in range(60):
        table = layout.decode_rows(exact.draw((), 1000, seed))
        rows = [dict(zip(table, values, strict=True)) for values in zip(*table.values(), strict=True)]
        witness_count += find_witness(problem, rows, seed) is not None
    assert witness_count <= 6


def test_sample_follows_weights_and_conditions(write_script):
    path = write_script(BURST)
    counts = Counter(row["burst"] for row in samplercheck.sample(path, count=9000, **OPTIONS).values)
    assert [counts[value] for value in range(8)] == pytest.approx([3000] * 2 + [500] * 6, abs=150)
    rows = samplercheck.sample(path, count=800, given="1 <= burst <= 4, burst != 3", **OPTIONS).values
    assert Counter(row["burst"] for row in rows) == pytest.approx({1: 600, 2: 100, 4: 100}, abs=45)
    with pytest.raises(samplercheck.InputError, match="no solution satisfies"):
        samplercheck.sample(path, given=["burst > 7"], **OPTIONS)
    with pytest.raises(samplercheck.InputError, match="cannot be conditioned"):
        samplercheck.sample(path, lambda count, seed: [1] * count, given="burst = 1", **OPTIONS)


@pytest.mark.parametrize(
    ("script", "ref_script", "expected"),
    [
        (BURST, "(declare-const burst (_ BitVec 3))", 2 / 3 - 1 / 4),
        (BURST, "(declare-const burst (_ BitVec 3))\n; weight 11 (= burst #b111)", 2 / 3 - 2 / 18),
        ("(declare-const x Int)(assert (<= 0 x 3))", "(declare-const x Int)(assert (<= (- 6) x 1))", 3 / 4),
    ],
)
def test_reference_formula(write_script, script, ref_script, expected):
    ref_path = write_script(ref_script, "reference.smt2")
    output = samplercheck.tv(write_script(script), "waps", ref_formula=ref_path, method="output", **OPTIONS).output
    assert output.lower - 1e-9 <= expected <= output.upper + 1e-9 and output.upper - output.lower <= 0.2


def test_reference_formula_needs_the_same_fields(write_script):
    with pytest.raises(samplercheck.InputError, match="only one has burst"):
        samplercheck.tv(write_script(LEVEL), "waps", ref_formula=write_script(BURST, "other.smt2"), **OPTIONS)


def sample_by_enumeration(problem, count, seed):
    import z3

    burst, constraint = problem.fields["burst"], z3.And(problem.assertions)
    values = [value for value in range(8) if z3.simplify(z3.substitute(constraint, (burst, z3.BitVecVal(value, 3))))]
    return ({"burst": value} for value in Random(seed).choices(values, k=count))


def test_callable_receives_subcubes_as_assertions(load_script):
    problem = load_script(BURST)
    [(factor, term)] = problem.build_sampler_input().build_object(()).weights
    assert (factor, term.sexpr()) == (6, "(bvult burst #b010)")
    adapter = build_adapter(Request(resolve_sampler(sample_by_enumeration), problem))
    for subcube, expected in [((1,), {4, 5, 6, 7}), ((-1, 3), {1, 3}), ((-4, -2, -5), {4, 5})]:
        rows = adapter.draw(subcube, 64, 1)
        assert set(problem.constraints.layout.decode_rows(rows)["burst"]) == expected
        assert problem.get_support().contains_rows(rows, subcube).all()


def test_command_receives_the_script_and_prints_csv(load_script):
    problem = load_script(BURST + "(check-sat)\n")
    program = "import sys; print('burst'); print(open(sys.argv[1]).read().split('(check-sat)')[0].count('(assert'))"
    spec = resolve_sampler(f"cmd:{shlex.join([sys.executable, '-c', program])} {{smt2}}")
    adapter = build_adapter(Request(spec, problem))
    rows = np.concatenate([adapter.draw(subcube, 1, 1) for subcube in [(), (1, -4)]])
    assert problem.constraints.layout.decode_rows(rows) == {"burst": [0, 2]}


def test_one_mutated_object_is_copied_from_a_generator_and_refused_in_a_list(write_script):
    def generate_rows(count, seed):
        row = SimpleNamespace()
        for index in range(count):
            row.burst = index % 8
            yield row

    path, options = write_script(BURST), OPTIONS | {"count": 8, "call_seed": 1}
    assert {row["burst"] for row in samplercheck.sample(path, generate_rows, **options).values} == set(range(8))
    with pytest.raises(samplercheck.SamplerError, match="the same SimpleNamespace object 8 times"):
        samplercheck.sample(path, lambda count, seed: list(generate_rows(count, seed)), **options)


def test_checks_on_fields_refer_to_assertions(executor, tmp_path):
    def sample_unconditioned(problem, count, seed):
        return [{"level": level} for level in Random(seed).choices(range(17), k=count)]

    path = tmp_path / "level.smt2"
    path.write_text(LEVEL)
    record = samplercheck.explain(path, sample_unconditioned, batch=8, max_samples=1000, seed=1, executor=executor)
    assert "ignore their added assertions" in record.checks["units"].detail
    assert "unit clause" not in str(record)
