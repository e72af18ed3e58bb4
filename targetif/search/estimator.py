"""The search as a scikit-learn estimator, for pipelines and cross-validation."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import date
from inspect import Parameter, Signature
from itertools import count
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from targetif.compiler.cells import fold
from targetif.errors import UsageError
from targetif.experiment import Experiment, evaluate
from targetif.experiment.decisions import action_numbers
from targetif.experiment.options import ExperimentOptions
from targetif.options import UnknownOptionError
from targetif.policy import Policy
from targetif.search.find import search
from targetif.search.options import SearchOptions
from targetif.search.result import SearchResult
from targetif.tables.options import ReadingOptions
from targetif.tables.table import Table, as_table

_PARAMETERS = (
    "control",
    "goal",
    "margin",
    "cost",
    "redemption_cost",
    "clauses",
    "max_share",
    "holdout",
    "seed",
)
_DECLARED = {
    name: declared
    for name, declared in (ExperimentOptions.declared() | SearchOptions.declared()).items()
    if name not in ("study", "treatment", "outcome", "weight", *ReadingOptions.declared())
}
_DEFAULTS = {name: _DECLARED[name].default for name in _PARAMETERS} | {"options": None}
_METADATA = {"treatment": True, "propensity": True, "sample_weight": True}


class EstimatorInputError(UsageError, ValueError):
    """An argument that does not fit the estimator. It is a `ValueError`, as scikit-learn expects."""


class PolicyEstimator(BaseEstimator):  # type: ignore[misc]
    """A scikit-learn estimator that finds the most profitable sentence, as `find_policy` does.

    Its parameters are keywords of `Experiment` and `find_policy`, and `options` is a dict of any others.
    After `fit`, `policy_` is the policy, `result_` the search's result, and `arms_` the treatment's labels,
    with the control first.

    >>> X, mailed = {"age": [20, 20, 60, 60] * 100}, [0, 1] * 200
    >>> model = targetif.PolicyEstimator(margin=1, cost=0.5).fit(X, [1, 1, 1, 3] * 100, treatment=mailed)
    >>> model.predict({"age": [20, 60]})
    array([0, 1])
    """

    policy_: Policy
    result_: SearchResult
    arms_: NDArray[Any]

    __metadata_request__fit: ClassVar = _METADATA
    __metadata_request__score: ClassVar = _METADATA
    __metadata_request__predict: ClassVar = {"as_of": True}

    def __init__(self, **parameters: Any) -> None:
        for name in parameters.keys() - _DEFAULTS.keys():
            if name in _DECLARED:
                raise UsageError(
                    f"PolicyEstimator takes {name}= among its options: options={{{name!r}: ...}}."
                )
            raise UnknownOptionError(name, list(_DEFAULTS))
        for name, value in (_DEFAULTS | parameters).items():
            setattr(self, name, value)

    # scikit-learn reads an estimator's parameters from this.
    __init__.__signature__ = Signature(  # type: ignore[attr-defined]
        [
            Parameter("self", Parameter.POSITIONAL_OR_KEYWORD),
            *(Parameter(name, Parameter.KEYWORD_ONLY, default=value) for name, value in _DEFAULTS.items()),
        ]
    )

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        treatment: ArrayLike | None = None,
        propensity: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Find a sentence on the columns `X`, from each row's outcome `y` and its randomized `treatment`.

        `propensity` is each row's chance of any treatment, or a DataFrame of chances with a column for each
        arm. It defaults to the observed shares.
        """
        if self.__sklearn_is_fitted__():  # A fit that fails must not leave an old policy on new columns.
            del self.result_, self.policy_
        options = SearchOptions(**self._keywords(SearchOptions))
        experiment = self._experiment(self._table(X, reset=True), y, treatment, propensity, sample_weight)
        if experiment.offers < len(experiment.arms) - 1:
            raise UsageError("A prediction names one arm. To pool arms, give them one label in treatment=.")
        firsts = experiment.source_rows[np.unique(experiment.action, return_index=True)[1]]
        self.arms_ = np.asarray(treatment).ravel()[firsts]
        self.result_ = search(experiment, options).result
        self.policy_ = self.result_.policy
        self._sent = action_numbers(self.policy_.document, experiment)[1:]
        return self

    def predict(self, X: Any, as_of: date | str | None = None) -> NDArray[Any]:
        """The arm that each row should get, in the treatment's own labels. `as_of` is as for `decide`."""
        check_is_fitted(self)
        decisions = self.policy_.decide(self._table(X, reset=False), as_of=as_of)
        arms = np.zeros(len(decisions), np.intp)
        if decisions.dtype == bool:
            arms += decisions
        else:
            for name, arm in zip(self.policy_.actions, self._sent, strict=True):
                arms[decisions == name] = arm
        return np.asarray(self.arms_[arms])

    def score(
        self,
        X: Any,
        y: ArrayLike,
        treatment: ArrayLike | None = None,
        propensity: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> float:
        """An unbiased estimate of the policy's gain per customer over targeting no one, from `evaluate`.

        Given the rows of `fit`, it uses only their holdout. It refuses rows that would flatter the policy.
        """
        check_is_fitted(self)
        experiment = self._experiment(self._table(X, reset=False), y, treatment, propensity, sample_weight)
        # A fold may well lack a rare value that the sentence names.
        found = evaluate(self.policy_, experiment, seed=self.result_.options["seed"], allow_unseen=True)
        return found.gain_over_nobody.estimate

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "result_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        for kind in ("allow_nan", "string", "categorical", "sparse"):
            setattr(tags.input_tags, kind, True)
        return tags

    def _keywords(self, kind: type[ExperimentOptions | SearchOptions]) -> dict[str, Any]:
        """The parameters and `options` that `kind` declares."""
        own = self.get_params(deep=False)
        if not isinstance(others := {} if own["options"] is None else own["options"], Mapping):
            raise UsageError(f"options= must be a dict of keywords, not {others!r:.80}.")
        for name in others:
            if name in _PARAMETERS:
                raise UsageError(f"{name}= is a parameter of PolicyEstimator. Take it out of options=.")
            if name not in _DECLARED:
                raise UnknownOptionError(name, list(_DECLARED))
        return {name: value for name, value in {**own, **others}.items() if name in kind.declared()}

    def _table(self, X: Any, *, reset: bool) -> Table:
        """The columns of `X` under the names that they had in `fit`, or else as x0, x1 and so on."""
        with _as_input_errors():
            is_table = hasattr(X, "columns") or (isinstance(X, Mapping | Table) and not issparse(X))
            table = as_table(X := X if is_table else _by_number(X))
            header = pd.DataFrame(columns=list(table.names))
            shown = header.to_numpy() if all(name.isdecimal() for name in table.names) else header
            validate_data(self, shown, reset=reset, skip_check_array=True)
        names = tuple(getattr(self, "feature_names_in_", (f"x{place}" for place in range(header.shape[1]))))
        if names == table.names or isinstance(X, Table):
            return table
        labels = X if isinstance(X, Mapping | pd.DataFrame) else table.names
        return as_table({name: X[label] for name, label in zip(names, labels, strict=True)})

    def _experiment(self, table: Table, y: Any, treatment: Any, propensity: Any, weights: Any) -> Experiment:
        if y is None:
            raise EstimatorInputError("PolicyEstimator requires y to be passed, but the target y is None.")
        if treatment is None:
            raise EstimatorInputError(
                "Pass treatment=, each row's arm, to fit and to score. For a pipeline or cross-validation to "
                "hand it on, call sklearn.set_config(enable_metadata_routing=True) first, and give "
                "cross_val_score params={'treatment': ...}."
            )
        keywords = self._keywords(ExperimentOptions)
        columns = {"outcome": ("y", y), "treatment": ("treatment", treatment)}
        if weights is not None:
            columns["weight"] = "sample_weight", weights
            keywords.setdefault("weight_kind", "sampling")
        for role, (argument, cells) in columns.items():
            name = _free_name(table, argument, role, cells)
            added = as_table({name: _one_for_each_row(cells, argument, len(table))})
            sources = [(each, part.source(each)) for part in (table, added) for each in part.names]
            table, keywords[role] = Table(sources, len(table), typed=table.typed), name
        if propensity is not None:
            if "propensity" in keywords:
                raise UsageError("Give propensity= either as an argument or among options=, not both.")
            keywords["propensity"] = _chances(propensity, len(table))
        return Experiment(table, **keywords)


@contextmanager
def _as_input_errors() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise EstimatorInputError(str(error)) from None


def _by_number(matrix: Any) -> dict[int, Any]:
    """The columns of an array, a sparse matrix or a list of rows."""
    if isinstance(matrix, list):
        matrix = np.array(matrix, object)  # Or else the numbers in rows that hold text would become text.
    matrix = check_array(
        matrix.toarray() if issparse(matrix) else matrix, dtype=None, ensure_all_finite=False
    )
    return dict(enumerate(matrix.T))


def _free_name(table: Table, argument: str, role: str, cells: object) -> str:
    """A name for the column of a role: a Series' own, or else one that the table does not use."""
    taken = set(map(fold, table.names))
    if isinstance(own := getattr(cells, "name", None), str) and own.strip():
        if fold(own) not in taken:
            return own
        if role != "weight":
            raise EstimatorInputError(
                f"`{own}` is given as {argument}, and again as another column. Drop it from X, or rename it."
            )
    return next(name for number in count() if (name := f"{role}_{number}" if number else role) not in taken)


def _one_for_each_row(cells: Any, argument: str, rows: int) -> Any:
    """One-dimensional cells. A Series stays one, since NumPy has no blanks for some of its types."""
    if not (hasattr(cells, "to_numpy") and len(cells.shape) == 1):
        cells = np.asarray(cells)
    if cells.shape == (rows, 1):
        return cells[:, 0]
    if cells.shape != (rows,):
        raise EstimatorInputError(
            f"{argument} needs one value for each of the {rows:,} rows of X, but its shape is {cells.shape}."
        )
    return cells


def _chances(propensity: Any, rows: int) -> Any:
    """The propensity as `Experiment` takes it: one number, an array, or an array for each arm."""
    if hasattr(propensity, "columns"):
        return {arm: _chances(propensity[arm], rows) for arm in propensity.columns}
    if np.ndim(propensity) > 1:
        raise EstimatorInputError("Give propensity for several arms as a DataFrame, with a column for each.")
    return (
        np.asarray(_one_for_each_row(propensity, "propensity", rows)) if np.ndim(propensity) else propensity
    )
