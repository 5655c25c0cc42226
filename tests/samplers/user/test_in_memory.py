"""Samplers and samples that are passed as objects."""

import functools
import importlib.util
import os
import threading
import traceback
from pathlib import Path

import numpy as np
import pytest

import samplercheck
from samplercheck import InputError, SamplerError

CLAUSES = [[1, 2, 3]]
MAX_VALUE = 7
SOURCE = """
import numpy as np

def draw(count, seed, max_value=7):
    return np.random.default_rng(seed).integers(1, max_value + 1, (count, 1)) >> np.arange(3) & 1
"""


def draw_rows(count, seed):
    return np.random.default_rng(seed).integers(1, MAX_VALUE + 1, (count, 1)) >> np.arange(3) & 1


class LockedSampler:
    """Cannot be pickled."""

    def __init__(self):
        self.lock = threading.Lock()
        self.process_ids = set()

    def draw(self, count, seed):
        assert self.lock.acquire(blocking=False)
        self.process_ids.add(os.getpid())
        rows = draw_rows(count, seed)
        self.lock.release()
        return rows


@pytest.fixture
def measure_distance(single_worker_pool):
    def run_tv(test):
        record = samplercheck.tv(CLAUSES, test, seed=1, epsilon=0.15, executor=single_worker_pool)
        assert record.subcond is None
        return record.output.lower, record.output.upper, record.output.samples

    return run_tv


@pytest.fixture
def draw_samples(single_worker_pool):
    def run_sample(sampler, problem=CLAUSES, **options):
        samples = samplercheck.sample(problem, sampler, 64, seed=1, executor=single_worker_pool, **options)
        return samples.rows

    return run_sample


def test_spec_function_and_unpicklable_method_give_identical_figures(measure_distance):
    Path("own_model.py").write_text(SOURCE)
    locked_sampler = LockedSampler()
    expected = measure_distance("py:own_model.py:draw")
    assert expected[0] == 0 and expected[1] <= 0.3
    assert measure_distance(lambda count, seed: draw_rows(count, seed)) == expected
    assert measure_distance(locked_sampler.draw) == expected
    assert locked_sampler.process_ids == {os.getpid()}


def test_array_list_and_path_give_identical_figures(measure_distance):
    rows = draw_rows(1000, 0)
    np.savetxt("rows.csv", rows, fmt="%d", delimiter=",")
    records = [{"x3": third, "x1": first, "x2": second} for first, second, third in rows.tolist()]
    sources = [Path("rows.csv"), rows, rows.astype(bool).tolist(), records]
    assert {measure_distance(source) for source in sources} == {measure_distance("file:rows.csv")}


def test_worker_sees_a_patched_global(draw_samples, monkeypatch):
    monkeypatch.setitem(globals(), "MAX_VALUE", 1)
    assert (draw_samples(draw_rows) == [1, 0, 0]).all()


def test_sampler_with_its_own_generator_is_not_copied(draw_samples):
    generator = np.random.default_rng(0)
    first_rows, second_rows = (draw_samples(lambda count, seed: draw_rows(count, generator)) for _ in range(2))
    assert not np.array_equal(first_rows, second_rows)


def test_only_a_callable_that_takes_the_problem_is_conditioned(draw_samples):
    def draw_last_clause(cnf, count, seed):
        return [{1: True, 2: cnf.clauses[-1] != [-2], 3: False}] * count

    assert (draw_samples(draw_last_clause, given=[-2]) == [1, 0, 0]).all()
    with pytest.raises(InputError, match="draw_rows cannot be conditioned"):
        draw_samples(draw_rows, given=[-2])


@pytest.mark.parametrize("state", [None, threading.Lock()], ids=["worker", "calling process"])
def test_exception_is_the_cause_and_nothing_is_saved(draw_samples, scratch_directory, state):
    def raise_key_error(count, seed):
        return {"state": state}["missing"]

    with pytest.raises(SamplerError, match="raise_key_error raised KeyError") as caught:
        draw_samples(raise_key_error)
    cause = caught.value.__cause__
    assert isinstance(cause, KeyError) and "in raise_key_error" in "".join(traceback.format_exception(cause))
    assert not list(scratch_directory.glob("samplercheck-failure-*"))


@pytest.mark.parametrize("source", [3, None, {"a": 1}, iter([[1, 2, 3]]), b"101"])
def test_unsupported_type_is_rejected(draw_samples, source):
    with pytest.raises(InputError, match="expected a sampler spec"):
        draw_samples(source)


@pytest.mark.parametrize("vartype", ["SPIN", "BINARY"])
def test_dimod_and_openjij_samplers_find_the_ground_state_of_a_labelled_model(draw_samples, vartype):
    dimod = pytest.importorskip("dimod")
    annealer_class = pytest.importorskip("dwave.samplers").SimulatedAnnealingSampler
    labels = ["b", ("a", 1), 7]
    model = dimod.BQM({"b": -9, ("a", 1): 9, 7: -9}, {("b", 7): -1}, 0, "SPIN").change_vartype(vartype, inplace=False)
    structured_sampler = dimod.StructureComposite(annealer_class(), labels, [("b", 7)])
    samplers = [annealer_class, structured_sampler]
    samplers.append(lambda count, seed: annealer_class().sample(model, num_reads=count, seed=seed).aggregate())
    if importlib.util.find_spec("openjij"):
        samplers.append(importlib.import_module("openjij").SASampler())
    expected = [label != ("a", 1) for label in model.variables]
    for sampler in samplers:
        assert (draw_samples(sampler, model, beta=1).mean(axis=0).round() == expected).all()


def test_method_of_a_dimod_sampler_is_an_input_error(draw_samples):
    dimod = pytest.importorskip("dimod")
    model = dimod.BQM({"a": 1}, {}, 0, "SPIN")
    for method in dimod.RandomSampler().sample, functools.partial(dimod.RandomSampler().sample_ising, num_reads=5):
        with pytest.raises(samplercheck.InputError, match="Pass the sampler itself"):
            draw_samples(method, model, beta=1)
