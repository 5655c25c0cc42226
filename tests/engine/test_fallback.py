"""`--ref waps` on problems that do not compile."""

import json
import time

import pytest

import samplercheck
from samplercheck.core.errors import SamplerError
from samplercheck.engine import fallback
from samplercheck.problems.cnf import CnfProblem
from tests.conftest import FEATURES_CNF


@pytest.fixture
def delay_compilation(monkeypatch):
    """Make the compiler take one second, during which the fallback runs, and then succeed or fail."""

    def delay(succeeds):
        def try_compile_distribution(problem):
            if not problem.optional_compile_timeout and problem.get_log2_solution_count() is None:
                return None
            if problem.get_log2_solution_count() is None:
                time.sleep(1)
            return problem.compile_distribution() if succeeds else None

        monkeypatch.setattr(fallback, "_EXCLUSIVE_COMPILE_SECONDS", 0.01)
        monkeypatch.setattr(CnfProblem, "try_compile_distribution", try_compile_distribution)

    return delay


@pytest.mark.parametrize(("succeeds", "ref", "kind"), [(True, "waps", "exact"), (False, "mcmc", "mcmc")])
def test_figures_depend_only_on_the_seed_and_the_kind_of_reference(executor, delay_compilation, succeeds, ref, kind):
    options = {"method": "output", "seed": 1, "executor": executor}
    expected = samplercheck.tv(FEATURES_CNF, "cmsgen", ref=ref, **options)
    delay_compilation(succeeds)
    record = samplercheck.tv(FEATURES_CNF, "cmsgen", **options)
    assert (record.ref.spec, record.ref.kind) == ("waps", kind) and (
        "--ref mcmc was used" in record.ref.note
    ) != succeeds
    assert record.output.history == expected.output.history and record.output.lower > 0.1


def test_error_of_the_fallback_is_raised_only_if_compilation_fails(executor, delay_compilation, monkeypatch):
    def fail_to_build_kernel(problem):
        raise SamplerError("no kernel")

    monkeypatch.setattr(CnfProblem, "build_kernel", fail_to_build_kernel)
    options = {"method": "output", "max_samples": 2000, "seed": 1, "executor": executor}
    delay_compilation(succeeds=True)
    assert samplercheck.tv(FEATURES_CNF, "sts", **options).ref.kind == "exact"
    delay_compilation(succeeds=False)
    with pytest.raises(SamplerError, match="no kernel"):
        samplercheck.tv(FEATURES_CNF, "sts", **options)


def test_gate_and_explain_answer_on_a_model_that_is_too_wide(executor, write_cnf):
    edges = [[first, second, 0.02] for first in range(40) for second in range(first)]
    model = write_cnf(json.dumps({"n": 40, "edges": edges, "fields": [0.5] * 40}), "dense.json")
    options = {"seed": 0, "max_samples": 12_000, "executor": executor}
    [failed] = samplercheck.gate(model, "glauber:sweeps=0", max_tv=0.2, **options).results
    assert (failed.verdict, failed.ref.kind) == ("fail", "mcmc")
    [undecided] = samplercheck.gate(model, "glauber:sweeps=30", max_tv=0.9, **options).results
    assert undecided.verdict == "inconclusive" and "--ref OLD_RELEASE" in undecided.reason
    record = samplercheck.explain(model, "glauber:sweeps=0", **options)
    assert record.ref.kind == "mcmc" and record.witness.confirmed
