from itertools import product

import numpy as np
import pytest

from targetif import find_policy
from targetif.blackbox.projection import project
from targetif.errors import UsageError
from targetif.experiment import score
from targetif.search.optimizer.bits import unpack
from targetif.search.options import SearchOptions
from tests.blackbox.worlds import experiment, planted

EXACT = {"method": "exact", "scores": "ipw", "bins": 4}


def noisy_decisions(table, seed):
    return table["a"] + table["z"] + np.random.default_rng(seed).normal(size=len(table["a"])) > 0.3


@pytest.mark.parametrize("seed, clauses", list(product(range(3), (1, 2, 3))))
def test_in_sample_the_direct_sentence_is_at_least_as_good(seed, clauses):
    table = planted(600, seed)[0]
    rows = experiment(table, features="a,b,z,kind")
    gains = score(rows, "ipw").gains
    direct = find_policy(rows, holdout=0, clauses=clauses, **EXACT)
    ex_post = project(noisy_decisions(table, seed), rows, options=SearchOptions(clauses=clauses, **EXACT))
    assert direct.proven_optimal
    assert ex_post.proven_optimal
    assert gains @ direct.policy.mask(table) >= gains @ ex_post.policy.mask(table) - 1e-9


def pairs(projection):
    clauses = unpack(projection.training.whole_pool.bits, projection.training.whole_pool.rows)
    literals = np.vstack([clauses, ~clauses])
    return np.array(
        [
            join(a, b)
            for a, b in product(literals, repeat=2)
            for join in (np.minimum, np.maximum, np.not_equal)
        ]
    )


def test_the_loss_is_the_least_by_enumeration():
    table = planted(400)[0]
    rows, decisions = experiment(table), noisy_decisions(table, 0)
    found = project(decisions, rows, options=SearchOptions(clauses=2, **EXACT))
    stakes = np.abs(score(rows, "ipw").gains) / 400
    assert found.loss == pytest.approx(((pairs(found) != decisions) @ stakes).min())
    assert found.agreement == pytest.approx(np.mean(found.policy.mask(table) == decisions))


def test_the_bootstrap_of_the_loss_matches_one_by_enumeration():
    table = planted(400)[0]
    rows, decisions = experiment(table), noisy_decisions(table, 0)
    found = project(decisions, rows, options=SearchOptions(clauses=2, bootstrap=400, **EXACT))
    losses = (pairs(found) != decisions) * np.abs(score(rows, "ipw").gains) / 400
    counts = np.random.default_rng(7).multinomial(400, np.full(400, 1 / 400), size=1500)
    reach = np.quantile(np.abs((counts - 1) @ losses.T).max(axis=1), 0.95)
    assert found.loss_bounds.high - found.loss == pytest.approx(reach, rel=0.08)
    gain = score(rows, "ipw").gains @ found.policy.mask(table) / 400
    assert found.bootstrap.gain_over_nobody.estimate == pytest.approx(gain)


def test_decisions_that_are_a_sentence_come_back_as_that_sentence():
    table = planted(1000)[0]
    found = project((table["z"] > 0) & (table["kind"] == "b"), experiment(table))
    assert (found.policy.clauses, set(found.policy.columns)) == (2, {"z", "kind"})
    assert found.agreement > 0.99


def test_a_decision_is_needed_for_every_row():
    with pytest.raises(UsageError, match="each of 200 rows"):
        project([True], experiment(planted(200)[0]))
