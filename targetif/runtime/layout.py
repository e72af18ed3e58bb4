"""Finding the table in a sheet: the header below any titles, and the rows above any total."""

from __future__ import annotations

import math
import re
from abc import abstractmethod
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from targetif.compiler.cells import SPACES, fold
from targetif.runtime.notation import is_number, read_number
from targetif.runtime.sheet import Sheet, first_rows
from targetif.words import counted

# Some rows below the header, which are parsed when asked for the columns at some places.
Piece: TypeAlias = Callable[[Sequence[int]], pa.Table]

_UNIT = re.compile(r"[-=]*|[%$€£]|\(\D*\)|\[\D*\]")
_TOTAL = re.compile(r"(grand )?(totals?|sum|summe|gesamt)( général)?:?")


def header_position(rows: Sequence[Sequence[str]]) -> int:
    """The header is the first row that is as full as any. Titles and group names leave cells empty."""
    # pandas and R leave the name of the first column empty.
    filled = [sum(bool(cell.strip(SPACES)) for cell in row[1:]) for row in rows]
    if not any(filled):
        return next((place for place, row in enumerate(rows) if row and row[0].strip(SPACES)), 0)
    # One row that is longer than all the others is a broken row, not the header.
    lengths = sorted(map(len, rows))
    longest = lengths[-2] if len(rows) > 2 and lengths[-2] > 1 else lengths[-1]
    most = max(cells for cells, row in zip(filled, rows, strict=True) if len(row) <= longest)
    fullest = next(place for place, cells in enumerate(filled) if cells >= most)
    if any(map(is_number, rows[fullest])):
        # That row is data if a row of names, a few of them empty, stands above it.
        last = len(rows[fullest]) - 1
        above = [
            place
            for place in range(fullest)
            if 2 * filled[place] >= filled[fullest] or any(rows[place][last:])
        ]
        named = [place for place in above if not any(map(is_number, rows[place]))]
        return max(named, key=filled.__getitem__, default=fullest)
    return fullest


class TextSheet(Sheet):
    """A sheet as people lay it out. Empty rows, empty unnamed columns, units and totals are left out.

    Whatever depends on the whole file is found by a pass of its own, which only an untidy file pays for.
    """

    def __init__(self, header: Sequence[str], above: Sequence[Sequence[str]]) -> None:
        self.header = header
        self._titles = sum(any(cell.strip(SPACES) for cell in row) for row in above)
        self._empty_rows: int | None = None
        self._total: bool | None = None

    @abstractmethod
    def pieces(self) -> Iterator[Piece]:
        """Every row below the header, with null for an empty cell."""

    @cached_property
    def _opening(self) -> tuple[list[pa.Table], bool]:
        """The first piece, which every pass needs, and whether more follow."""
        pieces = list(islice(self.pieces(), 2))
        return [piece(range(len(self.header))) for piece in pieces[:1]], len(pieces) > 1

    def _pieces(self) -> Iterator[Piece]:
        first, more = self._opening
        yield from (cells.select for cells in first)
        if more:
            yield from islice(self.pieces(), 1, None)

    @cached_property
    def kept(self) -> list[int]:
        """The places in `header` of the columns that have a name or a cell."""
        unused = [place for place, name in enumerate(self.header) if not name.strip(SPACES)]
        for piece in self._pieces() if unused else ():
            cells = zip(unused, piece(unused).columns, strict=True)
            if not (unused := [place for place, column in cells if column.null_count == len(column)]):
                break
        return sorted(set(range(len(self.header))).difference(unused))

    @cached_property
    def schema(self) -> pa.Schema:
        return pa.schema([(self.header[place], pa.large_string()) for place in self.kept])

    @property
    def notes(self) -> tuple[str, ...]:
        if self._empty_rows is None:
            deque(self.blocks([0]), maxlen=0)
        notes = {
            f"Left out {counted(self._titles, 'row')} above the column names.": self._titles,
            f"Left out {counted(self._empty_rows or 0, 'empty row')}.": self._empty_rows,
            "Left out the row below the column names, which holds only units or dashes.": self.has_units,
            "Left out the last row, which is a total of the others.": self._total,
        }
        return tuple(note for note, applies in notes.items() if applies)

    def blocks(self, places: Sequence[int]) -> Iterator[pa.Table]:
        wanted = [self.kept[place] for place in places]
        held: tuple[pa.Table, Piece] | None = None
        empty_rows = 0
        for piece in self._pieces():
            cells, left_out = self._filled(piece, wanted)
            empty_rows += left_out
            if cells.num_rows:
                if held and held[0].num_rows:
                    yield held[0]
                held = cells if held or not self.has_units else _rows(cells, 1, cells.num_rows), piece
        if self._total is None:
            self._total = held is not None and self._ends_in_total(held[1])
        self._empty_rows = empty_rows
        if held and held[0].num_rows > self._total:
            yield _rows(held[0], 0, held[0].num_rows - self._total)

    def sample(self) -> pa.Table:
        return first_rows((self._filled(piece, self.kept)[0] for piece in self._pieces()), self.schema)

    def _filled(self, piece: Piece, places: Sequence[int]) -> tuple[pa.Table, int]:
        """Some columns of a piece without its empty rows, and the number of those."""
        # The first column is seldom blank, so it mostly shows that no row is empty.
        parsed = {place: at for at, place in enumerate(dict.fromkeys([self.kept[0], *places]))}
        cells = piece(list(parsed))
        empty = empty_rows(cells) if len(self.kept) > 1 else None
        if empty is not None and len(parsed) < len(self.kept):
            empty = empty_rows(piece(self.kept))
        rows = cells.num_rows
        if empty is not None and self.has_gaps:
            cells = cells.filter(pc.invert(empty))
        return cells.select([parsed[place] for place in places]), rows - cells.num_rows

    @cached_property
    def has_gaps(self) -> bool:
        """Are empty rows no customers? If every column has other blanks, all of them may coincide."""
        full = set(range(len(self.kept)))
        for piece in self._pieces():
            cells = piece(self.kept)
            empty = _count(empty_rows(cells))
            if not (full := {at for at in full if _count(_blank(cells.column(at))) == empty}):
                return False
        return len(self.kept) > 1

    @cached_property
    def has_units(self) -> bool:
        cells = self.sample()
        if cells.num_rows < 2:
            return False
        first = _row(cells, 0)
        return sum(map(bool, first)) > 1 and all(map(_UNIT.fullmatch, first))

    def _ends_in_total(self, piece: Piece) -> bool:
        """Total may be a customer's name, so the label is not enough: some column must add up."""
        last = _row(self._filled(piece, self.kept)[0], -1)
        return any(map(_TOTAL.fullmatch, last)) and any(
            math.isclose(self._sum(place, mark) - total, total, rel_tol=1e-6, abs_tol=0.005)
            for place, written in zip(self.kept, last, strict=True)
            for mark in ".,"
            if (total := read_number(written, mark))
        )

    def _sum(self, place: int, mark: str) -> float:
        tallies = (piece([place]).column(0).value_counts().flatten() for piece in self._pieces())
        return sum(
            (read_number(fold(cell or ""), mark) or 0) * rows
            for cells, counts in tallies
            for cell, rows in zip(cells.to_pylist(), counts.to_pylist(), strict=True)
        )


def _rows(cells: pa.Table, start: int, stop: int) -> pa.Table:
    return cells.slice(start, stop - start)


def _row(cells: pa.Table, row: int) -> list[str]:
    return [fold(column[row].as_py() or "") for column in cells.columns]


def _blank(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.or_kleene(column.is_null(), pc.utf8_is_space(column))


def _count(marked: pa.ChunkedArray | None) -> int:
    return 0 if marked is None else pc.sum(marked).as_py() or 0


def empty_rows(cells: pa.Table) -> pa.ChunkedArray | None:
    """The rows of bare delimiters, if there are any."""
    empty = None
    for column in cells.columns:
        empty = _blank(column) if empty is None else pc.and_(empty, _blank(column))
        if not pc.any(empty).as_py():
            return None
    return empty
