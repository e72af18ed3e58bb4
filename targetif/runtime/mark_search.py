"""Whether a file uses a mark such as NA as a blank: found on the way through it, or by a pass of its own."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from targetif.compiler.cells import SPACES
from targetif.runtime.buffers import holds_text, letters_of, strings


class MarkSearch:
    """`blocks` gives some columns with each block's first row. `spells_values` tells a column's kind."""

    def __init__(
        self,
        schema: pa.Schema,
        blocks: Callable[[Sequence[int]], Iterator[tuple[int, pa.Table]]],
        spells_values: Callable[[int, pa.ChunkedArray, int], bool],
    ) -> None:
        self._blocks, self._spells_values = blocks, spells_values
        # The columns that may hold numbers, dates or yes/no values as text.
        self._places = [place for place, field in enumerate(schema) if holds_text(field.type)]
        self._known: dict[str, bool] = {}
        self._asked: set[str] = set()
        self._sought: set[str] = set()

    def uses_as_blank(self, mark: str) -> bool:
        if mark not in self._known:
            places = list(self._places)
            blocks = (zip(places, cells.columns, strict=True) for _, cells in self._blocks(places))
            self._known[mark] = any(self._holds(mark, columns) for columns in blocks)
        return self._known[mark]

    def will_ask(self, mark: str) -> None:
        self._asked.add(mark)

    def search(self, first_row: int, cells: pa.Table) -> None:
        """Look through a block of every column, for the marks that were asked about from the first on."""
        self._sought = self._sought if first_row else self._asked - self._known.keys()
        for mark in self._sought - self._known.keys():
            if self._holds(mark, enumerate(cells.columns)):
                self._known[mark] = True

    def finish(self) -> None:
        """Every block has been searched."""
        self._known = dict.fromkeys(self._sought, False) | self._known

    def _holds(self, mark: str, columns: Iterable[tuple[int, pa.ChunkedArray]]) -> bool:
        for place, column in columns:
            if place in self._places and any(_holds_mark(chunk, mark) for chunk in column.chunks):
                if self._spells_values(place, column, 0):
                    return True
                self._places.remove(place)
        return False


def _holds_mark(cells: pa.Array, mark: str) -> bool:
    cells = cells.cast(pa.large_string())
    # Digits sort before letters, so most columns are ruled out at a glance.
    if letters_of(cells)[1].max(initial=0) < max(mark.encode()):
        return False
    return bool(pc.is_in(pc.utf8_trim(cells, SPACES), strings([mark])).true_count)
