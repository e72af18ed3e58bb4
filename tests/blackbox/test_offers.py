"""`compare` with several offers."""

from itertools import product

import numpy as np
import pytest

from targetif import Experiment, compare
from targetif.blackbox.model_list import SENTENCE
from targetif.blackbox.models.tree import policy_tree
from targetif.errors import UsageError
from targetif.experiment import actions_taken
from targetif.experiment.inference.splits import holdout_mask
from targetif.grammar.nodes import Document
from targetif.search.candidates.pool import build_pool
from targetif.search.optimizer.bits import unpack

ARMS = np.array(["none", "call", "mail"])


def offers(rows=3600, **columns):
    """A call pays where a > 0, and a letter, by less, where b > 0. Also gives the gains by action."""
    random = np.random.default_rng(0)
    table, arm = {name: random.normal(size=rows).round(2) for name in "ab"}, random.integers(0, 3, rows)
    effects = np.array([np.zeros(rows), 6.0 * (table["a"] > 0), 2.0 * (table["b"] > 0)])
    table |= {"w": ARMS[arm], "y": effects[arm, np.arange(rows)] + random.normal(size=rows)}
    table |= {name: make(table) for name, make in columns.items()}
    roles = {"treatment": "w", "outcome": "y", "control": "none", "margin": 1, "cost": {"call": 3, "mail": 1}}
    return Experiment(table, **roles), effects - np.array([[0], [3], [1]])


def earned(actions, gains):
    return gains[actions, np.arange(len(actions))].mean() / gains.max(axis=0).mean()


@pytest.mark.slow
def test_every_model_picks_the_better_offer():
    rows, gains = offers(old=lambda it: np.where(it["a"] > 0, "Call", None))
    result = compare(rows, decisions="old", project=True, device="cpu")
    assert result.failures == {}
    for model in result.models.values():
        if model.name == "Column old":
            assert (model.decisions == (gains[1] > 0)).all()
        elif model.kind != "blanket":
            assert earned(model.decisions, gains) > 0.88, model.name
    assert earned(actions_taken(result.ex_post.policy.document, rows), gains) > 0.88
    held, cost = holdout_mask(rows, 0.2, 0), result.cost_of_explanation
    box, sentence = (it.decisions[held] for it in (result.best, result.models[SENTENCE]))
    assert result.overlap.agreement == pytest.approx(np.mean(box == sentence))
    values = [it.holdout.value.estimate for it in (result.best, result.models[SENTENCE])]
    assert cost.estimate == pytest.approx(values[0] - values[1])


@pytest.mark.slow
def test_a_budget_binds_a_black_box_at_each_offers_cost():
    rows = offers()[0]
    result = compare(rows, models="lasso", budget=3600, clauses=1)
    assert 0.9 < result.best.training.spend <= 1


@pytest.mark.slow
def test_under_a_tight_budget_a_black_box_prefers_the_cheap_offer():
    table = offers()[0].table
    rows = Experiment(
        table, treatment="w", outcome="y", control="none", margin=1, cost={"call": 3, "mail": 0.1}
    )
    shares = compare(rows, models="lasso", budget=200, clauses=1).best.training.shares
    assert shares["mail"] > 0.4 > 0.01 > shares["call"]


def test_a_decision_must_name_an_arm():
    with pytest.raises(UsageError, match="an arm's name"):
        compare(
            offers(old=lambda it: np.where(it["a"] > 0, "fax", "mail"))[0], models="none", decisions="old"
        )


@pytest.mark.parametrize("seed", range(8))
def test_the_tree_is_the_best_of_depth_two(seed):
    rows = offers(200)[0]
    pool, gains = build_pool(rows, rows, 3, Document(())), np.random.default_rng(seed).normal(size=(3, 200))
    gains[0] = 0
    best = max(
        sum(gains[:, leaf].sum(axis=1).max() for leaf in (root & yes, root & ~yes, ~root & no, ~root & ~no))
        for root, yes, no in product(unpack(pool.bits, 200), repeat=3)
    )
    actions = actions_taken(Document((policy_tree(pool, gains[1:], ARMS[1:].tolist()),)), rows)
    assert gains[actions, np.arange(200)].sum() == pytest.approx(best)
