"""Test formulas, and an in-process harness that runs `explain` on them."""

import itertools
from dataclasses import replace
from pathlib import Path

from samplercheck.engine.builder import build_plan, read_problem
from samplercheck.engine.diagnosis.explanation import run_diagnosis
from samplercheck.records.settings import Settings
from samplercheck.runtime.executor import InProcessExecutor
from samplercheck.runtime.task_runner import Deadline, TaskRunner
from samplercheck.samplers.spec import SamplerSpec

ALL_CHECKS_CNF = """p cnf 12 6
c ind 1 2 3 4 5 6 7 8 0
w 4 0.8
w 5 0.3
1 2 0
-2 3 6 0
-3 9 0
-3 10 0
-3 -11 0
7 12 0
"""
"""Every check applies: it has weights, and the sampling set does not determine the other variables."""


def build_unconstrained_cnf(variable_count):
    return f"p cnf {variable_count} 0\n"


def get_planted_spec(name):
    return f"py:{Path(__file__).with_name('planted_samplers.py')}:{name}"


def get_failed_checks(record):
    return {name for name, check in record.checks.items() if check and not check.passed}


def limit_call_count(plan, call_limit):
    """Return the plan with a deadline that passes after `call_limit` sampler calls."""
    deadline, call_numbers = Deadline(), itertools.count(1)
    sampler = plan.comparison.test.sampler

    class CountingSampler:
        def draw(self, subcube, count, seed):
            if next(call_numbers) > call_limit:
                deadline.request_stop("timeout")
            return sampler.draw(subcube, count, seed)

    comparison = plan.comparison.replace_handle(replace(plan.comparison.test, sampler=CountingSampler()))
    return replace(plan, comparison=comparison, runner=TaskRunner(plan.runner.executor, deadline))


class ExplainHarness:
    """One formula, compiled once for many runs."""

    def __init__(self, path):
        self.runner = TaskRunner(InProcessExecutor(), Deadline())
        self.problem = read_problem(path, Settings(), self.runner)
        self.alternatives = {}

    def create_plan(self, spec, ref="waps", **options):
        settings = Settings.from_options({"method": "output", "seed": 1, "batch": 32, "max_samples": 26_000, **options})
        return build_plan(self.problem, SamplerSpec.parse(spec), SamplerSpec.parse(ref), settings, self.runner)

    def run_explain(self, spec, **options):
        return run_diagnosis(self.create_plan(spec, **options), alternatives=self.alternatives)
