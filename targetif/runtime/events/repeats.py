"""Finding what a log would count twice, such as an export appended to itself, in a sample of customers.

Two like rows may be two like items. But in a stretch of time that was exported twice, every row comes an even
number of times.
"""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from targetif.compiler.checked_form import Read
from targetif.errors import DataError
from targetif.runtime.events.ids import Customers
from targetif.runtime.events.logs import EventLog
from targetif.runtime.events.sums import distinct_keys
from targetif.runtime.moments import as_time, times_of
from targetif.tables.arrow_buffers import values_of
from targetif.tables.column import NumPyArray
from targetif.tables.table import Table

_SAMPLED, _LONG_RUN, _FEWEST, _MOSTLY = 4000, 30, 4, 0.9
# These differ between two exports of one event.
_OF_THE_EXPORT = re.compile(
    r"unnamed.*|column 1|_*index.*|row.?(number|num|no)?"
    r"|.*(export|load|sync|extract|ingest|import|batch|file|snapshot).*",
    re.I,
)


_EVENT_ID = re.compile(
    r"id|(order|event|transaction|invoice|message|visit|payment|line)\W*_?(id|no|number)", re.I
)
_OF_THE_ORDER = re.compile(
    r"(order|basket|invoice|transaction|receipt|cart|grand)\W*_?(total|value|amount).*|total", re.I
)


def sampled(customers: int) -> NumPyArray:
    """A mask of some thousands of customers, evenly spread."""
    chosen = np.zeros(customers, bool)
    chosen[:: customers // _SAMPLED + 1] = True
    return chosen


def repeated_stretch(ticks: NumPyArray, others: Sequence[NumPyArray]) -> tuple[int, int] | None:
    """The first and last time of a stretch in which all rows come twice, or all three times, if any."""
    cells = np.array([*others, ticks])
    cells = cells[:, np.lexsort(cells)]
    starts = np.flatnonzero(np.append(True, (cells[:, 1:] != cells[:, :-1]).any(axis=0)))[: len(ticks)]
    copies = np.diff(starts, append=len(ticks))
    for times in (2, 3):
        breaks = np.flatnonzero(np.concatenate([[True], copies % times != 0, [True]]))
        run = int(np.diff(breaks).argmax())
        first, after = breaks[run], breaks[run + 1] - 1
        if after - first >= max(min(_LONG_RUN, len(starts)), _FEWEST):
            return int(cells[-1, starts[first]]), int(cells[-1, starts[after - 1]])
    return None


def may_repeat(log: EventLog, key: str, ticks: NumPyArray, owners: NumPyArray) -> bool:
    """Whether the times and `owners` of some events call for a look at all their columns."""
    cells = np.array([ticks, owners])[:, np.lexsort((ticks, owners))]
    has_ties = np.count_nonzero(~np.diff(cells).any(axis=0)) >= _LONG_RUN
    return bool((has_ties and _own_ids(log.names, key)) or repeated_stretch(ticks, [owners]))


def _own_ids(names: Sequence[str], key: str) -> list[str]:
    return [name for name in names if name != key and _EVENT_ID.fullmatch(name)]


def refuse_repeats(log: EventLog, customers: Customers, key: str, time: Read) -> None:
    """Raise if a stretch of the log's rows is repeated in every column."""
    own = [name for name in log.names if log.names.count(name) == 1 and not _OF_THE_EXPORT.fullmatch(name)]
    columns = list(dict.fromkeys([log.column(key), log.column(time.column), *own]))
    table, others = log.rows_of(customers, sampled(customers.rows), columns), []
    for name in columns:
        with suppress(DataError):  # It holds lists, or the like.
            others.append(_codes(table, name))
    if stretch := repeated_stretch(times_of(table, time).ticks, others):
        first, last = (as_time(end).date() for end in stretch)
        raise DataError(
            f"The rows of {log.name} from about {first} to {last} all come more than once, as if an export "
            "had been appended to itself. They would count more than once. Export the events again, once "
            "each. If they are truly different events, include a column that tells them apart."
        )
    for name in _own_ids(columns, key) if len(table) >= _LONG_RUN else ():
        # If an id never has two different rows, the log has a row for each event, and not for each item.
        ids, distinct = _codes(table, name), np.unique(np.array(others), axis=1).shape[1]
        if len(np.unique(ids)) == distinct <= len(table) - max(_LONG_RUN, len(table) / 100):
            raise DataError(
                f"In {log.name}, many rows come more than once with the same `{name}`, as after a join. "
                "They would count more than once. Export each once, or with a column that tells like rows "
                "apart."
            )


def is_order_total(sample: Table, key: str, time: Read, name: str) -> bool:
    """Whether a log has a row for each item, and the column `name` repeats the whole order's sum on each."""
    if not _OF_THE_ORDER.fullmatch(name) or len(sample) < _LONG_RUN:
        return False
    owners, amounts = (_codes(sample, column) for column in (key, name))
    cells = np.array([amounts, times_of(sample, time).ticks, owners])
    is_same = np.diff(cells[:, np.lexsort(cells)]) == 0
    together = is_same[1] & is_same[2]
    is_varied = len(np.unique(amounts)) > _LONG_RUN
    return bool(together.sum() >= _LONG_RUN and is_same[0][together].mean() > _MOSTLY and is_varied)


def refuse_order_totals(log: EventLog, customers: Customers, key: str, time: Read, name: str) -> None:
    """Raise if adding up the column `name` would count an order once for each of its items."""
    if _OF_THE_ORDER.fullmatch(name):
        columns = list(dict.fromkeys(map(log.column, (key, time.column, name))))
        if is_order_total(log.rows_of(customers, sampled(customers.rows), columns), key, time, name):
            raise DataError(
                f"In {log.name}, `{name}` is the same on all the rows of an order, so its total would count "
                "each order several times. Add up the items' own amounts, or keep one row for each order."
            )


def _codes(table: Table, name: str) -> NumPyArray:
    keys, filled = distinct_keys(table, Read(name, None))
    return np.where(filled, values_of(keys.dictionary_encode().indices), -1)
