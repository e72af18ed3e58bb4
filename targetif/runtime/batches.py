"""A table file, a batch of rows at a time, in memory that does not grow with the file."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from functools import cache, partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from targetif.compiler.kinds import Kind, find_column
from targetif.files import PathLike
from targetif.progress import stage
from targetif.runtime.arrow import arrow_source, written_cells
from targetif.runtime.buffers import bools, holds_text
from targetif.runtime.column import Array, Source
from targetif.runtime.formats import open_sheet
from targetif.runtime.mark_search import MarkSearch
from targetif.runtime.marks import Context, spells_values
from targetif.runtime.sheet import SAMPLE_ROWS, Sheet, empty_table
from targetif.runtime.sources import lazily
from targetif.runtime.spelling import DateOrder, DecimalMark, Habits, Survey
from targetif.runtime.table import Table
from targetif.runtime.threads import over_blocks, prefetched
from targetif.runtime.whole import whole_sources
from targetif.runtime.written import CONVENTIONS


class Batches:
    """Iterating gives at least one `Table`, in the file's order, and may be repeated.

    A column of text is read in every batch as it would be in the whole file. That costs a pass when the
    first such column is used, so select only the columns that are needed.
    """

    def __init__(self, sheet: Sheet, title: str, habits: Habits, batch_rows: int | None = None) -> None:
        self.sheet, self.habits = sheet, habits
        # Called with the notes after each pass that reaches the end.
        self.on_notes: Callable[[tuple[str, ...]], None] = lambda notes: None
        self._title, self._batch_rows = title, batch_rows
        self._all_names = [name.strip() or f"column {at}" for at, name in enumerate(sheet.schema.names, 1)]
        self._places: Sequence[int] = range(len(self._all_names))
        self._surveys: dict[tuple[int, frozenset[str]], dict[Kind, Survey]] = {}
        self._surveying = threading.Lock()
        whole = copy(self)
        self._marks = marks = MarkSearch(sheet.schema, whole._blocks, whole._spells_values)
        self._context = Context(self._all_names, marks.uses_as_blank, sheet.guessed_encoding, marks.will_ask)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self._all_names[place] for place in self._places)

    @property
    def estimated_rows(self) -> int:
        """Exact for Parquet. A text file is judged by its beginning."""
        return self.sheet.estimated_rows

    @property
    def notes(self) -> tuple[str, ...]:
        """What reading leaves out. For a text file it costs a pass, unless one has finished."""
        return self.sheet.notes

    def select(self, columns: Iterable[str]) -> Batches:
        """Only these columns, in the file's order. What has been settled about any column is shared."""
        names, chosen = self.names, copy(self)
        uses = Counter(names)
        wanted = {name if uses[name] == 1 else find_column(name, names) for name in columns}
        chosen._places = [place for place in self._places if self._all_names[place] in wanted]
        return chosen

    def __iter__(self) -> Iterator[Table]:
        return (self._table(cells, first_row) for first_row, cells in self._blocks(self._places))

    def beside_all_cells(self) -> Iterator[tuple[Table, pa.Table]]:
        """Each batch, and the same rows of every column as they are stored."""
        for first_row, cells in self._blocks(range(len(self._all_names))):
            yield self._table(cells.select(self._places), first_row), cells
            self._marks.search(first_row, cells)
        self._marks.finish()

    def gather(self, choose: Callable[[Table], Array]) -> Table:
        """As one table, the rows that `choose(batch)` marks. Columns are read as in batches."""
        chosen = []
        for first_row, cells in self._blocks(self._places):
            rows = cells.filter(bools(np.asarray(choose(self._table(cells, first_row)), bool)))
            # A dictionary would keep the values of the rows that were not chosen.
            for at, field in enumerate(rows.schema):
                if pa.types.is_dictionary(field.type):
                    rows = rows.set_column(at, field.name, rows.column(at).cast(field.type.value_type))
            chosen.append(rows)
        return self._table(pa.concat_tables(chosen), 0, self.notes)

    def read(self, now: Iterable[str] | None = None) -> Table:
        """Every row as one table. Columns other than those wanted `now` are read when one is first used."""
        first = self._places if now is None else self.select(now)._places
        others = sorted(set(self._places).difference(first))
        sources, rows, fetched = self._whole(first)
        later = cache(lambda: self._whole(others)[0])
        sources |= {place: lazily(partial(lambda at: later()[at], place)) for place in others}
        self.on_notes(self.notes)
        named = ((self._all_names[place], sources[place]) for place in self._places)
        return Table(
            named, rows, notes=self.notes, typed=self.sheet.typed, repeatable=fetched, context=self._context
        )

    def _whole(self, places: Sequence[int]) -> tuple[dict[int, Source], int, bool]:
        names = [self._all_names[place] for place in places]
        with stage(f"Reading {self._title}", self.estimated_rows) as advance:
            sources, rows, fetched = whole_sources(self.sheet, places, names, self.habits, advance)
        return dict(zip(places, sources, strict=True)), rows, fetched

    def _blocks(self, places: Sequence[int]) -> Iterator[tuple[int, pa.Table]]:
        row = 0
        for block in prefetched(self.sheet.blocks(places)):
            rows = self._batch_rows or block.num_rows
            for start in range(0, block.num_rows, rows):
                yield row + start, block.slice(start, min(rows, block.num_rows - start))
            row += block.num_rows
        if not row:
            yield 0, empty_table(self.sheet.schema).select(places)
        self.on_notes(self.notes)

    def _table(self, cells: pa.Table, first_row: int, notes: Sequence[str] = ()) -> Table:
        columns = zip(self._places, cells.columns, strict=True)
        sources = (lazily(partial(self._source, place, column, first_row)) for place, column in columns)
        named = zip(self.names, sources, strict=True)
        return Table(
            named,
            cells.num_rows,
            notes=notes,
            typed=self.sheet.typed,
            first_row=first_row,
            context=self._context,
        )

    def _source(self, place: int, cells: pa.ChunkedArray, first_row: int) -> Source:
        return arrow_source(
            self._all_names[place], cells, self.habits, first_row, partial(self._survey, place)
        )

    def _spells_values(self, place: int, cells: pa.ChunkedArray, first_row: int) -> bool:
        first = written_cells("", cells[:SAMPLE_ROWS], first_row)
        if all(Survey(kind, self.habits).add(first).failed for kind in CONVENTIONS):
            return False  # Most columns of words show it at once.
        alone = copy(self)
        alone._places = [place]
        return spells_values(alone._source(place, cells, first_row))

    def _survey(self, place: int, kind: Kind, blanks: frozenset[str]) -> Survey:
        with self._surveying:
            if (place, blanks) not in self._surveys:
                # Parquet reads one column alone. Text is parsed by rows, so its columns share a pass.
                others = () if self.sheet.typed else self._places
                places = [it for it in dict.fromkeys([place, *others]) if (it, blanks) not in self._surveys]
                self._surveys |= self._surveyed(places, blanks)
        return self._surveys[place, blanks][kind]

    def _surveyed(
        self, places: list[int], blanks: frozenset[str]
    ) -> dict[tuple[int, frozenset[str]], dict[Kind, Survey]]:
        surveys = [{kind: Survey(kind, self.habits) for kind in CONVENTIONS} for _ in places]

        def add(cells: pa.Table, first_row: int, one: slice) -> bool:
            """Is the column's kind still open?"""
            at = one.start
            if remaining := [survey for survey in surveys[at].values() if not survey.failed]:
                written = written_cells(self._all_names[places[at]], cells.column(at), first_row).without(
                    blanks
                )
                remaining = [survey for survey in remaining if not survey.add(written).failed]
            return bool(remaining)

        with stage(f"Checking the columns of {self._title}", self.estimated_rows) as advance:
            for first_row, cells in self._blocks(places):
                if not any(over_blocks(partial(add, cells, first_row), len(places), 1)):
                    break
                advance(cells.num_rows)
        return {(place, blanks): survey for place, survey in zip(places, surveys, strict=True)}


def open_batches(
    path: PathLike,
    *,
    columns: Iterable[str] | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    decimal: DecimalMark | None = None,
    dates: DateOrder | None = None,
    sheet: str | None = None,
    batch_rows: int | None = None,
) -> Batches:
    """A table file or a folder of Parquet, with the options of `read_table`. `batch_rows` caps a batch."""
    with stage(f"Opening {Path(path).name}"):
        found = open_sheet(Path(path), encoding, delimiter, sheet, decimal)

        @cache
        def sample() -> set[str]:
            columns = (column for column in found.sample().columns if holds_text(column.type))
            return {cell for column in columns for cell in column.to_pylist() if cell}

        # Semicolons and tabs are the delimiters of countries that write decimal commas.
        habits = Habits(decimal, dates, None if found.delimiter in (";", "\t") else "point", sample)
        batches = Batches(found, Path(path).name, habits, batch_rows)
    return batches if columns is None else batches.select(columns)
