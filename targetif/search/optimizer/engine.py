"""What the optimizer asks of whatever holds the rows. The searches touch rows in no other way."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from math import comb
from threading import Lock
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeAlias, TypeVar

import numpy as np

from targetif.numeric import Floats, Integers, Words
from targetif.search.optimizer.layout import Layout
from targetif.search.optimizer.native import LANES

if TYPE_CHECKING:
    from targetif.search.optimizer.judge import Bench

Prefix = tuple[int, ...]
Lines: TypeAlias = Any
"""Arrays with an item for each row, or what stands for them in an engine whose rows are elsewhere."""

_Task = TypeVar("_Task")
_Result = TypeVar("_Result")


class Lower(NamedTuple):
    """The sums over fewer than three clauses, within each of the parts that `prefix` cuts the rows into."""

    prefix: Integers
    first: int
    """The first position after the prefix."""
    pairs: Floats
    """(parts, measures, positions, positions)"""
    totals: Floats
    priced_pairs: Floats
    """(parts, arms, positions, positions)"""
    priced_singles: Floats
    priced_totals: Floats

    @classmethod
    def of(cls, prefix: Prefix, first: int, pairs: Any, totals: Any, mix: Any) -> Lower:
        """From sums with a line for each part and measure. The arrays may be on any one device."""
        totals = totals.reshape(-1, mix.shape[1])
        pairs = pairs.reshape(*totals.shape, *pairs.shape[1:])
        priced = (mix[:, :, None, None] * pairs[:, None]).sum(axis=2)
        singles = priced.diagonal(axis1=2, axis2=3).copy()
        return cls(np.array(prefix, np.int64), first, pairs, totals, priced, singles, totals @ mix.T)


def split_lines(measures: Any, words: Any, prefix: Prefix) -> Any:
    """Each measure within each part of the prefix, and zero outside it: (parts x measures, rows)."""
    lines = measures
    for position in prefix:
        inside = lines * (words[position // LANES] >> position % LANES & 1)
        lines = np.concatenate([lines - inside, inside])
    return lines


def triples_from(slab: range, positions: int) -> int:
    """How many a < b < c have a in the slab."""
    return comb(positions - slab.start, 3) - comb(positions - slab.stop, 3)


class Race:
    """What the workers of one exact search share: the best record so far, and when to stop."""

    def __init__(self, record: Floats, deadline: float) -> None:
        self.record = record
        self.deadline = deadline
        self.stop = np.zeros(1, np.bool_)
        """An array, so that a running kernel sees it change."""
        self._lock = Lock()

    def offer(self, record: Floats) -> None:
        with self._lock:
            self.record = min(self.record, record, key=tuple)

    def stopped(self) -> bool:
        if time.monotonic() > self.deadline:
            self.stop[0] = True
        return bool(self.stop[0])


class Engine(Protocol):
    """Rows in one place or in many. When lines hold whole numbers, every sum is exact."""

    layout: Layout
    """The rows or, if `is_sample`, a sample of them with the clauses in the same positions."""
    is_sample: bool
    seconds_a_sum: float
    """What it costs to bring one sum from the rows to the search."""

    @property
    def rows(self) -> int:
        """The number of rows for which work is estimated."""

    def total(self, work: Callable[..., _Result], *lines: Lines) -> _Result:
        """The sum of `work(local engine, *arrays)` over the places. It gives numbers, arrays or tuples."""

    def derive(self, change: Callable[..., Any], *lines: Lines) -> Lines:
        """`change(local engine, *arrays)` in each place."""

    def each(self, search: Callable[[_Task], _Result], tasks: Iterable[_Task]) -> list[_Result]:
        """`map`, for searches that are independent of each other and so may share passes over the rows."""

    def scan(
        self, measures: Lines, pairs: Floats, prefixes: Iterable[Prefix], bench: Bench, race: Race
    ) -> Iterator[int]:
        """Offer the best policy on each prefix with three later positions, yielding counts of sets done.

        `pairs` holds each measure's `cross_sums`.
        """


class LocalEngine(ABC):
    """An engine whose rows are all here. A device supplies `cross_sums` and `scan`."""

    layout: Layout
    is_sample = False
    seconds_a_sum = 0.0

    @property
    def rows(self) -> int:
        return self.layout.rows

    def total(self, work: Callable[..., _Result], *lines: Lines) -> _Result:
        return work(self, *lines)

    def derive(self, change: Callable[..., Any], *lines: Lines) -> Lines:
        return change(self, *lines)

    def each(self, search: Callable[[_Task], _Result], tasks: Iterable[_Task]) -> list[_Result]:
        return list(map(search, tasks))

    def merge(self, values: Floats) -> Floats:
        return self.layout.merge(values)

    @abstractmethod
    def cross_sums(self, gains: Floats, masks: Words | None = None) -> Floats:
        """[b, j] is the gain of the rows where position b and mask j hold; masks are (masks / 32, rows).

        Without masks these are the layout's own positions, and only j >= b is filled in.
        """

    @abstractmethod
    def scan(
        self, measures: Floats, pairs: Floats, prefixes: Iterable[Prefix], bench: Bench, race: Race
    ) -> Iterator[int]: ...
