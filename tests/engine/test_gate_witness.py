import pytest

from samplercheck.engine.audit_run import start_run
from samplercheck.engine.diagnosis.gate_witness import find_gate_witness
from tests.support.explain_harness import ExplainHarness

# Only 1 of the 65 solutions has `core` false, and CMSGen oversamples it.
NAMED_CNF = "c 1 core\np cnf 7 6\n" + "".join(f"1 -{variable} 0\n" for variable in range(2, 8))


@pytest.fixture(scope="module")
def harness(tmp_path_factory):
    path = tmp_path_factory.mktemp("gate_witness") / "named.cnf"
    path.write_text(NAMED_CNF)
    return ExplainHarness(path)


def start_test_run(harness, spec, **options):
    return start_run(harness.create_plan(spec, **{"batch": 64, **options}))


@pytest.mark.parametrize(("ref", "max_call_count"), [("waps", 64), ("mcmc", 192), ("sts", 192)])
def test_biased_sampler_gets_witness_from_few_calls(harness, ref, max_call_count):
    run = start_test_run(harness, "cmsgen", ref=ref)
    witness = find_gate_witness(run, None, 0.05, 100_000)
    assert witness.confirmed and witness.labels == ["not core"] and witness.source == "fresh"
    assert witness.lower > witness.expected
    assert run.sessions.counters.call_count <= max_call_count * len(run.comparison.sampler_handles)


def test_old_release_is_the_reference(harness):
    new, old = start_test_run(harness, "waps"), start_test_run(harness, "cmsgen", batch=32)
    witness = find_gate_witness(new, old, 0.05, 100_000)
    assert witness.labels in (["core"], ["not core"]) and abs(witness.observed - witness.expected) > 0.1
    assert witness.observed == pytest.approx(64 / 65 if witness.literals == [1] else 1 / 65, abs=0.01)


def test_equal_releases_get_no_witness_within_the_budget(harness):
    new, old = start_test_run(harness, "cmsgen"), start_test_run(harness, "cmsgen", seed=2)
    assert find_gate_witness(new, old, 0.05, 20_000) is None
    assert new.sessions.counters.sample_count + old.sessions.counters.sample_count <= 20_000


@pytest.mark.parametrize("ref", ["waps", "mcmc"])
def test_exact_sampler_rarely_gets_witness(harness, ref):
    runs = [start_test_run(harness, "waps", ref=ref, seed=seed) for seed in range(20)]
    assert sum(find_gate_witness(run, None, 0.05, 5000) is not None for run in runs) <= 1


def test_small_budget_draws_nothing(harness):
    run = start_test_run(harness, "cmsgen")
    assert find_gate_witness(run, None, 0.05, 500) is None and run.sessions.counters.sample_count == 0
