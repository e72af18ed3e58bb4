from itertools import combinations

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from targetif.search.denoise.averaging import average_models, shrunk


@pytest.mark.parametrize(("seed", "responses"), [(0, 1), (1, 1), (2, 3)])
def test_the_average_equals_a_sum_over_every_model(seed, responses):
    random = np.random.default_rng(seed)
    terms = random.normal(size=(25, 6)) + random.normal(size=(25, 1))
    readings = terms @ [0.6, 0, 0, -0.5, 0, 0] + random.normal(size=(responses, 25))
    log_odds, ridge = random.uniform(-1, 1, 6), 2.0

    weights, means = [], []
    for model in (list(it) for size in range(7) for it in combinations(range(6), size)):
        covariance = np.eye(25) + terms[:, model] @ terms[:, model].T / ridge
        weights.append(multivariate_normal(cov=covariance).logpdf(readings).sum() + log_odds[model].sum())
        means.append(np.zeros((6, responses)))
        means[-1][model] = terms[:, model].T @ np.linalg.solve(covariance, readings.T) / ridge
    weights = np.exp(np.array(weights) - weights[0])

    evidence, coefficients = average_models(terms.T @ terms, readings @ terms, log_odds, ridge)
    assert evidence == pytest.approx(np.log(weights.sum()), abs=0.01)
    assert pytest.approx(np.average(means, axis=0, weights=weights), abs=0.005) == coefficients.T


def test_a_doubtful_effect_is_kept_only_when_it_is_clear():
    assert 0 < shrunk(1.0, 1.0) < 0.35
    assert -10 < shrunk(-10.0, 1.0) < -9.5
