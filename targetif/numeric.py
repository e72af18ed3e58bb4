"""What numerical code shares: names for the kinds of array, and the way in which loops are compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]
Booleans: TypeAlias = NDArray[np.bool_]
Bytes: TypeAlias = NDArray[np.uint8]
Words: TypeAlias = NDArray[np.uint32]
"""Yes/no values, 32 to a word."""

_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function) -> _Function:
    """Compile on first use and keep the result on disk. The GIL is released, so threads run side by side."""
    import numba
    from numba.core.caching import FunctionCache

    class Cache(FunctionCache):  # type: ignore[misc]
        def save_overload(self, *compiled: Any) -> None:
            try:
                super().save_overload(*compiled)
            except OSError:
                # The index is written first, and must not go on pointing at an older file of the same name.
                with suppress(OSError):
                    self.flush()

    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    # With `cache=True`, a full disk or an install with nowhere to write would end the run.
    with suppress(RuntimeError):
        compiled._cache = Cache(function)
    return cast(_Function, compiled)
