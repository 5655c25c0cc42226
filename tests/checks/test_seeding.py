import pytest

from samplercheck.engine.diagnosis.required_checks import run_required_checks
from samplercheck.records.settings import Settings
from samplercheck.runtime.task_runner import Deadline, TaskRunner
from samplercheck.samplers.spec import SamplerSpec
from tests.support.explain_harness import get_planted_spec


@pytest.fixture
def share_seed_check_worker():
    """Overrides the autouse fixture, so that the check starts its own worker."""


def run_seed_check(harness, runner, sampler):
    settings = Settings(seed=1, batch=8, max_samples=2400)
    results = run_required_checks(
        harness.problem,
        SamplerSpec.parse(get_planted_spec(sampler)),
        SamplerSpec.parse("waps"),
        settings,
        runner,
        ["seed"],
    )
    return results.checks["seed"]


@pytest.mark.parametrize("sampler", ["seed_with_process_id", "seed_with_string_hash"])
def test_process_state_fails_with_one_worker(all_checks_harness, monkeypatch, sampler):
    monkeypatch.delenv("PYTHONHASHSEED", raising=False)

    class SingleProcessExecutor:
        """An executor with one process, which the check does not recognise as `InProcessExecutor`."""

        submit = staticmethod(all_checks_harness.runner.executor.submit)
        cancel_tasks = staticmethod(all_checks_harness.runner.executor.cancel_tasks)

    check = run_seed_check(all_checks_harness, TaskRunner(SingleProcessExecutor(), Deadline()), sampler)
    assert not check.passed and "32 of 32 seeds" in check.detail


def test_an_occasional_change_of_seed_fails(all_checks_harness):
    assert not run_seed_check(all_checks_harness, all_checks_harness.runner, "change_every_tenth_seed").passed
