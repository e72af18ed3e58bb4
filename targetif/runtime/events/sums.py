"""Running sums of a log by customer, which take memory for each customer and none for each event.

Only a count of distinct values keeps more: each pair of a customer and a value.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from datetime import date
from functools import cache, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from targetif.compiler.cells import BLANKS
from targetif.compiler.checked_form import AllOf, Read, Summary, Test
from targetif.compiler.column_kinds import Kind, find_column
from targetif.compiler.times import MILLION
from targetif.errors import DataError
from targetif.grammar.nodes import Window
from targetif.runtime.events.ids import as_stored
from targetif.runtime.events.logs import Amounts, EventBatch
from targetif.runtime.mask import formula_mask
from targetif.runtime.moments import DecisionTimes, of_rows
from targetif.tables.arrow import arrow_source
from targetif.tables.arrow_buffers import bools, folded, level_texts, numbers, strings, values_of
from targetif.tables.column import Column, NumPyArray, look_up
from targetif.tables.table import Table
from targetif.threads import each, over_blocks

_NEVER = {"last": np.iinfo(np.int64).min, "first": np.iinfo(np.int64).max}


class Sums:
    """The values that `summaries` name, for each customer, over the batches that have been added."""

    def __init__(self, summaries: Mapping[str, Summary], customers: int, decided: DecisionTimes) -> None:
        self._decided = decided
        # For each column of amounts: its filled cells, and its blanks among the events of an outcome.
        self.filled, self.blank_amounts = Counter[str](), Counter[str]()
        self._sums = {name: _Sum(summary, customers) for name, summary in summaries.items()}
        self._groups: dict[AllOf[Test], dict[Window | None, list[_Sum]]] = defaultdict(
            lambda: defaultdict(list)
        )
        for running in self._sums.values():
            self._groups[running.summary.filter][running.summary.window].append(running)
        windows = {summary.window for summary in summaries.values()}
        self._ends = {window: decided.ends(window) for window in windows if window and not window.ahead}
        self.closing = {window: decided.later(window.far) for window in windows if window and window.ahead}

    @property
    def starts(self) -> dict[Window, NumPyArray]:
        return {window: start for window, (start, _) in self._ends.items()}

    @property
    def edges(self) -> list[NumPyArray]:
        """Arrays of times at which events start or stop counting. An outcome's spans its whole window."""
        ends = [end for pair in self._ends.values() for end in pair if end is not None]
        outcomes = (np.append(self._decided.ticks, close.ticks) for close in self.closing.values())
        return [self._decided.ticks, *ends, *outcomes]

    def add(self, batch: EventBatch, rows: NumPyArray, last: NumPyArray, first: NumPyArray) -> None:
        """Add events, given each one's customer (`rows`, -1 for none) and its times."""
        table, known, rows = batch.table, rows >= 0, rows.astype(np.intp)
        before = self._decided.precede(last, rows)
        inside: dict[Window | None, NumPyArray] = {None: before & known}

        def within(ends: tuple[NumPyArray, NumPyArray | None]) -> NumPyArray:
            is_inside = inside[None] & (last >= of_rows(ends[0], rows))
            return is_inside if ends[1] is None else is_inside & (last < of_rows(ends[1], rows))

        inside |= zip(self._ends, each(within, self._ends.values()), strict=True)
        for window, close in self.closing.items():
            before_close = (
                close.precede(last, rows) if window.far.unit != "hour" else last < of_rows(close.ticks, rows)
            )
            inside[window] = known & ~before & before_close
        amounts, keys = cache(partial(_amounts, batch)), cache(partial(distinct_keys, table))
        for value, is_amount in {(own.summary.value, own.summary.is_amount) for own in self._sums.values()}:
            if value and is_amount:
                self.filled[value.column] += int(np.sum(amounts(value).filled, where=known))
            elif value:
                keys(value)  # Here, so that threads find it ready.
        groups = list(self._groups.items())

        def add_group(one: slice) -> None:
            test, by_window = groups[one.start]
            passing = np.flatnonzero(formula_mask(test, table, date.min)) if test.parts else None
            for window, sums in by_window.items():
                chosen = (
                    np.flatnonzero(inside[window])
                    if passing is None
                    else passing[inside[window].take(passing)]
                )
                owners = rows.take(chosen)
                for running in sums:
                    if (value := running.summary.value) is None:
                        running.add_times(owners, chosen, batch.counts, last, first)
                    elif running.summary.is_amount:
                        running.add_amounts(owners, chosen, amounts(value))
                        if window and window.ahead:
                            events = len(chosen) if batch.counts is None else batch.counts[chosen].sum()
                            self.blank_amounts[value.column] += int(
                                events - amounts(value).filled[chosen].sum()
                            )
                    else:
                        running.add_keys(owners, chosen, *keys(value))

        over_blocks(add_group, len(groups), 1)

    def columns(self) -> dict[str, Column]:
        made = each(
            lambda name: self._sums.pop(name).column(name, self._decided.zone), names := list(self._sums)
        )
        return dict(zip(names, made, strict=True))


class _Sum:
    """One running value for each customer."""

    def __init__(self, summary: Summary, customers: int) -> None:
        self.summary, self._function = summary, summary.function
        self._counts = np.zeros(
            customers if self._function in ("count", "distinct", "average") else 0, np.int32
        )
        start = _NEVER.get(self._function, -np.inf if self._function == "largest" else 0.0)
        self._values = np.full(0 if self._function in ("count", "distinct") else customers, start)
        self._pairs: list[pa.Table] = []

    def add_times(
        self,
        owners: NumPyArray,
        chosen: NumPyArray,
        counts: NumPyArray | None,
        last: NumPyArray,
        first: NumPyArray,
    ) -> None:
        if self._function == "count":
            np.add.at(
                self._counts, owners, np.int32(1) if counts is None else counts[chosen].astype(np.int32)
            )
        elif self._function == "last":
            np.maximum.at(self._values, owners, last.take(chosen))
        else:
            np.minimum.at(self._values, owners, first.take(chosen))

    def add_amounts(self, owners: NumPyArray, chosen: NumPyArray, amounts: Amounts) -> None:
        if self._function == "largest":
            np.maximum.at(self._values, owners, amounts.largest.take(chosen))
            return
        np.add.at(self._values, owners, amounts.total.take(chosen))
        if self._function == "average":
            np.add.at(self._counts, owners, amounts.filled.take(chosen).astype(np.int32))

    def add_keys(self, owners: NumPyArray, chosen: NumPyArray, keys: pa.Array, filled: NumPyArray) -> None:
        if (kept := filled.take(chosen)).any():
            pairs = pa.Table.from_arrays(
                [numbers(owners[kept]), keys.take(numbers(chosen[kept]))], ["row", "key"]
            )
            self._pairs.append(_once([pairs]))
            if sum(map(len, self._pairs[1:])) > len(self._pairs[0]):
                self._pairs = [_once(self._pairs)]

    def column(self, name: str, zone: str | None) -> Column:
        if self._pairs:
            np.add.at(self._counts, values_of(_once(self._pairs)["row"].combine_chunks()), np.int32(1))
        if self._function in ("count", "distinct"):
            return Column(name, Kind.NUMBER, self._counts)
        if self._function in _NEVER:
            filled = self._values != _NEVER[self._function]
            buffers = [bools(filled).buffers()[1], pa.py_buffer(np.where(filled, self._values, 0))]
            times = pa.Array.from_buffers(pa.timestamp("us", zone), len(filled), buffers)
            return arrow_source(name, pa.chunked_array([times]), first_row=0).read()
        with np.errstate(invalid="ignore"):
            self._values /= self._counts * float(MILLION) if self._function == "average" else MILLION
        self._values[np.isinf(self._values)] = np.nan
        return Column(name, Kind.NUMBER, self._values)


def _once(pairs: Sequence[pa.Table]) -> pa.Table:
    return pa.concat_tables(pairs, promote_options="permissive").group_by(["row", "key"]).aggregate([])


def _amounts(batch: EventBatch, read: Read) -> Amounts:
    """A column in whole millionths, which floats add exactly in any order."""
    if (name := find_column(read.column, [*batch.table.names, *batch.amounts])) in batch.amounts:
        amounts = batch.amounts[name]
    else:
        column = batch.table.read(read)
        values = np.asarray(column.values)
        if values.dtype.kind == "f" and values.itemsize < 8:
            distinct, places = np.unique(values, return_inverse=True)
            values = distinct.astype(str).astype(np.float64)[
                places
            ]  # A float32 means the decimal that it prints.
        parts, counts = np.rint(values * float(MILLION)), 1 if batch.counts is None else batch.counts
        if column.missing is None:
            amounts = Amounts(
                parts if batch.counts is None else parts * counts, parts, np.broadcast_to(counts, parts.shape)
            )
        else:
            filled = ~column.missing
            amounts = Amounts(
                np.where(filled, parts * counts, 0), np.where(filled, parts, -np.inf), filled * counts
            )
    if not np.isfinite(amounts.total.sum()):
        raise DataError(
            f"`{read.column}` holds an infinite amount, which cannot be added up. Correct the cell."
        )
    return amounts


def distinct_keys(table: Table, read: Read) -> tuple[pa.Array, NumPyArray]:
    """What each cell counts as among distinct values, and which cells are filled."""
    column = as_stored(table, read.column, read.codes)
    if column.kind is Kind.TEXT:
        texts = folded(level_texts(column.levels))
        is_value = np.append(~values_of(pc.is_in(texts, strings(sorted(BLANKS - read.texts)))), False)
        keys = pa.concat_arrays([texts, strings([""])]).take(
            numbers(column.values.astype(np.int64) % len(is_value))
        )
        return keys, look_up(is_value, column.values)
    values = column.ticks() if column.ticks else np.asarray(column.values) + 0
    return numbers(values), np.ones(len(column), bool) if column.missing is None else ~column.missing
