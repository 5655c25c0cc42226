import pytest

from samplercheck.engine.diagnosis.required_checks import CHECK_NAMES, run_required_checks
from samplercheck.records.settings import Settings
from samplercheck.runtime.task_runner import Deadline
from samplercheck.samplers.spec import SamplerSpec
from tests.support.explain_harness import get_planted_spec


def run_checks(bench, test, names, ref="waps", max_samples=16_000, runner=None):
    settings = Settings(seed=1, batch=16, max_samples=max_samples)
    return run_required_checks(
        bench.problem, SamplerSpec.parse(test), SamplerSpec.parse(ref), settings, runner or bench.runner, names
    )


def test_an_exact_sampler_passes_every_check_within_the_budget(all_checks_harness):
    results = run_checks(all_checks_harness, "waps", CHECK_NAMES)
    assert tuple(results.checks) == CHECK_NAMES and not results.failed
    assert 0 < results.sample_count <= 16_000


@pytest.mark.parametrize(
    ("sampler", "name"),
    [
        ("invalid", "valid"),
        ("ignores_units", "units"),
        ("short_seed", "seed"),
        ("sticky", "independent"),
        ("replays", "independent"),
        ("ignores_weights", "weights"),
        ("biased_under_units", "self_reducible"),
        ("biased_parity", "parity"),
    ],
)
def test_a_check_finds_its_fault_when_run_alone(all_checks_harness, sampler, name):
    results = run_checks(all_checks_harness, get_planted_spec(sampler), [name])
    assert list(results.failed) == list(results.checks) == [name]


def test_a_check_without_a_result_is_undecided_or_not_applicable(all_checks_harness, unconstrained_harness):
    assert list(run_checks(unconstrained_harness, "waps", ["weights"]).not_applicable) == ["weights"]
    undecided_results = [
        run_checks(all_checks_harness, get_planted_spec("ignores_units"), ["self_reducible"]),
        run_checks(all_checks_harness, get_planted_spec("replays"), ["parity"]),
        run_checks(all_checks_harness, "waps", ["self_reducible"], max_samples=1000),
        run_checks(all_checks_harness, "waps", ["birthday"], ref=get_planted_spec("exact"), max_samples=1000),
        run_checks(
            all_checks_harness, "waps", ["valid"], runner=all_checks_harness.runner._replace(deadline=Deadline(-1))
        ),
    ]
    for results in undecided_results:
        assert len(results.undecided) == 1 and not results.checks and not results.not_applicable
