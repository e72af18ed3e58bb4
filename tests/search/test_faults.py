"""Inputs that have broken other policy learners."""

import numpy as np
import pytest

from targetif import TargetifError, find_policy
from targetif.experiment import LeakError
from targetif.experiment.inference.splits import holdout_mask
from targetif.search import training as training_module
from tests.search.worlds import customers, experiment, planted, with_effect


def sentence(table, study=None, **options):
    return find_policy(experiment(table, **study or {}), **options).sentence


@pytest.mark.parametrize(
    ("cells", "cut"),
    [
        ([0.0000011, 0.0000014, 0.0000015], 0.0000014),
        ([129.98, 129.99, 130.01], 129.99),
        (np.float32([0.09, 0.1, 0.11]), np.float32(0.1)),
        ([2**53, 2**53 + 1, 2**53 + 2], 2**53 + 1),
    ],
)
def test_the_printed_cut_is_the_one_that_was_scored(cells, cut):
    values = np.resize(cells, 900)
    table = with_effect({"x": values}, np.where(values > cut, 1.0, -1.0), noise=0.3)
    assert (find_policy(experiment(table)).policy.mask(table) == (values > cut)).all()


def test_minimizing_gives_the_policy_of_the_negated_outcome():
    table, helped = planted()
    churn = np.random.default_rng(2).random(3000) < 0.4 - 0.25 * table["w"] * np.where(helped, 1, -1)
    lowest = sentence(table | {"y": churn}, {"goal": "minimize"})
    assert lowest == sentence(table | {"y": -1.0 * churn})
    assert "member is true" in lowest


def test_a_column_measured_after_treatment_stops_the_search():
    table = planted()[0]
    with pytest.raises(LeakError, match="opened"):
        sentence(table | {"opened": table["w"] & (table["age"] > 40)})


def test_useless_columns_are_left_out_and_named():
    useless = {"id": np.arange(3000), "same": np.ones(3000), "blank": [None] * 3000}
    useless["remark"] = [f"called on day {row}" for row in range(3000)]
    result = find_policy(experiment(planted()[0] | useless))
    assert "on 4 columns" in result.searched
    assert all(name in " ".join(result.notes) for name in useless)
    with pytest.raises(TargetifError, match="No column is left"):
        sentence(with_effect(useless, 1.0))


def test_a_category_with_very_many_levels():
    random = np.random.default_rng(0)
    shop = np.char.add("s", np.minimum(random.zipf(1.3, 20_000), 100_000).astype(str))
    result = find_policy(experiment(with_effect({"shop": shop}, np.where(shop == "s2", 1.0, -1.0))))
    assert result.sentence == 'Target a customer if shop is "s2".'
    assert "commonest" not in " ".join(result.notes)


@pytest.mark.parametrize(("scores", "columns"), [("auto", 300), ("ipw", 200)])
def test_very_many_columns_are_screened_and_the_proof_says_so(scores, columns):
    cells = np.random.default_rng(0).normal(size=(columns, 1000))
    table = {f"x{index}": line for index, line in enumerate(cells)}
    table = with_effect(table, np.where(table["x177"] > 0, 5.0, -5.0))
    result = find_policy(experiment(table), scores=scores, clauses=1)
    assert result.policy.columns == ("x177",)
    assert f"most promising of {columns} columns" in " ".join(result.notes)
    assert result.proven_optimal
    assert f"on {columns} columns" not in result.searched


def test_copies_and_order_of_columns_and_rows_change_nothing(monkeypatch):
    table = planted(noise=3)[0] | {"row": np.arange(3000)}
    real = training_module.Scorer
    monkeypatch.setattr(
        training_module,
        "Scorer",
        lambda rows, method, seed: real(rows, method, folds=rows.table.column("row").values % 5),
    )
    order = np.random.default_rng(0).permutation(3000)
    variants = [
        table,
        table | {"spend_again": table["spend"]},
        dict(reversed(table.items())),
        {name: cells[order] for name, cells in table.items()},
    ]
    sentences = {sentence(it, {"ignore": "row"}, holdout=0) for it in variants}
    assert len(sentences) == 1
    assert " if " in sentences.pop()


@pytest.mark.parametrize("buyers", [0.05, 1.0])
@pytest.mark.parametrize("seed", range(3))
def test_no_sentence_is_built_around_five_big_spenders(buyers, seed):
    table, random = customers(6000, seed), np.random.default_rng([seed, 7])
    table |= {
        "w": random.random(6000) < 0.5,
        "y": (random.random(6000) < buyers) * random.lognormal(4, 0.5, 6000),
    }
    lucky = table["w"] & (table["region"] == "A") & (table["age"] > 65)
    table["y"][np.flatnonzero(lucky)[:5]] = 20_000
    study = {"margin": 1, "cost": 1, "cap": 20_000}
    assert 'region is "A"' not in sentence(table, study, holdout=0)
    assert "region" in sentence(table, study, holdout=0, scores="dr", clauses=3)


@pytest.mark.parametrize(("effect", "cost"), [(0.0, 0.0), (0.0, 0.1), (0.3, 0.1)])
@pytest.mark.slow
def test_without_a_difference_in_effect_a_blanket_policy_is_usual(effect, cost):
    results = [
        find_policy(experiment(with_effect(customers(2000, seed), effect, seed=seed), margin=1, cost=cost))
        for seed in range(20)
    ]
    assert sum(result.clauses == 0 for result in results) >= 13
    assert sum("no reliable gain" in str(result) for result in results) >= 18


def test_a_constant_added_to_the_outcome_leaves_the_doubly_robust_sentence():
    table = planted(noise=3)[0]
    assert sentence(table, scores="dr", clauses=3) == sentence(
        table | {"y": table["y"] + 1000}, scores="dr", clauses=3
    )


@pytest.mark.parametrize("method", ["auto", "greedy", "beam"])
def test_a_rare_flag_that_holds_the_only_signal_is_found(method):
    random = np.random.default_rng(3)
    table = {f"x{index}": random.normal(size=10_000) for index in range(50)}
    table |= {"vip": (random.random(10_000) < 0.01).astype(int), "w": random.random(10_000) < 0.5}
    table["y"] = random.random(10_000) < 0.05 + 0.5 * table["vip"] * table["w"]
    assert sentence(table, {"margin": 10, "cost": 0.5}, method=method) == "Target a customer if vip is true."


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("buyers", [0.3, 1.0])
def test_margins_of_zero_and_below_are_priced_row_by_row(buyers):
    table = with_effect(customers(6000), 2.0)
    table["y"] *= np.random.default_rng(3).random(6000) < buyers
    table["worth"] = np.select([table["region"] == "A", table["region"] == "B"], [0.0, -1.0], 1.0)
    policy = find_policy(experiment(table, margin="worth", cost=0.1)).policy
    assert (policy.mask(table) == (table["worth"] > 0)).all()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("unit", [1e-25, 1e25])
def test_the_outcomes_unit_changes_nothing(unit):
    table = planted()[0]
    assert sentence(table | {"y": table["y"] * unit}) == sentence(table)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "outcome",
    [
        lambda w, row: 50.0 * (row == 3),
        lambda w, row: 1.0 * w * (row % 3 == 0),
        lambda w, row: np.select([row % 7 == 0, row % 7 == 1], [10.0, -10.0]),
        lambda w, row: np.select([row % 3 == 0, row == 1], [10.0, -5000.0]),
        lambda w, row: 1.0 * w,
    ],
    ids=["one sale", "no control buys", "refunds cancel sales", "one huge refund", "the arm itself"],
)
@pytest.mark.parametrize("features", ["*", "member"])
def test_a_tiny_experiment_with_an_odd_outcome_gets_a_plain_answer(outcome, features):
    row = np.arange(84)
    table = customers(84) | {"w": row % 2 == 0, "y": outcome(row % 2 == 0, row)}
    result = find_policy(experiment(table, features=features, before="*"), holdout=0, stability=2)
    assert np.isfinite(result.objective)
    assert result.clauses <= 1


def test_a_column_that_varies_only_in_the_holdout():
    table = with_effect({"flag": np.arange(200) % 2}, 1.0)
    table["flag"] = holdout_mask(experiment(table), 0.2, 0)
    assert sentence(table) == "Target everyone."
