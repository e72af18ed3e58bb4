"""The rival methods. Each takes the training rows, and gives a function from a table to actions.

An action is 0 for none, or an offer's number.
"""

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor

from targetif.experiment import assign_folds
from targetif.experiment.arrays import best_arms


def matrix(table, like):
    """Numbers as they are, with blanks below every value; a 0/1 column for each category of `like`."""
    columns = []
    for name in like.features:
        cells, column = np.asarray(table[name]), like.table.column(name)
        if cells.dtype.kind in "UO":
            columns += [cells == level for level in column.levels]
        else:
            columns.append(np.nan_to_num(cells, nan=-1e9))
    return np.array(columns, np.float64).T


def boosted():
    """Boosting that stops early at any size, since the default overfits small, noisy tables."""
    return HistGradientBoostingRegressor(early_stopping=True, random_state=0)


def dr_policy_tree(training, table):
    """EconML's DRPolicyTree at depth 2, with boosted outcome models and the true constant propensity."""
    from econml.policy import DRPolicyTree
    from sklearn.dummy import DummyClassifier

    tree = DRPolicyTree(
        max_depth=2, model_regression=boosted(), model_propensity=DummyClassifier(), random_state=0
    )
    tree.fit(training.payoff.reward, training.action, X=matrix(table, training))
    return lambda new: tree.predict(matrix(new, training))


def doubly_robust_gains(training, x):
    """Each offer's gain for each row, from one boosted model of all arms, cross-fitted on five folds."""
    reward, offers = training.payoff.reward, training.offers
    received, codes = training.action == np.arange(offers + 1)[:, None], np.eye(offers + 1)[:, 1:]
    folds, expected = assign_folds(training), np.zeros(received.shape)
    for fold in range(5):
        held = folds == fold
        model = boosted().fit(np.hstack([x, codes[training.action]])[~held], reward[~held])
        for action, code in enumerate(codes):
            expected[action, held] = model.predict(np.hstack([x[held], np.tile(code, (held.sum(), 1))]))
    scores = expected + received * (reward - expected) / training.chances
    return scores[1:] - scores[0]


def optimal_tree(training, table):
    """policytree's method: the best depth-2 tree on doubly robust scores, by pystreed on decile splits."""
    from pystreed import STreeDInstanceCostSensitiveClassifier

    x = matrix(table, training)
    gains = np.vstack([np.zeros(len(x)), doubly_robust_gains(training, x)])
    cuts = [np.unique(np.quantile(column, np.arange(1, 10) / 10)) for column in x.T]
    cuts = [
        [0] if np.isin(column, (0, 1)).all() else cut[cut < column.max()]
        for cut, column in zip(cuts, x.T, strict=True)
    ]

    def splits(rows):
        return np.hstack([column[:, None] > cut for column, cut in zip(rows.T, cuts, strict=True)]).astype(
            np.int32
        )

    tree = STreeDInstanceCostSensitiveClassifier(max_depth=2, max_num_nodes=3, time_limit=600)
    tree.fit(splits(x), (gains.max(axis=0) - gains).T)
    return lambda new: np.asarray(tree.predict(splits(matrix(new, training))))


def boosted_learner(training, table):
    """A DR-learner: the mean of five slow, shallow boosters, each stopped early on its own fifth."""
    x = matrix(table, training)
    settings = {"learning_rate": 0.05, "max_iter": 1000, "max_depth": 3, "min_samples_leaf": 100}
    settings |= {"max_features": 0.5, "validation_fraction": 0.2, "n_iter_no_change": 20}
    models = [
        [boosted().set_params(random_state=seed, **settings).fit(x, gains) for seed in range(5)]
        for gains in doubly_robust_gains(training, x)
    ]

    def decide(new):
        rows = matrix(new, training)
        return best_arms(np.mean([[model.predict(rows) for model in bag] for bag in models], axis=1))

    return decide


def causal_forest(training, table):
    """stochtree's Bayesian causal forest at its defaults, fitted to each offer and the control.

    It draws cuts evenly over a column's range, so it is given ranks. A constant propensity tells it nothing.
    """
    from stochtree import BCFModel

    ordered = np.sort(matrix(table, training), axis=0).T

    def ranks(rows):
        columns = zip(ordered, matrix(rows, training).T, strict=True)
        return np.column_stack([np.searchsorted(known, cells) / len(known) for known, cells in columns])

    x, models = ranks(table), [BCFModel() for _ in range(training.offers)]
    for offer, model in enumerate(models, 1):
        rows = np.isin(training.action, (0, offer))
        treated, reward = (training.action[rows] > 0).astype(float), training.payoff.reward[rows]
        model.sample(
            x[rows], treated, reward, general_params={"propensity_covariate": "none", "random_seed": 0}
        )

    def decide(new):
        rows = ranks(new)
        gains = [model.predict(rows, np.ones(len(rows)), type="mean", terms="cate") for model in models]
        return best_arms(np.array(gains))

    return decide
