"""Some rows of a column of text, and their values under each convention for numbers, answers and dates."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import date
from functools import cache, cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from targetif.compiler.cells import ANSWERS, BLANKS, fold
from targetif.compiler.kinds import Kind
from targetif.runtime.buffers import (
    blanked,
    empty_as_null,
    encoded,
    folded,
    from_letters,
    letters_of,
    level_texts,
    strings,
    values_of,
)
from targetif.runtime.column import EPOCH, Array, Column, Instants, look_up
from targetif.runtime.notation import day_size, has_short_year, read_date, read_number
from targetif.runtime.numerals import Parsed, parse_numbers, parsed, shapes_of
from targetif.runtime.sources import without_codes
from targetif.runtime.zones import written_zones

MARKS = {"point": ".", "comma": ","}
CONVENTIONS: dict[Kind, dict[str, Callable[[str], Any]]] = {
    Kind.NUMBER: {name: partial(read_number, mark=mark) for name, mark in MARKS.items()},
    Kind.FLAG: {"": ANSWERS.get},
    Kind.DATE: {
        "day-first": partial(read_date, day_first=True),
        "month-first": partial(read_date, day_first=False),
    },
}

_PROBED_ROWS = 20
_ISO_DAY = re.compile(rb"(\d{4}-\d\d-\d\d)?")


class Cell(NamedTuple):
    """A row counts from 0 at the top of the whole table."""

    row: int
    text: str


class Written:
    """`cells` are Arrow's strings, or codes and levels. Those that fold to one of `blanks` count as empty."""

    def __init__(
        self,
        name: str,
        cells: pa.ChunkedArray | Column,
        first_row: int = 0,
        blanks: frozenset[str] = frozenset(),
    ) -> None:
        self.name, self.first_row = name, first_row
        self._cells, self._blanks = cells, blanks
        self._parsed: dict[tuple[Kind, str], Parsed | Cell] = {}

    def __len__(self) -> int:
        return len(self._cells)

    def without(self, blanks: frozenset[str]) -> Written:
        return Written(self.name, self._cells, self.first_row, blanks) if blanks else self

    @cached_property
    def text(self) -> Column:
        cells = self._cells
        return without_codes(cells if isinstance(cells, Column) else encoded(self.name, cells), self._blanks)

    @cached_property
    def used(self) -> Column:
        """A categorical may list levels that no row holds."""
        return self.text.only(self.text.level_counts() > 0)

    @cached_property
    def _texts(self) -> tuple[pa.Array, Array | None]:
        """The texts to parse and, unless there is one for each row, the rows' codes into them."""
        if isinstance(self._cells, Column):
            return level_texts(self.used.levels), self.used.values
        cells = self._cells.cast(pa.large_string())
        texts = cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()
        blank = pc.is_in(folded(texts), strings(list(self._blanks))) if self._blanks else texts.is_null()
        return blanked(texts, blank), None

    def cell(self, row: int) -> Cell:
        cells = self._cells
        text = cells.cell(row) if isinstance(cells, Column) else cells[row].as_py()
        return Cell(self.first_row + row, text or "")

    def parse(self, kind: Kind, convention: str) -> Parsed | Cell:
        """A value for each row, or a cell that does not fit."""
        if (kind, convention) not in self._parsed:
            known = (it for (same, _), it in self._parsed.items() if same is kind and isinstance(it, Parsed))
            found = next((it for it in known if it.universal), None)
            fault = None if found else self._probe(kind, convention)
            self._parsed[kind, convention] = found or fault or self._parse(kind, convention)
        return self._parsed[kind, convention]

    def _probe(self, kind: Kind, convention: str) -> Cell | None:
        """Most conventions fail on the first filled cell, which spares them a pass."""
        for row in range(min(_PROBED_ROWS, len(self))):
            cell = self.cell(row)
            if (text := fold(cell.text)) not in BLANKS and text not in self._blanks:
                return cell if CONVENTIONS[kind][convention](text) is None else None
        return None

    def _parse(self, kind: Kind, convention: str) -> Parsed | Cell:
        found: Parsed | int
        if kind is Kind.FLAG:
            found, codes = _by_level(self.used.levels, kind, convention), self.used.values
        else:
            texts, codes = self._texts
            found = _days(texts, convention) if kind is Kind.DATE else parse_numbers(texts, MARKS[convention])
        if isinstance(found, int):
            return self.cell(found if codes is None else int(np.argmax(codes == found)))
        return found if codes is None else _by_row(found, codes)


def _by_row(found: Parsed, codes: Array) -> Parsed:
    def spread(by_level: Array, blank: bool = False) -> Array:
        return look_up(np.append(by_level, by_level.dtype.type(blank)), codes)

    nulls = codes < 0 if found.nulls is None else spread(found.nulls, blank=True)
    units = tuple((unit, spread(marked)) for unit, marked in found.units)
    by_level = found.instants
    return found._replace(
        values=spread(found.values),
        nulls=nulls if nulls.any() else None,
        units=units,
        instants=by_level and (lambda: Instants(*map(spread, by_level()))),
    )


def _days(texts: pa.Array, convention: str) -> Parsed | int:
    coded = shapes_of(texts)
    found, (zone, instants) = _days_as_written(texts, coded, convention), written_zones(texts, coded)
    if isinstance(found, int):
        return found
    return found._replace(
        has_short_years=any(has_short_year(fold(shape)) for shape in coded.dictionary.to_pylist()),
        zone=zone,
        instants=instants and cache(partial(instants, found.values)),
    )


def _days_as_written(texts: pa.Array, coded: pa.DictionaryArray, convention: str) -> Parsed | int:
    """Without their times of day, even many cells are few distinct texts."""
    shapes = [shape.encode() for shape in coded.dictionary.to_pylist()]
    sizes = list(map(day_size, shapes))
    if sizes != list(map(len, shapes)):
        texts = empty_as_null(_cut(texts, coded, shapes, sizes))
    if all(_ISO_DAY.fullmatch(shape, 0, size) for shape, size in zip(shapes, sizes, strict=True)):
        with suppress(pa.ArrowInvalid):
            found = parsed(texts.cast(pa.date32()))
            if found.values.min(initial=0) > -EPOCH:  # Python has no year 0.
                return found._replace(universal=True)
    text = encoded("", pa.chunked_array([texts]))
    by_level = _by_level(text.levels, Kind.DATE, convention)
    if isinstance(by_level, int):
        return int(np.argmax(text.values == by_level))
    return _by_row(by_level, text.values)


def _cut(texts: pa.Array, coded: pa.DictionaryArray, shapes: list[bytes], sizes: list[int]) -> pa.Array:
    """The first bytes of each text, as many as `sizes` gives for its shape."""
    most = max(sizes)
    if sizes == [min(most, len(shape)) for shape in shapes]:
        return pc.binary_slice(texts.view(pa.large_binary()), 0, most).view(texts.type)
    offsets, letters = letters_of(texts)
    kept = np.take(sizes, values_of(coded.indices))
    runs = np.column_stack([kept, np.diff(offsets) - kept]).ravel()
    days = letters[np.repeat(np.tile([True, False], len(kept)), runs)]
    return from_letters(np.append(0, np.cumsum(kept)), days)


def _by_level(levels: Sequence[str], kind: Kind, convention: str) -> Parsed | int:
    read, values = CONVENTIONS[kind][convention], []
    for level, written in enumerate(map(fold, levels)):
        value = read(written)
        if value is None and written not in BLANKS:
            return level
        values.append(value.toordinal() - EPOCH if isinstance(value, date) else value)
    known = np.array([value or 0 for value in values], bool if kind is Kind.FLAG else np.int32)
    return Parsed(known, np.array([value is None for value in values], bool))
