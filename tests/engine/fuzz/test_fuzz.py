import pytest

import samplercheck
from samplercheck import InputError, SamplerError
from samplercheck.cnf.formats.dimacs_reader import parse_dimacs
from samplercheck.engine.fuzz import search
from samplercheck.engine.fuzz.evaluation import MEDIUM_SAMPLE, SMALL_SAMPLE
from samplercheck.engine.fuzz.small_problem import SmallCnfProblem, compile_small_formula
from samplercheck.runtime.executor import InProcessExecutor
from samplercheck.runtime.task_runner import RunStopped
from tests.engine.fuzz import samplers


def build_small_problem(path, sha256, formula, runner, compile_timeout):
    return SmallCnfProblem(formula, compile_small_formula(formula), runner)


@pytest.fixture
def run_fuzz(monkeypatch):
    """Return a function that fuzzes with short rounds and no child process."""
    monkeypatch.setattr("samplercheck.engine.fuzz.confirmation.CnfProblem", build_small_problem)
    monkeypatch.setattr(search, "_STAGES", ((18, SMALL_SAMPLE), (1, MEDIUM_SAMPLE)))
    monkeypatch.setattr(search, "_MUTATION_COUNT", 0)
    monkeypatch.setattr(search, "MAX_VARIABLE_COUNT", 8)
    monkeypatch.setattr("samplercheck.samplers.user.python_callable.try_pickle_sampler", lambda sampler: None)

    def fuzz_sampler(sampler, **options):
        options = {"max_tv": 0.2, "seed": 1, "batch": 128, "max_samples": 60_000} | options
        return samplercheck.fuzz(sampler, executor=InProcessExecutor(), **options)

    return fuzz_sampler


@pytest.mark.parametrize(
    ("sampler", "feature", "kind"),
    [
        (samplers.ignore_weights, "weights", "distance"),
        (samplers.ignore_projection, "projection", "distance"),
        (samplers.ignore_xors, "xors", "invalid row"),
    ],
)
def test_ignored_feature_is_found_if_claimed(run_fuzz, sampler, feature, kind):
    record = run_fuzz(sampler, features=[feature], max_tv=0.1)
    assert (record.verdict, record.find.kind, record.find.family) == ("found", kind, feature)
    assert record.find.variables <= 4
    assert record.audit.output.lower > 0.1


def test_invalid_row_is_a_find_although_the_timeout_ends_its_round(run_fuzz, monkeypatch):
    def expire_deadline(evaluations):
        raise RunStopped("timeout")

    def return_invalid_rows(cnf, count, seed):
        rows = samplers.sample_exactly(cnf, count, seed)
        return ~rows if cnf.variables > 4 else rows

    monkeypatch.setattr(search, "_sort_by_distance", expire_deadline)
    monkeypatch.setattr("samplercheck.engine.fuzz.fuzz_run.shrink_formula", lambda evaluator, start, *_: start)
    assert run_fuzz(return_invalid_rows).find.invalid_example


def test_unclaimed_features_are_not_used(run_fuzz):
    def require_plain_clauses(cnf, count, seed):
        assert not cnf.weights and not cnf.xors and len(cnf.sampling_set) == cnf.variables
        return samplers.sample_exactly(cnf, count, seed)

    record = run_fuzz(require_plain_clauses, max_samples=20_000)
    assert (record.find, record.features, record.stopped) == (None, [], "budget")
    assert record.audit.output.upper < 0.2
    assert "--features" in str(record)


def test_bundled_sampler_gets_only_supported_features(run_fuzz):
    with pytest.raises(InputError, match="sts does not support weights"):
        run_fuzz("sts", features="weights")
    record = run_fuzz("cmsgen", max_tv=0.9, max_samples=1)
    assert record.features == ["weights", "xors"]


def test_distance_at_the_limit_is_no_find_and_audits_share_delta(run_fuzz, monkeypatch):
    # A negative margin makes the search pass every round's best formula to the confirmation.
    monkeypatch.setattr("samplercheck.engine.fuzz.fuzz_run._DISTANCE_MARGIN", -0.1)
    monkeypatch.setattr("samplercheck.engine.fuzz.fuzz_run.shrink_formula", lambda evaluator, start, *_: start)
    monkeypatch.setattr("samplercheck.engine.fuzz.confirmation._MIN_EPSILON", 0.03)
    record = run_fuzz(samplers.sample_at_fixed_distance, max_samples=15_000)
    assert record.find is None
    assert record.confirmations >= 2
    assert record.audit.delta == 0.05 / 2**record.confirmations
    assert record.audit.output.lower <= 0.2 <= record.audit.output.upper


def test_invalid_row_is_shrunk_to_its_clause(run_fuzz):
    find = run_fuzz(samplers.ignore_long_clauses).find
    assert (find.kind, find.variables, find.clauses) == ("invalid row", 3, 1)
    assert parse_dimacs(find.dimacs).list_clauses() == [find.invalid_example.clause]
    assert find.invalid_example.literals == [-literal for literal in find.invalid_example.clause]


def test_ignored_unit_clauses_are_named(run_fuzz):
    record = run_fuzz(samplers.ignore_unit_clauses)
    assert record.find.kind == "ignored unit clauses"
    assert len(record.find.invalid_example.clause) == 1
    assert record.audit.invalid_samples > 0


def test_crash_is_shrunk_and_a_seed_repeats_the_search(run_fuzz):
    record, repeated = (run_fuzz(samplers.raise_on_negative_clause) for _ in range(2))
    assert (record.find.kind, record.audit) == ("crash", None)
    assert parse_dimacs(record.find.dimacs).list_clauses() == [[-1, -2]]
    assert "watch list is empty" in str(record)
    assert (repeated.find, repeated.samples) == (record.find, record.samples)


def create_failing_sampler(failing_call_indices):
    call_seeds = []

    def sample(cnf, count, seed):
        call_seeds.append(seed)
        if len(call_seeds) in failing_call_indices:
            raise OSError("licence server is down")
        return samplers.sample_exactly(cnf, count, seed)

    return sample


def test_failure_that_does_not_recur_is_no_find(run_fuzz):
    record = run_fuzz(create_failing_sampler([20]), max_samples=1)
    assert record.find is None
    assert "did not recur" in record.notes[0]


@pytest.mark.parametrize(
    ("sampler", "message"),
    [
        (samplers.raise_always, "(?s)three trivial formulas.*no licence"),
        (samplers.import_on_negative_clause, "No module named"),
        (create_failing_sampler(range(20, 10**9)), "licence server is down"),
    ],
)
def test_sampler_that_cannot_run_is_an_error(run_fuzz, sampler, message):
    with pytest.raises(SamplerError, match=message):
        run_fuzz(sampler)


def test_call_timeout_is_an_error():
    with pytest.raises(SamplerError, match=r"ran past the 1 s limit"):
        samplercheck.fuzz(
            "cmd:sh -c 'sleep 60' {cnf}", max_tv=0.2, call_timeout=1, seed=1, executor=InProcessExecutor()
        )


@pytest.mark.parametrize(
    ("sampler", "options", "message"),
    [
        ("waps", {"max_tv": 1}, "max-tv must be"),
        ("waps", {"max_tv": float("nan")}, "max-tv must be"),
        ("waps", {"features": "xor"}, "Did you mean 'xors'"),
        ("glauber", {}, "Ising"),
        ([[1, 2, 3]], {}, "takes none"),
        (lambda count, seed: [], {}, "takes none"),
        ("cmd:echo 1 2 3 0", {}, "takes none"),
    ],
)
def test_invalid_arguments_are_refused(run_fuzz, sampler, options, message):
    with pytest.raises(InputError, match=message):
        run_fuzz(sampler, **options)
