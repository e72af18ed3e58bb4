import inspect
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from scipy.sparse import csr_array, issparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

import targetif
from targetif import PolicyEstimator, TargetifError
from targetif.search.options import SearchOptions

PRICES = {"margin": 2, "cost": 1}
QUICK = PRICES | {"clauses": 1, "options": {"scores": "dr"}}


def mailing(rows=600, seed=0, chance=0.5):
    """A simulated mailing that gains 5 for each web customer, and loses 3 on each of the rest."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame({"visits": random.normal(9, 2, rows), "channel": random.choice(["Web", "Store"], rows)})
    mailed = pd.Series(random.random(rows) < chance, name="mailed").astype(int)
    sales = X["visits"] + mailed * np.where(X["channel"] == "Web", 3, -1) + random.normal(0, 1, rows)
    return X, sales.rename("sales"), mailed


X, Y, MAILED = mailing()
WEB = (X["channel"] == "Web").to_numpy()


@pytest.fixture(scope="module")
def fitted():
    return PolicyEstimator(**QUICK).fit(X, Y, MAILED)


@pytest.fixture
def routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield


def test_it_finds_what_find_policy_does():
    model = PolicyEstimator(**PRICES, seed=3, holdout=0.3).fit(X, Y, treatment=MAILED)
    experiment = targetif.Experiment(X.join([Y, MAILED]), treatment="mailed", outcome="sales", **PRICES)
    result = targetif.find_policy(experiment, seed=3, holdout=0.3)
    assert model.policy_ == result.policy
    assert model.result_.holdout.gain_over_nobody == result.holdout.gain_over_nobody
    assert model.predict(X).tolist() == WEB.astype(int).tolist()


def test_the_score_is_the_true_gain_on_new_rows(fitted):
    assert fitted.score(*mailing(4000, seed=1)) == pytest.approx(2.5, abs=0.2)


def test_the_score_leaves_out_the_rows_that_taught_the_policy(fitted):
    assert fitted.score(X, Y, MAILED) == pytest.approx(fitted.result_.holdout.gain_over_nobody.estimate)
    with pytest.raises(TargetifError, match="would flatter it"):
        PolicyEstimator(**QUICK, holdout=0).fit(X, Y, MAILED).score(X, Y, MAILED)


def test_several_offers_are_predicted_in_their_own_labels():
    def trial(seed):
        X, sales, _ = mailing(900, seed, chance=0)
        arm = np.random.default_rng([seed, 1]).choice([30, 10, 20], len(X))
        return X, sales + np.where(arm == np.where(X["channel"] == "Web", 30, 10), 3, 0), arm

    model = PolicyEstimator(**QUICK, control=20).fit(*trial(0))
    assert model.arms_.tolist() == [20, 10, 30]
    assert model.predict(X).tolist() == np.where(WEB, 30, 10).tolist()
    assert model.score(*trial(1)) == pytest.approx(5, abs=0.6)
    with pytest.raises(TargetifError, match=r'60\.0% of the rows got "10"'):
        model.score(*trial(1), propensity=pd.DataFrame({10: [0.6] * 900, 30: 0.2}))
    with pytest.raises(TargetifError, match="give them one label"):
        model.set_params(options={"treated": [10, 30]}).fit(*trial(0))


def test_a_pipeline_carries_names_into_the_sentence_and_bare_arrays_are_numbered(routing):
    encoder = OneHotEncoder(drop="first", sparse_output=False)
    columns = make_column_transformer((encoder, ["channel"]), remainder="passthrough")
    pipeline = make_pipeline(columns.set_params(verbose_feature_names_out=False), PolicyEstimator(**QUICK))
    assert pipeline.fit(X, Y, treatment=MAILED)[-1].policy_.columns == ("x0",)
    assert (pipeline.predict(X) == WEB).all()
    pipeline.set_output(transform="pandas").fit(X, Y, treatment=MAILED)
    assert pipeline[-1].policy_.columns == ("channel_Web",)
    new, sales, mailed = mailing(seed=1)
    assert pipeline.score(new, sales, treatment=mailed) == pytest.approx(2.5, abs=0.5)


def test_cross_validation_routes_propensities_and_weights_to_their_rows(routing):
    chance = np.where(np.arange(1200) % 2, 0.8, 0.2)
    X, sales, mailed = mailing(1200, chance=chance)
    # Those likelier to be mailed buy more anyway, and no column shows it.
    sales, weights = sales + 5 * chance, np.where(X["channel"] == "Web", 3, 1)
    metadata = {"treatment": mailed, "propensity": chance, "sample_weight": weights}
    folds = KFold(2, shuffle=True, random_state=0)
    scores = cross_val_score(
        PolicyEstimator(**QUICK), X, sales, params=metadata, cv=folds, error_score="raise"
    )
    assert scores.mean() == pytest.approx(5 * 0.75, abs=0.6)


def test_a_grid_search_prefers_a_sentence_to_a_blanket_policy(routing):
    grid = GridSearchCV(PolicyEstimator(**QUICK), {"clauses": [0, 1]}, cv=2, error_score="raise")
    assert grid.fit(X, Y, treatment=MAILED).best_params_ == {"clauses": 1}


def test_it_pickles_and_clones(fitted):
    copy = pickle.loads(pickle.dumps(fitted))
    assert (copy.predict(X) == WEB).all()
    assert copy.result_.to_dict() == fitted.result_.to_dict()
    assert clone(fitted).get_params() == PolicyEstimator().set_params(**QUICK).get_params()
    with pytest.raises(NotFittedError):
        clone(fitted).predict(X)


def test_its_defaults_are_the_declared_ones():
    assert inspect.signature(PolicyEstimator).parameters["holdout"].default == SearchOptions().holdout
    assert repr(PolicyEstimator(clauses=2)) == "PolicyEstimator(clauses=2)"


@pytest.mark.parametrize(
    ("table", "column"),
    [
        (pl.from_pandas(X), "channel"),
        (X.to_dict("list"), "channel"),
        (X.to_numpy().tolist(), "x1"),
        (X.set_axis([0, 1], axis=1), "x1"),
        (X.set_axis(["treatment", "Outcome"], axis=1), "Outcome"),
        (csr_array(np.column_stack([X["visits"], WEB])), "x1"),
    ],
    ids=["polars", "dict", "rows", "numbered", "named like roles", "sparse"],
)
def test_it_takes_any_table(table, column):
    model = PolicyEstimator(**QUICK, control="none")
    model.fit(table, Y.to_numpy()[:, None], np.where(MAILED, "mail", "none").tolist())
    assert model.policy_.columns == (column,)
    assert (model.predict(table) == np.where(WEB, "mail", "none")).all()


def test_a_sentence_about_dates_is_decided_as_of_a_day():
    joined = pd.DataFrame({"joined": np.datetime64("2024-06-01") - np.where(WEB, 10, 400)})
    model = PolicyEstimator(**QUICK).set_params(options={"as_of": "2024-06-01", "scores": "dr"})
    assert (model.fit(joined, Y, MAILED).predict(joined, as_of="2024-06-01") == WEB).all()
    assert not model.predict(joined, as_of="2026-06-01").any()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.fit(X, Y), "enable_metadata_routing=True"),
        (lambda model: model.score(X, Y), "Pass treatment="),
        (lambda model: model.predict(X.rename(columns={"visits": "calls"})), "unseen at fit time:\n- calls"),
        (lambda model: model.score(X[["channel"]], Y, MAILED), "now missing:\n- visits"),
        (lambda model: model.fit(X["visits"].to_numpy(), Y, MAILED), "Expected 2D array"),
        (lambda model: model.fit(X, Y, MAILED[:5]), "treatment needs one value for each of the 600 rows"),
        (lambda model: model.fit(X.join(Y), Y, MAILED), "`sales` is given as y"),
        (lambda model: model.fit(X, Y, MAILED, np.full((600, 2), 0.5)), "as a DataFrame"),
        (lambda model: model.set_params(clauses=-1).fit(X, Y, MAILED), "clauses= must be"),
        (lambda model: model.set_params(options={"bin": 4}).fit(X, Y, MAILED), "Did you mean bins="),
        (lambda model: model.set_params(options={"cost": 4}).fit(X, Y, MAILED), "is a parameter"),
        (lambda model: model.set_params(options="bins").fit(X, Y, MAILED), "must be a dict"),
        (lambda model: model.set_params(options={"propensity": 0.5}).fit(X, Y, MAILED, 0.5), "not both"),
        (lambda model: PolicyEstimator(bins=4), "options={'bins': ...}"),
        (lambda model: PolicyEstimator(clause=4), "Did you mean clauses="),
    ],
)
def test_a_mistake_is_named(fitted, call, message):
    with pytest.raises(TargetifError) as error:
        call(pickle.loads(pickle.dumps(fitted)))
    assert message in str(error.value)


def test_a_failed_fit_leaves_no_policy_behind(fitted):
    model = pickle.loads(pickle.dumps(fitted))
    with pytest.raises(TargetifError):
        model.fit(X[["channel", "visits"]].to_numpy(), Y)
    assert not hasattr(model, "policy_")
    with pytest.raises(NotFittedError):
        model.predict(X)


def as_experiment(X, y, weights, seed):
    """The few rows of a check, drawn into an experiment. Malformed ones stay as they are, to be refused."""
    random = np.random.default_rng(seed)
    X = X.tocsr() if issparse(X) else X if hasattr(X, "columns") else np.asarray(X)
    shapes = {np.asarray(cells).shape for cells in (y, weights) if cells is not None}
    if y is None or shapes != {X.shape[:1]} or not X.shape[0]:
        return X, y, np.arange(X.shape[0]) % 2, None, weights
    rows = random.integers(X.shape[0], size=400)
    y = np.asarray(y, float)[rows] + random.normal(size=400)
    weights = None if weights is None else np.asarray(weights)[rows]
    return X.iloc[rows] if hasattr(X, "columns") else X[rows], y, random.integers(2, size=400), None, weights


class OnAnExperiment(PolicyEstimator):
    """The estimator for scikit-learn's own checks, which pass no treatment and too few rows for a search."""

    def fit(self, X, y, sample_weight=None):
        return super().fit(*as_experiment(X, y, sample_weight, 0))

    def score(self, X, y):
        return super().score(*as_experiment(X, y, None, 1))


NOT_APPLICABLE = {
    "check_all_zero_sample_weights_error": "The refusal is no ValueError.",
    "check_fit2d_1sample": "The refusal is no ValueError.",
    "check_sample_weight_equivalence_on_dense_data": "These are sampling weights, above 0, and not counts.",
    "check_sample_weight_equivalence_on_sparse_data": "These are sampling weights, above 0, and not counts.",
}


@pytest.mark.slow
@parametrize_with_checks(
    [OnAnExperiment(clauses=1, options={"before": "*"})], expected_failed_checks=lambda _: NOT_APPLICABLE
)
def test_it_passes_the_checks_of_scikit_learn(estimator, check):
    check(estimator)


@pytest.mark.slow
def test_it_checks_column_names_as_scikit_learn_does():
    check_dataframe_column_names_consistency("PolicyEstimator", OnAnExperiment(clauses=1))
