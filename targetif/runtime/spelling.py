"""What a column of text holds: numbers, yes/no values, dates, or just text.

A column is read under one convention throughout. When two conventions fit and disagree (1.234, 01/02/2024),
the rest of the file decides, and if it cannot, the user is asked.

The evidence adds up over rows, so a column that is surveyed in batches is read as it would be whole.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, reduce
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from targetif.compiler.cells import fold
from targetif.compiler.kinds import Kind
from targetif.compiler.lower import Code
from targetif.errors import DataError, UsageError
from targetif.runtime.column import Array, Column, Source, TwoReadingsError, misfit
from targetif.runtime.numerals import Parsed
from targetif.runtime.sources import without_codes
from targetif.runtime.written import CONVENTIONS, Cell, Written

DecimalMark: TypeAlias = Literal["point", "comma"]
DateOrder: TypeAlias = Literal["day-first", "month-first"]
# The survey of a whole column for one kind, with some texts counting as blank.
Surveys: TypeAlias = Callable[[Kind, frozenset[str]], "Survey"]

_OPTIONS = {Kind.NUMBER: "--decimal", Kind.DATE: "--dates"}


@dataclass(frozen=True)
class Habits:
    """How a file writes numbers and dates: what the user said, and a sample of its cells as evidence."""

    decimal: DecimalMark | None = None
    dates: DateOrder | None = None
    usual_decimal: DecimalMark | None = "point"
    sample: Callable[[], Iterable[str]] = tuple
    _proven: dict[Kind, set[str]] = field(default_factory=dict, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        for option, value, choices in (
            ("decimal", self.decimal, DecimalMark),
            ("dates", self.dates, DateOrder),
        ):
            if value is not None and value not in get_args(choices):
                raise UsageError(f"--{option} must be {' or '.join(get_args(choices))}, not {value!r}.")

    def stated(self, kind: Kind) -> str | None:
        return {Kind.NUMBER: self.decimal, Kind.DATE: self.dates}.get(kind)

    def shown(self, kind: Kind) -> str | None:
        """The one convention that other cells in the file prove, else the usual one."""
        if kind not in self._proven:
            readers = CONVENTIONS[kind].items()
            fits = (
                [name for name, read in readers if read(fold(text)) is not None] for text in self.sample()
            )
            self._proven[kind] = {names[0] for names in fits if len(names) == 1}
        proven = self._proven[kind]
        return min(proven) if len(proven) == 1 else self.usual_decimal if kind is Kind.NUMBER else None


PLAIN = Habits()


@dataclass
class _Fit:
    """What the cells that have been read under one convention have shown."""

    types: set[np.dtype[Any]] = field(default_factory=set)
    negative: bool = False
    labelled: bool = False
    # The first cell with each unit. A number other than 0 that has none counts under "".
    units: dict[str, Cell] = field(default_factory=dict)
    largest_percentage: float | None = None

    def add(self, found: Parsed, written: Written) -> None:
        self.types.add(found.values.dtype)
        self.negative = self.negative or bool(found.values.min() < 0)
        self.labelled |= found.labelled
        units = dict(found.units)
        if "%" in units:
            self.largest_percentage = max(self.largest_percentage or 0, float(np.abs(found.values).max()))
        if "" not in self.units:
            units[""] = reduce(lambda bare, marked: bare & ~marked, units.values(), found.values != 0)
        for unit, marked in units.items():
            if unit not in self.units and marked.any():
                self.units[unit] = written.cell(int(marked.argmax()))

    @property
    def dtype(self) -> np.dtype[Any]:
        if self.types == {np.dtype(np.int64), np.dtype(np.uint64)} and not self.negative:
            return np.dtype(np.uint64)
        return np.result_type(*self.types)

    @property
    def other_scale(self) -> Cell | None:
        """Dollars beside euros, or 12% beside a bare 12, are not one scale."""
        firsts = sorted(cell for unit, cell in self.units.items() if unit or "%" in self.units)
        return firsts[1] if len(firsts) > 1 else None


class Survey:
    """Whether a column can be read as one kind, and under which convention."""

    def __init__(self, kind: Kind, habits: Habits) -> None:
        self._kind, self._habits = kind, habits
        self._fits = {name: _Fit() for name in CONVENTIONS[kind] if habits.stated(kind) in (None, name)}
        self._faults: list[Cell] = []
        self._dispute: Cell | None = None
        self._filled = self._has_text = False

    @property
    def failed(self) -> bool:
        """Has each convention met a cell that it cannot read? Further rows then change nothing."""
        return not self._fits

    def add(self, written: Written) -> Survey:
        readings: list[Array] = []
        for name, fit in list(self._fits.items()):
            found = written.parse(self._kind, name)
            if isinstance(found, Cell):
                self._faults.append(found)
                del self._fits[name]
            elif found.nulls is not None and found.nulls.all():
                self._has_text = self._has_text or bool(written.used.levels)
            else:
                self._filled = True
                fit.add(found, written)
                readings.append(found.values)
        may_differ = self._dispute is None and len(readings) == 2 and readings[0] is not readings[1]
        if may_differ and (differ := readings[0] != readings[1]).any():
            self._dispute = written.cell(int(differ.argmax()))
        return self

    @cached_property
    def _convention(self) -> str | None:
        if len(self._fits) == 1 or self._dispute is None:
            return next(iter(self._fits))
        shown = self._habits.shown(self._kind)
        # Where points are usual, a cell such as "1,2" may be a list. It casts doubt on 1.234, and no more.
        doubted = shown == "comma" and self._habits.usual_decimal == "point" and "." in self._dispute.text
        return None if doubted else shown

    def read(self, written: Written, *, guessing: bool) -> Column | Cell | None:
        """Some of the surveyed rows as this kind, or a cell against it, or `None` for a guess given up."""
        if self.failed:
            return max(self._faults)
        if not self._filled:
            # NA alone may be Namibia.
            return None if guessing and self._has_text else Column.blank(written.name, len(written))
        if self._convention is None:
            raise self._ambiguity(written.name)
        fit = self._fits[self._convention]
        if fit.other_scale or (guessing and fit.labelled):
            return fit.other_scale
        found = written.parse(self._kind, self._convention)
        if isinstance(found, Cell):
            return found
        return Column(
            written.name,
            self._kind,
            found.values.astype(fit.dtype, copy=False),
            found.nulls,
            origin="text",
            has_short_years=found.has_short_years,
            zone=found.zone,
            instants=found.instants,
            largest_percentage=fit.largest_percentage,
        )

    def _ambiguity(self, name: str) -> DataError:
        assert self._dispute is not None
        row, text = self._dispute
        readers = CONVENTIONS[self._kind].items()
        choices = " or ".join(f"{_OPTIONS[self._kind]} {way} for {read(fold(text))}" for way, read in readers)
        return TwoReadingsError(
            f'`{name}` can be read two ways: row {row + 1:,} holds "{text}". Give {choices}.'
        )


def spelled(written: Written, habits: Habits = PLAIN, surveys: Surveys | None = None) -> Source:
    """The source for text, which can be read as whatever it spells. A batch brings its file's `surveys`."""
    cleaned = cache(written.without)
    survey_of = surveys or cache(lambda kind, blanks: Survey(kind, habits).add(cleaned(blanks)))

    def read(kind: Kind | None, codes: frozenset[Code]) -> Column:
        column = converted(kind, frozenset(code for code in codes if isinstance(code, str)))
        column = column if column.kind is Kind.TEXT else without_codes(column, codes)
        return replace(column, first_row=written.first_row) if surveys else column

    def converted(kind: Kind | None, blanks: frozenset[str]) -> Column:
        if kind is Kind.TEXT:
            return cleaned(blanks).text
        for attempt in CONVENTIONS if kind is None else [Kind.NUMBER, kind] if kind is Kind.FLAG else [kind]:
            found = survey_of(attempt, blanks).read(cleaned(blanks), guessing=kind is None)
            if isinstance(found, Column):
                return found
        if kind is None:
            return cleaned(blanks).used
        assert isinstance(found, Cell)
        raise misfit(written.name, kind, found.row, found.text)

    return read
