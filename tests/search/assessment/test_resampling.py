import numpy as np
import pytest

from targetif import find_policy
from targetif.experiment import score
from tests.search.worlds import customers, experiment, planted, with_effect


def test_the_bootstrap_matches_a_plain_one_over_every_sentence():
    random = np.random.default_rng(0)
    flags = random.random((3, 400)) < 0.5
    rows = experiment(with_effect(dict(zip("abc", flags, strict=True)), 2.0 * flags[0] - 1))
    messages = []
    result = find_policy(rows, scores="dr", clauses=2, holdout=0, bootstrap=600, announce=messages.append)

    literals = np.vstack([flags, ~flags])
    masks = np.array([it for one in literals for two in literals for it in (one & two, one | two, one ^ two)])
    gains = score(rows).gains / 400
    errors = ((random.multinomial(400, np.full(400, 1 / 400), 5000) - 1) * gains) @ masks.T
    found, estimate = result.bootstrap, gains @ result.policy.mask(rows.table)
    assert found.gain_over_nobody.estimate == pytest.approx(estimate)
    assert found.gain_over_everyone.estimate == pytest.approx(estimate - gains.sum())
    for interval in (found.gain_over_nobody, found.gain_over_everyone):
        assert interval.high - interval.estimate == pytest.approx(
            np.quantile(abs(errors).max(axis=1), 0.95), rel=0.07
        )
    assert estimate - found.least_gain_over_nobody == pytest.approx(
        np.quantile(errors.max(axis=1), 0.95), rel=0.07
    )
    assert "will take about" in messages[0]


def test_the_bootstrap_is_not_fooled_by_a_sentence_fitted_to_noise():
    rows = experiment(with_effect(customers(500), 0.0))
    result = find_policy(rows, scores="dr", clauses=3, holdout=0, bootstrap=50)
    assert result.path[-1].training.gain_over_nobody.low > 0
    assert result.bootstrap.gain_over_nobody.low < 0


def test_the_bootstrap_draws_clusters_whole():
    table = planted(300)[0] | {"home": np.arange(300)}
    copies = {name: np.repeat(cells, 9) for name, cells in table.items()}
    once, ninefold = (
        find_policy(
            experiment(it, cluster="home"), scores="ipw", clauses=1, holdout=0, bootstrap=100
        ).bootstrap
        for it in (table, copies)
    )
    assert ninefold.gain_over_nobody.low == pytest.approx(once.gain_over_nobody.low, rel=0.1)


@pytest.mark.parametrize("options", [{}, {"scores": "dr", "clauses": 1}])
@pytest.mark.slow
def test_stability_tells_a_real_column_from_a_lucky_one(options):
    table = customers()
    real = find_policy(experiment(with_effect(table, 2.0 * table["member"] - 1)), stability=10, **options)
    assert real.stability.columns == {"member": 1.0}
    assert real.stability.clauses == {"member is true": 1.0}
    assert real.stability.agreement == 1
    lucky = find_policy(experiment(with_effect(table, 0.0)), stability=10, **options).stability
    assert max(lucky.clauses.values(), default=0) < 0.7


def test_the_bootstrap_takes_in_every_exact_cut_if_the_sentence_has_one():
    table = customers()
    result = find_policy(experiment(with_effect(table, np.where(table["age"] > 52, 1, -1))), bootstrap=20)
    assert (result.sentence, result.bootstrap.draws) == ("Target a customer if age is above 52.", 20)
