"""The trees of a fitted estimator in one flat form, whichever library grew them."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit
from sklearn import ensemble, tree
from sklearn.base import is_classifier
from sklearn.dummy import DummyRegressor

from targetif.blackbox.encoding import Matrix
from targetif.blackbox.learner import Booster, predict
from targetif.numeric import Floats, Integers
from targetif.uplift.kernels import DEEPEST, Nodes, add_trees

_FORESTS = (
    ensemble.RandomForestClassifier,
    ensemble.RandomForestRegressor,
    ensemble.ExtraTreesClassifier,
    ensemble.ExtraTreesRegressor,
)
# XGBoost predicts in single precision.
_TOLERANCE = 1e-5


class _Tree(NamedTuple):
    """Arrays by node. A row goes left if its cell is at most the threshold; a leaf's `left` is -1."""

    left: Any
    right: Any
    column: Any
    threshold: Any
    value: Any


@dataclass(frozen=True)
class Forest:
    """Predicts `intercept` plus one leaf of each tree, through the logistic function if `logistic`."""

    nodes: Nodes
    intercept: float
    logistic: bool


def with_constants(matrix: Matrix, constants: Sequence[float]) -> Matrix:
    if not len(constants):
        return matrix
    return np.hstack([matrix, np.tile(np.asarray(constants, matrix.dtype), (len(matrix), 1))])


def read_forest(estimator: Any, sample: Matrix, constants: Sequence[float] = ()) -> Forest | None:
    """The estimator's trees with its last columns fixed at `constants`, or `None` if it is no sum of trees.

    The link and the intercept are whichever reproduce the estimator's own predictions on `sample`, so a
    setting that this module does not understand can cost speed but cannot give wrong values.
    """
    trees = list(_trees(estimator))
    if not trees:
        return None
    nodes = _flatten(trees, sample.shape[1], constants)
    level = nodes.roots
    for _ in range(DEEPEST):
        level = nodes.children[level[nodes.column[level] >= 0]].ravel()
    if (nodes.column[level] >= 0).any():
        return None
    sums, wanted = add_trees(nodes, sample), predict(estimator, with_constants(sample, constants))
    model = estimator.model if isinstance(estimator, Booster) else estimator
    if is_classifier(model) and not isinstance(model, (*_FORESTS, tree.BaseDecisionTree)):
        chance = np.clip(wanted, 1e-12, 1 - 1e-12)
        intercept = float(np.average(np.log(chance / (1 - chance)) - sums, weights=chance * (1 - chance)))
        forest, found = Forest(nodes, intercept, True), expit(intercept + sums)
    else:
        forest = Forest(nodes, float(np.mean(wanted - sums)), False)
        found = forest.intercept + sums
    return forest if reproduces(found, wanted) else None


def reproduces(found: Floats, wanted: Floats) -> bool:
    return bool(np.abs(found - wanted).max() <= _TOLERANCE * np.abs(wanted).max())


def _trees(estimator: Any) -> Iterator[_Tree]:
    if isinstance(estimator, Booster):
        for (predictor,) in estimator.model._predictors:
            it = predictor.nodes
            left = np.where(it["is_leaf"], -1, it["left"].astype(np.intp))
            yield _Tree(
                left, it["right"], estimator.terms[it["feature_idx"]], it["num_threshold"], it["value"]
            )
    elif isinstance(estimator, DummyRegressor):
        yield _Tree([-1], [-1], [-1], [0.0], [0.0])
    elif isinstance(estimator, tree.BaseDecisionTree):
        yield _classic(estimator, 1.0)
    elif isinstance(estimator, _FORESTS):
        yield from (_classic(member, 1 / len(estimator.estimators_)) for member in estimator.estimators_)
    elif isinstance(estimator, ensemble.GradientBoostingClassifier | ensemble.GradientBoostingRegressor):
        yield from (_classic(member, estimator.learning_rate) for member in estimator.estimators_[:, 0])
    elif hasattr(estimator, "get_booster"):
        booster = json.loads(estimator.get_booster().save_raw("json"))["learner"]["gradient_booster"]
        for it in booster.get("model", {}).get("trees", ()):
            # XGBoost goes left below the condition, and keeps a leaf's value in the same field.
            conditions = np.array(it["split_conditions"], np.float32)
            below = np.nextafter(conditions, np.float32(-np.inf))
            yield _Tree(it["left_children"], it["right_children"], it["split_indices"], below, conditions)


def _classic(estimator: Any, scale: float) -> _Tree:
    it = estimator.tree_
    values = scale * it.value[:, 0, -1]
    return _Tree(it.children_left, it.children_right, it.feature, it.threshold, values)


def _flatten(trees: Sequence[_Tree], width: int, constants: Sequence[float]) -> Nodes:
    """Join the trees, and bypass every split on a constant."""
    sizes = [len(it.left) for it in trees]
    roots = np.cumsum([0, *sizes[:-1]])
    left, right, column, threshold, value = map(np.concatenate, zip(*trees, strict=True))
    leaf, targets = left < 0, np.arange(len(left))
    children = np.where(leaf, targets, np.stack([left, right]) + np.repeat(roots, sizes)).T.astype(np.intp)
    column = np.where(leaf, -1, column).astype(np.intp)
    fixed = np.flatnonzero(column >= width)
    turns = np.asarray(constants)[column[fixed] - width] > threshold[fixed]
    targets[fixed], column[fixed] = children[fixed, turns.astype(np.intp)], -1
    while (targets[targets] != targets).any():
        targets = targets[targets]
    return Nodes(
        targets[roots],
        np.ascontiguousarray(targets[children]),
        column,
        threshold.astype(np.float64),
        value.astype(np.float64),
    )


def join(forests: Sequence[Forest]) -> tuple[Nodes, Integers]:
    """All the forests' nodes together, and which forest each tree belongs to."""
    starts = np.cumsum([0, *(len(it.nodes.column) for it in forests[:-1])])
    shifted = [
        it.nodes._replace(roots=it.nodes.roots + start, children=it.nodes.children + start)
        for it, start in zip(forests, starts, strict=True)
    ]
    homes = np.repeat(np.arange(len(forests)), [len(it.roots) for it in shifted])
    return Nodes(*map(np.concatenate, zip(*shifted, strict=True))), homes
