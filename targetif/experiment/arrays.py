"""The kinds of array that this package passes around. What is the same for all rows is stored once."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Codes = NDArray[np.uint8]
Mask = NDArray[np.bool_]
Rows = NDArray[np.intp]
Words = NDArray[np.uint64]

_Cell = TypeVar("_Cell", bound=np.generic)


def for_rows(values: NDArray[_Cell], rows: int) -> NDArray[_Cell]:
    """`values` with an entry for each row on its last axis. One entry for all becomes a read-only view."""
    return values if values.shape[-1] == rows else np.broadcast_to(values, (*values.shape[:-1], rows))


def once(values: NDArray[_Cell]) -> NDArray[_Cell]:
    """The reverse of `for_rows`, so that arithmetic on a constant does not fill an array."""
    return values[..., :1] if values.strides[-1] == 0 else values


def taken(values: NDArray[_Cell], rows: Rows) -> NDArray[_Cell]:
    if values.strides[-1] == 0 and values.shape[-1]:
        return for_rows(values[..., :1], len(rows))
    return values.take(rows, axis=-1)


def taken_arrays(holder: object, rows: Rows) -> dict[str, Any]:
    """Those rows of each attribute that is an array. Attributes that shared an array still do."""
    arrays = {name: it for name, it in vars(holder).items() if isinstance(it, np.ndarray)}
    copies = {key: taken(it, rows) for key, it in {id(it): it for it in arrays.values()}.items()}
    return {name: copies[id(it)] for name, it in arrays.items()}


def own(by_action: Floats, action: Rows) -> Floats:
    """From an (actions, rows) array, each row's entry for its own action."""
    if by_action.strides[-1] == 0 and len(action):
        return np.asarray(by_action[:, 0][action])
    return np.take_along_axis(by_action, action[None], axis=0)[0]  # type: ignore[no-any-return]


def row_numbers(rows: ArrayLike) -> Rows:
    """Positions, from positions or a mask."""
    rows = np.asarray(rows)
    return np.flatnonzero(rows) if rows.dtype == bool else rows.astype(np.intp, copy=False)
