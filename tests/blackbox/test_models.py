from itertools import product

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LassoCV, LinearRegression
from sklearn.model_selection import PredefinedSplit
from sklearn.neighbors import KNeighborsRegressor
from threadpoolctl import threadpool_info, threadpool_limits

from targetif.blackbox.encoding import MOST_LEVELS, Encoding
from targetif.blackbox.estimators import boosted_trees, fit_estimator, fit_in_parallel, predict
from targetif.blackbox.model_list import ModelList
from targetif.blackbox.models.task import Task
from targetif.blackbox.models.tree import policy_tree
from targetif.errors import UsageError
from targetif.experiment import actions_taken, assign_folds
from targetif.grammar.nodes import Document
from targetif.search.candidates.pool import build_pool
from targetif.search.optimizer.bits import unpack
from targetif.tables.table import as_table
from tests.blackbox.worlds import captured, experiment, new_customers_captured, planted
from tests.experiment.worlds import simulate


def fit_of(key):
    (fit,) = ModelList(key).fits.values()
    return fit


@pytest.mark.parametrize("key", ["causal-forest", "lasso", "boosted"])
@pytest.mark.parametrize("paper, share", [(False, 0.5), (False, 0.8), (True, 0.5)])
def test_each_recovers_a_planted_effect(key, paper, share, monkeypatch):
    monkeypatch.setattr("targetif.blackbox.models.forest.PAPER_TREES", 50)
    task = Task(experiment(planted(share=share)[0]), paper=paper)
    assert new_customers_captured(fit_of(key), task) > 0.75


@pytest.mark.parametrize("key", ["causal-forest", "lasso", "boosted"])
def test_validation_cannot_profit_from_noise(key):
    table = planted(1500)[0]
    table["y"] = np.random.default_rng(1).normal(size=1500)
    task = Task(experiment(table, cost=0))
    assert abs(np.corrcoef(fit_of(key)(task).validation, task.gains)[0, 1]) < 0.09


def test_the_lasso_is_scikit_learns_on_the_rows_themselves():
    table = planted(1000)[0]
    task = Task(experiment(table | {"n": 1 + (table["z"] > 0)}, weight="n"), paper=True)
    (target, w, weights, unit), x = task.regression(plain=True), task.inputs.scaled.astype(float)
    reference = LassoCV(
        alphas=np.geomspace(8, 0.1, 20) / 1000**0.5, cv=PredefinedSplit(assign_folds(task.rows, 10))
    )
    reference.fit(np.column_stack([x, w, w[:, None] * x]), target, sample_weight=weights)
    level, *slopes = reference.coef_[x.shape[1] :]
    assert fit_of("lasso")(task).predict(task.inputs) / unit == pytest.approx(level + x @ slopes, abs=0.01)


def test_weights_decide_whose_gain_counts():
    random = np.random.default_rng(0)
    heavy, w = random.random((2, 3000)) < 0.5
    table = {"x": random.normal(size=3000), "w": w, "y": w * np.where(heavy, 1.0, -2.0), "n": 1 + 9 * heavy}
    for options, targets in (({}, False), ({"weight": "n"}, True)):
        task = Task(experiment(table, cost=0, features="x", **options))
        for key in ("lasso", "boosted"):
            assert (fit_of(key)(task).predict(task.inputs).mean() > 0) == targets


def test_sale_size_counts_only_where_treatment_moves_it():
    world = simulate("revenue", 8000, rate=0.2)
    steady = Task(world.experiment())
    assert steady.gains.std() < 0.8 * steady.scores.gains.std()
    larger = world.table["y"] * np.where(world.table["w"] & (world.table["x3"] > 0), 2.5, 1)
    task = Task(experiment(world.table | {"y": larger}, cost=0))
    moved = world.table["x3"] > 0
    assert task.gains[moved].mean() - task.gains[~moved].mean() > 20


@pytest.mark.parametrize("seed", range(12))
def test_the_tree_is_the_best_of_depth_two(seed):
    rows = experiment(planted(200, seed)[0], features="a,b,kind")
    pool = build_pool(rows, rows, 3, Document(()))
    gains = np.random.default_rng(seed).normal(size=200) + (seed % 3 - 1) * 0.25
    clauses = unpack(pool.bits, 200)
    best = max(
        sum(max(gains[leaf].sum(), 0) for leaf in (root & yes, root & ~yes, ~root & no, ~root & ~no))
        for root, yes, no in product(clauses, repeat=3)
    )
    tree = Document((policy_tree(pool, gains[None], ["mail"]),))
    assert gains @ actions_taken(tree, rows) == pytest.approx(best)


def test_encoding_remembers_columns_and_handles_new_cells():
    table = as_table({"n": [1.0, None, 3.0, 8.0], "t": ["x", "y", None, "x"], "f": [True, False, True, True]})
    encoding = Encoding(table, ["n", "t", "f"])
    assert encoding.terms == ("n", "n is missing", 't is "x"', 't is "y"', "t is missing", "f")
    assert encoding.sources.tolist() == [0, 0, 1, 1, 1, 2]
    new = {"f": [None, False, True], "t": ["y", "unseen", None], "n": [None, np.inf, 2.0]}
    expected = [[3, 1, 0, 1, 0, 1], [1e15, 0, 0, 0, 0, 0], [2, 0, 0, 0, 1, 1]]
    assert encoding.encode(new) == pytest.approx(np.array(expected))


def test_encoding_keeps_only_the_commonest_texts():
    cells = [f"v{index}" for index in range(100)] + ["v99"] * 5
    terms = Encoding(as_table({"t": cells}), ["t"]).terms
    assert len(terms) == MOST_LEVELS
    assert 't is "v99"' in terms


def test_any_base_is_fitted_as_a_copy():
    table, gains = planted(500)
    matrix, base = np.column_stack([table["a"], table["b"]]).astype(np.float32), LinearRegression()
    assert captured(predict(fit_estimator(base, matrix, gains), matrix) > 0, gains) > 0.6
    assert not hasattr(base, "coef_")
    with pytest.raises(UsageError, match="takes no sample weights"):
        fit_estimator(KNeighborsRegressor(), matrix, gains, 1.0 + np.arange(500))


def test_weighted_boosting_cuts_finely_and_keeps_zero_apart():
    random = np.random.default_rng(0)
    spend = np.where(random.random(4000) < 0.04, random.lognormal(0, 2, 4000), 0)
    matrix = np.column_stack([spend, random.normal(size=(4000, 130))]).astype(np.float32)
    truth = 2.0 * (spend > 0) + (matrix[:, 1] > 0.3)
    base = boosted_trees(1000).set_params(learning_rate=0.5, max_iter=12, max_features=1.0)
    model = fit_estimator(base, matrix, truth, 1 + random.random(4000))
    assert np.array_equal(predict(model, matrix), model.model.predict(matrix))
    assert np.mean(np.abs(predict(model, matrix) - truth) > 0.5) < 0.025
    assert predict(model, matrix)[spend > 0].min() > 1


def test_leaving_out_rare_terms_changes_no_tree():
    random = np.random.default_rng(0)
    matrix = (np.arange(600)[:, None] < [5, 49, 50, 300, 595]).astype(np.float32)
    target = matrix @ [9, 9, 2, 1, 9] + random.normal(size=600)
    base = HistGradientBoostingRegressor(min_samples_leaf=50, max_iter=5)
    model = fit_estimator(base, matrix, target)
    assert model.terms.tolist() == [2, 3, 4]
    assert predict(model, matrix) == pytest.approx(base.fit(matrix, target).predict(matrix))


def test_an_estimator_runs_on_one_openmp_thread():
    def threads():
        return {it["num_threads"] for it in threadpool_info() if it["user_api"] == "openmp"}

    class Spy(LinearRegression):
        def fit(self, matrix, target):
            self.seen_ = threads()
            return self

    with threadpool_limits(3, "openmp"):
        models = list(fit_in_parallel(lambda _: fit_estimator(Spy(), np.eye(2), np.ones(2)), range(3), 1))
        assert [it.seen_ for it in [*models, fit_estimator(Spy(), np.eye(2), np.ones(2))]] == [{1}] * 4
        assert threads() == {3}


def test_screening_a_wide_table_does_not_flatter_the_lasso(monkeypatch):
    monkeypatch.setattr("targetif.blackbox.models.lasso._MOST_TERMS", 20)
    random = np.random.default_rng(0)
    table = {f"x{place}": random.normal(size=400) for place in range(600)}
    table |= {"w": np.arange(400) % 2, "y": random.normal(size=400)}
    task = Task(experiment(table, cost=0))
    assert np.mean(task.gains * (fit_of("lasso")(task).validation > 0)) < 0.15
    table["y"] = table["y"] + 3 * table["w"] * table["x77"]
    task = Task(experiment(table, cost=0))
    assert np.corrcoef(fit_of("lasso")(task).predict(task.inputs), table["x77"])[0, 1] > 0.9
