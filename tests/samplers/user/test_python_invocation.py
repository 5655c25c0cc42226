"""The options that a `py:` sampler receives, and the rows that it returns."""

import json
from pathlib import Path

import pytest

import samplercheck
from samplercheck import InputError
from samplercheck.config.samplers import read_sampler
from samplercheck.config.yaml_nodes import read_yaml_document
from samplercheck.problems.loaders.registry import load_problem
from samplercheck.samplers.adapter import Request
from samplercheck.samplers.registry import build_adapter
from samplercheck.samplers.spec import SamplerSpec
from samplercheck.session.errors import SamplerCallError

OPTION_LOGGER = """
import pathlib
def Draw(cnf, count, seed, **options):
    pathlib.Path("received").write_text(repr(options))
    return [[1, 2]]
def draw_typed(cnf, count, seed, uniform=True, label: str = "", mode="fast", num_sweeps=1):
    return Draw(cnf, count, seed, uniform=uniform, label=label, mode=mode)
"""


@pytest.fixture
def get_received_options(make_adapter):
    def call_sampler(spec):
        make_adapter(spec, "pair").draw((), 1, 1)
        return Path("received").read_text()

    Path("Mine.py").write_text(OPTION_LOGGER)
    return call_sampler


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Draw,a=false,b=True,c=null,T=1e-3,t=007", {"a": False, "b": True, "c": None, "T": 0.001, "t": 7}),
        ("Draw,a='1',b='x,y=2',c=it's,d=1#2,e=a-b", {"a": "1", "b": "x,y=2", "c": "it's", "d": "1#2", "e": "a-b"}),
        ("Draw,a=[false, 1, x],b=(0.1,2),c=-inf", {"a": [False, 1, "x"], "b": (0.1, 2), "c": -float("inf")}),
        ("draw_typed,uniform=no,label=1.10,mode=off", {"uniform": False, "label": "1.10", "mode": "off"}),
    ],
)
def test_command_line_options_keep_names_and_types(get_received_options, text, expected):
    assert get_received_options(f"py:Mine:{text}") == repr(expected)


@pytest.mark.parametrize("template", ["{{name: 'py:Mine:Draw', {}}}", "'py:Mine:Draw': {{{}}}"])
def test_yaml_options_keep_names_and_types(get_received_options, template):
    options = "num_sweeps: 1, Flag: false, a: '10', b: [1, '2', x y, [true]], c: ~, d: 'x,y=1', e: {K_1: 1e-2}, f: ''"
    Path("sampler.yaml").write_text(template.format(options))
    expected = {"num_sweeps": 1, "Flag": False, "a": "10", "b": [1, "2", "x y", [True]], "c": None, "d": "x,y=1"}
    spec = read_sampler(read_yaml_document("sampler.yaml"), "test").spec
    assert get_received_options(str(spec)) == repr(expected | {"e": {"K_1": 0.01}, "f": ""})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("draw_typed,num-sweeps=3", "no option 'num-sweeps'. Did you mean 'num_sweeps'"),
        ("draw_typed,uniform=flase", "must be true or false"),
        ("draw_typed,seed=1", "multiple values for argument 'seed'"),
        ("Draw,uniform=no", "ambiguous"),
    ],
)
def test_an_invalid_option_is_an_input_error(get_received_options, text, message):
    with pytest.raises(InputError, match=message):
        get_received_options(f"py:Mine:{text}")


def test_a_sorted_generator_is_subsampled_at_random(load_test_problem, single_worker_pool):
    rows = "random.Random(seed).choices([[1, 2], [-1, 2], [1, -2]], k=3 * count)"
    Path("mine.py").write_text(f"import random\ndef draw(cnf, count, seed): yield from sorted({rows})")
    record = samplercheck.tv(
        load_test_problem("pair").path, "py:mine:draw", method="output", seed=1, executor=single_worker_pool
    )
    assert record.output.lower == 0 and record.output.upper < 0.3


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("([1, 2 * (-1) ** (n < 99)] for n in itertools.count())", "more than 131,072 rows in sorted order"),
        ("[[]] * count", "returned 16 empty rows;"),
        ("[[1, 2]] * count + [[]]", "returned 1 empty rows among 17"),
        ("([1, int('x')] for _ in range(count))", "raised ValueError"),
    ],
)
def test_unusable_rows_are_reported(make_adapter, expression, message):
    Path("mine.py").write_text(f"import itertools\ndraw = lambda cnf, count, seed: {expression}")
    with pytest.raises(SamplerCallError, match=message):
        make_adapter("py:mine:draw", "pair").draw((), 16, 1)


UNDECLARED_PARAMETERS = """
import types, numpy as np
class Annealer:
    parameters = {"beta_min": []}
    def sample_ising(self, h, J, **parameters):
        return self.sample(list(h), **parameters)
    def sample(self, bqm, num_reads=1, seed=None, spin=1, **ignored):
        assert seed == 7
        spins = np.full((num_reads, len(bqm)), spin)
        record = types.SimpleNamespace(sample=spins, num_occurrences=np.ones(num_reads, int))
        return types.SimpleNamespace(variables=bqm, record=record)
"""


def test_a_dimod_sampler_receives_parameters_that_only_its_signature_declares():
    Path("mine.py").write_text(UNDECLARED_PARAMETERS)
    Path("model.json").write_text(json.dumps({"n": 2, "edges": [[0, 1, 0.5]], "fields": [0, 0]}))
    model = load_problem("model.json", None, compile_timeout=1)
    sampler = build_adapter(Request(SamplerSpec.parse("py:mine:Annealer,spin=-1"), model))
    assert sampler.draw((), 5, 7).tolist() == [[False, False]] * 5
    with pytest.raises(InputError, match="Did you mean 'spin'"):
        build_adapter(Request(SamplerSpec.parse("py:mine:Annealer,spn=-1"), model)).draw((), 5, 7)
