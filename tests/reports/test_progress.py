import pytest

from benchmarks.calibration import create_session
from benchmarks.synthetic import SAMPLERS, ProductDistribution, build_comparison
from samplercheck.engine.estimator_run import EstimatorRun
from samplercheck.estimators.base import PrecisionTarget
from samplercheck.estimators.marginal.estimator import MarginalDistanceEstimator
from samplercheck.reports import progress


@pytest.mark.parametrize(("sample_budget", "expected"), [(10**9, "about "), (2000, "at most ")])
def test_remaining_time_is_a_maximum_if_the_forecast_exceeds_the_budget(sample_budget, expected, monkeypatch, capsys):
    comparison = build_comparison(SAMPLERS["exact"](ProductDistribution.from_weighting(4, "uniform"), 64))
    session = create_session(comparison, 1, sample_budget)
    estimator_run = EstimatorRun("marginal", MarginalDistanceEstimator(), session, PrecisionTarget(0.01, 0.05))
    estimator_run.update_bounds()
    monkeypatch.setattr(progress, "_MIN_LOG_INTERVAL_SECONDS", 0)
    with progress.display_progress() as display:
        display([estimator_run.get_progress()])
    assert f"samples, {expected}" in capsys.readouterr().err
