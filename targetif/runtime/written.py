"""Some rows of a column of text, and their values under each convention for numbers, answers and dates."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from datetime import date
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from targetif.compiler.cells import fold
from targetif.compiler.kinds import Kind
from targetif.runtime.buffers import blanked, encoded, folded, level_texts, strings
from targetif.runtime.column import EPOCH, Array, Column, look_up
from targetif.runtime.notation import ANSWERS, BLANKS, read_date, read_number
from targetif.runtime.numerals import Parsed, parse_numbers, parsed, shapes_of
from targetif.runtime.sources import without_codes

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
_ISO_DAY = r"^\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)? ?(Z|UTC|[-+]\d\d(:?\d\d)?)?)?$"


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
            self._parsed[kind, convention] = (
                found or self._probe(kind, convention) or self._parse(kind, convention)
            )
        return self._parsed[kind, convention]

    def _probe(self, kind: Kind, convention: str) -> Cell | None:
        """Most conventions fail on the first filled cell, which spares them a pass."""
        for row in range(min(_PROBED_ROWS, len(self))):
            cell = self.cell(row)
            if (text := fold(cell.text)) not in BLANKS and text not in self._blanks:
                return cell if CONVENTIONS[kind][convention](text) is None else None
        return None

    def _parse(self, kind: Kind, convention: str) -> Parsed | Cell:
        texts, codes = self._texts if kind is not Kind.FLAG else (None, None)
        found: Parsed | int | None = None
        if kind is Kind.NUMBER:
            found = parse_numbers(texts, MARKS[convention])
        elif kind is Kind.DATE:
            found = _iso_days(texts)
        if found is None:
            found, codes = _by_level(self.used, kind, convention), self.used.values
        if isinstance(found, int):
            return self.cell(found if codes is None else int(np.argmax(codes == found)))
        if codes is None:
            return found

        def by_row(by_level: Array, blank: bool = False) -> Array:
            return look_up(np.append(by_level, by_level.dtype.type(blank)), codes)

        nulls = codes < 0 if found.nulls is None else by_row(found.nulls, blank=True)
        units = tuple((unit, by_row(marked)) for unit, marked in found.units)
        return found._replace(values=by_row(found.values), nulls=nulls if nulls.any() else None, units=units)


def _iso_days(texts: pa.Array) -> Parsed | None:
    shapes = shapes_of(texts).dictionary
    if pc.all(pc.match_substring_regex(shapes, _ISO_DAY + "|^$"), min_count=0).as_py():
        with suppress(pa.ArrowInvalid):
            days = pc.binary_slice(texts.view(pa.large_binary()), 0, 10).view(pa.large_string())
            found = parsed(days.cast(pa.date32()))
            if found.values.min(initial=0) > -EPOCH:  # Python has no year 0.
                return found._replace(universal=True)
    return None


def _by_level(text: Column, kind: Kind, convention: str) -> Parsed | int:
    read, values = CONVENTIONS[kind][convention], []
    for level, written in enumerate(map(fold, text.levels)):
        value = read(written)
        if value is None and written not in BLANKS:
            return level
        values.append(value.toordinal() - EPOCH if isinstance(value, date) else value)
    known = np.array([value or 0 for value in values], bool if kind is Kind.FLAG else np.int32)
    return Parsed(known, np.array([value is None for value in values], bool))
