"""Marks such as NULL and NA in a column of text: which are blanks, and which the table leaves in doubt."""

from collections import Counter
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, field

from targetif.compiler.cells import DOUBTFUL, NULLS, SPACES, fold
from targetif.compiler.kinds import Kind
from targetif.errors import DataError
from targetif.runtime.column import Column, Source, TwoReadingsError

_MARKS = sorted(NULLS | DOUBTFUL)


@dataclass(frozen=True)
class Context:
    """What the whole of a table tells about any of its rows or columns.

    `uses_as_blank` says whether a mark, in that very spelling, stands among numbers, dates or yes/no values.
    `will_ask` gives notice of that question, so that a pass which is under way can answer it.
    `guessed_encoding` is that of a file which did not show its own.
    """

    names: Sequence[str]
    uses_as_blank: Callable[[str], bool]
    guessed_encoding: str | None = None
    will_ask: Callable[[str], None] = field(default=lambda mark: None)

    @classmethod
    def of(cls, names: Sequence[str], sources: Sequence[Source]) -> "Context":
        """The context of a table in memory. No column is read until a mark is asked about."""
        used: list[frozenset[str]] = []

        def uses_as_blank(mark: str) -> bool:
            if not used:
                used.append(frozenset(mark for source in sources for mark in _blanks_written(source)))
            return mark in used[0]

        return cls(names, uses_as_blank)

    def blank_levels(self, column: Column, texts: Container[str] = ()) -> list[int]:
        """The codes of a text column's marks that are blanks. `texts` are taken for values."""
        return [code for code in marked_levels(column, texts) if self.is_blank(column.levels[code])]

    def is_blank(self, mark: str) -> bool:
        return fold(mark) in NULLS or self.uses_as_blank(mark.strip(SPACES))


def marked_levels(column: Column, texts: Container[str] = ()) -> list[int]:
    """The codes of a column's levels that are marks, apart from `texts`."""
    return column.codes_of(mark for mark in _MARKS if mark not in texts) if column.kind is Kind.TEXT else []


def marks_held(column: Column, texts: Container[str] = ()) -> Counter[str]:
    """How many rows hold each mark, as it is spelled. A categorical may list others."""
    held = Counter[str]()
    if codes := marked_levels(column, texts):
        counts = column.level_counts()
        for code in codes:
            held[column.levels[code].strip(SPACES)] += int(counts[code])
    return +held


def spells_values(source: Source) -> bool:
    """Whether a column of text holds numbers, dates or yes/no values."""
    try:
        column = source(None, frozenset())
    except DataError as error:
        return isinstance(error, TwoReadingsError)
    return column.origin == "text"


def _blanks_written(source: Source) -> list[str]:
    return list(marks_held(source(Kind.TEXT, frozenset()))) if spells_values(source) else []
