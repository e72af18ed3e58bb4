"""Validation of the optimizer's arguments, with errors that name the argument."""

from collections.abc import Sequence
from typing import Any, get_args

import numpy as np
from numpy.typing import ArrayLike

from targetif.compiler.sentence_shapes import MOST_CLAUSES
from targetif.compiler.truth_tables import MOST_OFFERS
from targetif.errors import UsageError
from targetif.numeric import Booleans, Floats
from targetif.search.optimizer.exact import MOST_CLAUSES_WITH_ARMS
from targetif.search.optimizer.problem import Limit
from targetif.search.optimizer.request import LONGEST_SENTENCE, Method
from targetif.threads import default_threads


def check_request(max_clauses: int, method: str, time_limit: float | None, arms: int = 1) -> None:
    if method not in get_args(Method):
        raise UsageError(f"method must be one of {', '.join(get_args(Method))}; got {method!r}.")
    if not isinstance(max_clauses, int | np.integer) or not 0 <= max_clauses <= LONGEST_SENTENCE:
        raise UsageError(f"The number of clauses must be from 0 to {LONGEST_SENTENCE}; got {max_clauses!r}.")
    most, among = (MOST_CLAUSES, "") if arms == 1 else (MOST_CLAUSES_WITH_ARMS, " with several arms")
    if method == "exact" and max_clauses > most:
        raise UsageError(
            f"Exact search goes up to {most} clauses{among}; for {max_clauses}, use the beam method."
        )
    if time_limit is not None and not time_limit > 0:
        raise UsageError(f"The time limit must be a positive number of seconds; got {time_limit}.")


def checked_threads(threads: int | None) -> int:
    if threads is not None and threads < 1:
        raise UsageError(f"threads must be at least 1; got {threads}.")
    return threads or default_threads()


def checked_matrix(clauses: Any) -> Booleans:
    matrix = np.asarray(clauses)
    if matrix.ndim != 2 or not matrix.size:
        raise UsageError(
            f"clauses must be a matrix with a row for each customer; its shape is {matrix.shape}."
        )
    if matrix.dtype != np.bool_ and not ((matrix == 0) | (matrix == 1)).all():
        raise UsageError("clauses must hold only true and false, or 1 and 0.")
    return matrix.astype(np.bool_, copy=False)


def checked_amounts(gains: ArrayLike, limits: Sequence[Limit], rows: int) -> tuple[Floats, list[Limit]]:
    """Validate gains and limits' amounts. Return gains as (rows, arms), and amounts so or as (rows, 1)."""
    given, checked = _checked_numbers(gains, rows, "gains"), []
    for limit in limits:
        loads = _checked_numbers(limit.loads, rows, f"The loads of {limit.name}", scalar=True)
        if loads.shape[1] not in (1, given.shape[1]):
            raise UsageError(f"{limit.name} has loads for {loads.shape[1]} arms, not {given.shape[1]}.")
        checked.append(limit._replace(loads=loads))
    return given, checked


def _checked_numbers(values: ArrayLike, rows: int, name: str, *, scalar: bool = False) -> Floats:
    try:
        given = np.asarray(values, np.float64)
    except (TypeError, ValueError) as error:
        raise UsageError(f"{name} must be numbers: {error}.") from None
    if scalar and given.ndim == 0:
        given = np.full(rows, given)
    if given.ndim not in (1, 2) or len(given) != rows or not given.size:
        raise UsageError(f"{name} must have a number for each of the {rows:,} rows, not shape {given.shape}.")
    given = given.reshape(rows, -1)
    if given.shape[1] > MOST_OFFERS:
        raise UsageError(f"{given.shape[1]} arms besides the control is over the limit of {MOST_OFFERS}.")
    with np.errstate(over="ignore"):
        if not np.isfinite(np.abs(given).sum()):
            row, arm = divmod(int(np.argmax(np.abs(given))), given.shape[1])
            raise UsageError(f"{name} must have a finite total, but row {row + 1:,} holds {given[row, arm]}.")
    return given
