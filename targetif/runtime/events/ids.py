"""Matching events to customers by id. An id has one spelling, so 7 is "7", and never "007" or "7.0"."""

from contextlib import suppress
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from targetif.compiler.cells import BLANKS, SPACES
from targetif.compiler.checked_form import Read
from targetif.compiler.column_kinds import Kind
from targetif.errors import DataError
from targetif.tables.arrow_buffers import bools, folded, level_texts, numbers, strings, values_of
from targetif.tables.column import Column, MisfitError, NumPyArray, holds_floats, look_up
from targetif.tables.table import Table

_PLAIN_NUMBER = r"^(0|-?[1-9][0-9]{0,17})$"
_SPARSEST = 16


def as_stored(table: Table, name: str, codes: frozenset[object] = frozenset()) -> Column:
    """A column in the type that it is stored in. Text stays text, even if it spells numbers."""
    read = Read(name, Kind.TEXT, codes)  # type: ignore[arg-type]
    with suppress(MisfitError):
        return table.read(read)
    return table.read(Read(name, None, read.codes))


class Ids:
    """A column of ids. Those that are stored as text are `texts`, with each row's place there in `codes`."""

    def __init__(self, table: Table, name: str, owner: str) -> None:
        column = as_stored(table, name)
        self.name, self.texts, self.is_typed = column.name, None, table.typed
        self.codes, self.missing = np.asarray(column.values), column.missing
        if column.kind in (Kind.TEXT, Kind.BLANK):
            texts = level_texts(column.levels)
            # Text is stored without types in a CSV file, where spaces round a cell are no part of it.
            self.texts = texts if table.typed else pc.utf8_trim(texts, SPACES)
            self.codes = self.codes if column.kind is Kind.TEXT else np.full(len(column), -1)
            is_mark = values_of(pc.is_in(folded(texts), strings(sorted(BLANKS))))
            self.missing = look_up(np.append(is_mark, True), self.codes)
        elif column.kind is not Kind.NUMBER:
            raise DataError(
                f"`{self.name}` in {owner} holds {column.kind.value}, so it is not a column of ids."
            )
        elif holds_floats(self.codes):
            filled = np.nan_to_num(self.codes)
            exact = 2.0 ** (np.finfo(filled.dtype).nmant + 1)
            if (wrong := (filled != np.floor(filled)) | (np.abs(filled) >= exact)).any():
                raise DataError(
                    f"`{self.name}` in {owner} holds {filled[wrong][0]}, stored as a float, which cannot be "
                    "trusted as an id. Export the ids again as whole numbers or as text."
                )
            self.codes = filled.astype(np.int64)
        elif self.codes.dtype == np.uint64 and self.codes.max(initial=0) >> np.uint64(63):
            self.texts, self.codes = numbers(self.codes).cast(pa.large_string()), np.arange(len(column))

    def spelled(self, rows: NumPyArray | slice = slice(None)) -> pa.Array:
        """The ids of these rows, none of them blank, as text."""
        cells = numbers(self.codes[rows])
        return cells.cast(pa.large_string()) if self.texts is None else self.texts.take(cells)


class Customers:
    """The customers' ids, by which an event finds its row. Each must be filled in, and come once."""

    def __init__(self, table: Table, name: str, *, reads_events: bool = True) -> None:
        if table.xp is not np:
            raise DataError("Events are summed in main memory, so the customers' columns must be there too.")
        self.ids, self.rows = Ids(table, name, "the customers' table"), len(table)
        if (blank := self.ids.missing) is not None and blank.any():
            lost = "events" if reads_events else "other rows"
            raise DataError(
                f"`{self.ids.name}` is blank in row {blank.argmax() + 1:,}, so that customer's {lost} "
                "cannot be found. Fill it in, or leave such rows out."
            )
        self._numbers = self.ids.codes.astype(np.int64) if self.ids.texts is None else None
        if (
            self._numbers is None
            and pc.match_substring_regex(self._texts, _PLAIN_NUMBER).true_count == self.rows
        ):
            self._numbers = values_of(self._texts.cast(pa.int64()))
        firsts = self._find_texts(self._texts) if self._numbers is None else self._find_numbers(self._numbers)
        if len(again := np.flatnonzero(firsts != np.arange(self.rows))):
            one, other = sorted((again[0] + 1, firsts[again[0]] + 1))
            harm = " Her events would count for each." if reads_events else ""
            raise DataError(
                f"`{self.ids.name}` is {self.shown(again[:1])} in rows {one:,} and {other:,}, and "
                f"{len(again):,} in all repeat a customer.{harm} Keep one row "
                "for each customer."
            )

    @cached_property
    def _texts(self) -> pa.Array:
        return self.ids.spelled()

    @cached_property
    def _dense(self) -> tuple[int, NumPyArray] | None:
        """The least id less one, and the row of each id from there on, if the ids lie close together."""
        assert self._numbers is not None
        low, high = (int(self._numbers.min()) - 1, int(self._numbers.max()) + 1) if self.rows else (0, 1)
        if high - low > _SPARSEST * self.rows + 1000 or not -(2**62) < low < high < 2**62:
            return None
        rows = np.full(high - low + 1, -1, np.int32)
        rows[self._numbers - low] = np.arange(self.rows)
        return low, rows

    def _find_numbers(self, ids: NumPyArray) -> NumPyArray:
        if self._dense:
            return self._dense[1].take(ids.astype(np.int64, copy=False) - self._dense[0], mode="clip")
        return _places(numbers(ids.astype(np.int64, copy=False)), numbers(np.asarray(self._numbers)))

    def _find_texts(self, ids: pa.Array) -> NumPyArray:
        return _places(ids, self._texts)

    def by_id(self) -> NumPyArray:
        """The rows, in the order of their ids."""
        return (
            values_of(pc.sort_indices(self._texts))
            if self._numbers is None
            else np.argsort(self._numbers, kind="stable")
        )

    def shown(self, rows: NumPyArray) -> str:
        return ", ".join(f'"{text}"' for text in self.ids.spelled(rows).to_pylist())

    def find(self, events: Ids, owner: str) -> NumPyArray:
        """The row of each event's customer, or -1. Raises if an id is only spelled differently."""
        if events.texts is None and self._numbers is not None:
            rows = self._find_numbers(events.codes)
        else:
            texts, codes = events.texts, events.codes
            if texts is None:
                coded = numbers(events.codes).dictionary_encode()
                texts, codes = coded.dictionary.cast(pa.large_string()), values_of(coded.indices)
            found = self._find_texts(texts)
            is_used = (
                np.bincount(codes + 1, None if events.missing is None else ~events.missing, len(texts) + 1)
                > 0
            )
            self._refuse_respelled(texts.filter(bools((found < 0) & is_used[1:])), events.name, owner)
            rows = look_up(np.append(found, np.int32(-1)), codes)
        return rows if events.missing is None else np.where(events.missing, np.int32(-1), rows)

    @cached_property
    def _keeps_case(self) -> bool:
        """Whether ids mix capitals and small letters, as those do in which case tells customers apart."""
        some = self._texts[:1000]
        return bool(pc.match_substring_regex(some, "[a-z].*[A-Z]").true_count > len(some) / 4)

    @cached_property
    def _loosely(self) -> pa.Array:
        return self._loose(self._texts)

    def _loose(self, ids: pa.Array) -> pa.Array:
        plain = pc.utf8_trim(ids, SPACES + "'") if self._keeps_case else pc.utf8_trim(folded(ids), "'")
        plain = pc.replace_substring_regex(plain, r"^(\d{1,3})[., ](\d{3})(?:[., ](\d{3}))?$", r"\1\2\3")
        return pc.utf8_ltrim(pc.replace_substring_regex(plain, r"^(\d+)[.,]0+$", r"\1"), "0")

    def _refuse_respelled(self, unknown: pa.Array, name: str, owner: str) -> None:
        if len(rounded := unknown.filter(pc.match_substring_regex(unknown, r"^\d[.,]\d+[Ee]\+\d+$"))):
            raise DataError(
                f'`{name}` is "{rounded[0].as_py()}" in {owner}, as a spreadsheet rounds a long id. Export '
                "the ids again as text."
            )
        alike = _places(self._loose(unknown), self._loosely) if len(unknown) else np.zeros(0, np.int32)
        if len(found := np.flatnonzero(alike >= 0)):
            raise DataError(
                f'`{name}` is "{unknown[int(found[0])].as_py()}" in {owner}, but '
                f"{self.shown(alike[found[:1]])} among the customers. Ids must be spelled alike to match, "
                "so export both in one type and spelling."
            )


def _places(cells: pa.Array, among: pa.Array) -> NumPyArray:
    found = pc.index_in(cells, among)
    return (
        np.where(values_of(found.is_null()), np.int32(-1), values_of(found))
        if found.null_count
        else values_of(found)
    )
