"""`assert_close`, the validation of arguments, and the display of records."""

import html

import numpy as np
import pytest

import samplercheck
from samplercheck.audit import workers

CLAUSES = [[1, 2], [-1, 3]]


def test_assertion_returns_the_record_or_raises_with_interval_witness_and_seed(executor):
    record = samplercheck.assert_close(CLAUSES, "waps", max_tv=0.15, seed=1, executor=executor)
    assert record and record.results[0].output.upper <= 0.15
    formula = samplercheck.Formula([], variables=2, names={1: "tls"})

    def sample_biased(count, seed):
        return np.random.default_rng(seed).random((count, 2)) < [0.95, 0.5]

    with pytest.raises(AssertionError, match=r"(?s)above 0.05.*Distance: .*\d.*Witness: .*tls.*seed=7"):
        samplercheck.assert_close(formula, sample_biased, seed=7, executor=executor)


def test_undecided_assertion_fails_unless_that_is_allowed(executor):
    options = {"max_tv": 0.01, "max_samples": 2000, "seed": 1, "executor": executor}
    with pytest.raises(AssertionError, match="--max-samples"):
        samplercheck.assert_close(CLAUSES, "waps", **options)
    assert not samplercheck.assert_close(CLAUSES, "waps", allow_inconclusive=True, **options)


def test_assertions_share_workers_until_the_inherited_state_changes(monkeypatch):
    class PoolStub:
        is_closed = False

        def __init__(self, *_):
            pass

        def close(self):
            self.is_closed = True

    monkeypatch.setattr(workers, "ProcessPool", PoolStub)
    monkeypatch.setattr(workers, "_shared_pools", {})
    pool = workers.get_shared_workers()
    monkeypatch.setenv("PYTEST_CURRENT_TEST", "another test")
    assert workers.get_shared_workers() is pool and not pool.is_closed
    monkeypatch.setenv("SAMPLER_MODE", "fast")
    assert workers.get_shared_workers() is not pool and pool.is_closed


@pytest.mark.parametrize("function", [samplercheck.tv, samplercheck.gate, samplercheck.explain, samplercheck.sample])
@pytest.mark.parametrize(
    ("options", "message"),
    [({"sead": 1}, "Did you mean 'seed'"), ({"seed": "one"}, "seed must be"), ({"timeout": "5"}, "timeout must be")],
)
def test_bad_keyword_is_an_input_error(function, options, message):
    with pytest.raises(samplercheck.InputError, match=message):
        function(CLAUSES, "waps", **options)


def test_records_print_their_report_and_show_their_page(executor):
    formula = samplercheck.Formula(CLAUSES, names={1: "<b>"})
    options = {"seed": 1, "max_samples": 5000, "executor": executor}
    records = [
        samplercheck.tv(formula, "cmsgen", **options),
        samplercheck.explain(formula, "cmsgen", **options),
        samplercheck.gate(formula, "cmsgen", max_tv=0.01, **options),
    ]
    for record in records:
        assert "cmsgen" in str(record) and "Seed 1." in str(record) and "Record(" not in str(record)
        page = html.unescape(record._repr_html_())
        assert "<h1" in page and "<b><b>" not in page
        assert "<span>samplercheck</span>" not in page and "samplercheck explain" not in str(record)
