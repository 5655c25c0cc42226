import numpy as np

from samplercheck.stats.discriminant import fit_discriminant


def draw_groups(generator, feature_shift, log_weight_shift):
    """Features 0 to 9 and the log weight of member 0 are shifted. The other 300 features are noise."""
    probabilities = np.full((4, 310, 512), 0.5)
    probabilities[0, :10] += feature_shift
    log_weights = generator.standard_normal((4, 512))
    log_weights[0] += log_weight_shift
    return np.packbits(generator.random(probabilities.shape) < probabilities, axis=2, bitorder="little"), log_weights


def test_score_selects_the_shifted_features():
    score = fit_discriminant(*draw_groups(np.random.default_rng(1), -0.2, 0))
    assert set(score.feature_indices[:10]) == set(range(10))
    assert score.coefficients[:10].max() < -np.abs(score.coefficients[10:]).max()
    assert np.array_equal(score.coefficients, score.coefficients.round())


def test_noise_features_do_not_dilute_the_log_weight():
    score = fit_discriminant(*draw_groups(np.random.default_rng(1), 0, -0.5))
    assert score.log_weight_coefficient < 0
    assert not len(score.feature_indices)


def test_score_is_constant_when_copies_equal_their_rows():
    features, log_weights = (array[[0, 0, 0]] for array in draw_groups(np.random.default_rng(1), 0, 0))
    assert not fit_discriminant(features, log_weights).compute_scores(features[0], log_weights[0]).any()
