"""Reduces a column to an axis: a few representative values, or cells, that a policy's tests tell apart.

Every value behaves, under every test, exactly like one of an axis's cells. So whatever holds for all
cells holds for all values. Numbers are not taken to be whole: there is a cell between 2 and 3.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date
from decimal import Context, Decimal
from functools import cached_property
from itertools import pairwise
from math import ceil, floor
from typing import Any

from targetif.compiler.cells import BLANKS, NO, YES, read_flag
from targetif.compiler.checked_form import Among, Answer, Operand, Test, TimeAgo, Within
from targetif.compiler.column_kinds import Kind, fold
from targetif.grammar.nodes import Relation

_EXACT = Context(prec=1000)
STEPS = 3
_LAST_DAY = date.max.toordinal()


class Axis:
    """A column's representative values (`cells`), one per case that tests tell apart. The blank is first."""

    def __init__(self, column: str, kind: Kind | None, cells: Sequence[Any]) -> None:
        self.column, self.kind = column, kind
        self.cells: list[Any] = [None, *cells]

    def between(self, bounds: Iterable[tuple[Relation, Any]]) -> range:
        """The indexes of the axis's values that meet every (relation, limit) bound."""
        start, stop = 1, len(self.cells)
        for relation, limit in bounds:
            left, right = bisect_left(self.cells, limit, 1), bisect_right(self.cells, limit, 1)
            start = max(start, {">": right, ">=": left, "=": left}.get(relation, start))
            stop = min(stop, {"<": left, "<=": right, "=": right}.get(relation, stop))
        return range(start, stop)

    def blanks(self, operand: Operand) -> list[int]:
        """The indexes of the axis's values that count as blank, given `operand`'s missing-value codes."""
        if not operand.codes and self.kind not in (Kind.TEXT, None):
            return [0]
        return [at for at, cell in enumerate(self.cells) if at == 0 or self._is_code(cell, operand)]

    def _is_code(self, cell: Any, operand: Operand) -> bool:
        if isinstance(cell, str):
            return fold(cell) in operand.codes or (fold(cell) in BLANKS and fold(cell) not in operand.texts)
        return not isinstance(cell, bool) and cell in operand.codes

    def passing(self, test: Among | Answer) -> list[int]:
        """The indexes of the axis's values that pass a text or yes/no test, ignoring missing-value codes."""
        if isinstance(test, Answer):
            return [at for at, cell in enumerate(self.cells) if _truth(cell) is test.value]
        alike = ((at, value) for value in test.values for at in self._by_fold.get(fold(value), ()))
        return [at for at, value in alike if not test.exact or self.cells[at] == value]

    @cached_property
    def _by_fold(self) -> dict[str, list[int]]:
        indexes: dict[str, list[int]] = {}
        for at, cell in enumerate(self.cells[1:], 1):
            indexes.setdefault(fold(cell), []).append(at)
        return indexes


def make_axis(
    kind: Kind | None, tests: Sequence[Test], spellings: Mapping[str, str], as_of: date | None
) -> Axis:
    """The representative values of the column that `tests` share, one for each case that they tell apart.

    `spellings` maps lowercased text to the way it was typed. With no `as_of` day, bounds that are relative to
    today are left to `age_axis`.
    """
    column = str(tests[0].operand)
    codes = {code for test in tests for code in test.operand.codes}
    limits = [limit for test in tests if isinstance(test, Within) for _, limit in test.bounds]
    if kind is Kind.DATE:
        by_day = [limit for limit in limits if getattr(limit, "unit", "") != "hour"]
        days = [limit.on(as_of) if isinstance(limit, TimeAgo) and as_of else limit for limit in by_day]
        ordinals = _around(day.toordinal() for day in [*days, *codes] if isinstance(day, date))
        cells = [date.fromordinal(ordinal) for ordinal in ordinals if 1 <= ordinal <= _LAST_DAY]
        return Axis(column, kind, cells or [date.today()])
    if kind is not Kind.NUMBER:
        marks = {mark for test in tests for mark in test.operand.texts}
        special = [code for code in codes | marks if isinstance(code, str)]
        return Axis(column, kind, _texts(tests, special, spellings))
    numbers = {number for number in [*limits, *codes] if isinstance(number, Decimal)}
    flags = {test.operand for test in tests if isinstance(test, Answer)}
    if not flags:
        return Axis(column, kind, _numbers(sorted(numbers)))
    # A column that is read as yes/no holds nothing else, or the policy stops with an error.
    coded = (number for number in numbers if all(number in operand.codes for operand in flags))
    if limits:
        return Axis(column, Kind.FLAG, sorted({Decimal(0), Decimal(1), *coded}))
    spelled = sorted(code for code in codes if isinstance(code, str) and code in YES + NO)
    return Axis(column, Kind.FLAG, [False, True, *spelled])


def age_axis(column: str, limits: Iterable[TimeAgo]) -> Axis:
    """A date column's representative offsets from now, for limits on one scale."""
    return Axis(column, Kind.DATE, _around(map(offset, limits)))


def scale(limit: TimeAgo) -> str:
    return "month" if limit.unit == "year" else limit.unit


def offset(limit: TimeAgo) -> int:
    """A limit's place on its scale, negative in the past. Months and hours leave room between them."""
    return -limit.length * {"day": 1, "hour": STEPS, "month": STEPS, "year": 12 * STEPS}[limit.unit]


def _truth(cell: Any) -> bool | None:
    with suppress(ValueError):
        return read_flag({"cell": cell}, "cell")
    return None


def _around(points: Iterable[int]) -> list[int]:
    return sorted({point + step for point in points for step in (-1, 0, 1)})


def _numbers(limits: list[Decimal]) -> list[Decimal]:
    """The sorted `limits`, with a number below, between and above them: a whole one where one fits."""
    if not limits:
        return [Decimal(1)]
    cells = [Decimal(ceil(limits[0]) - 1), limits[0]]
    for low, high in pairwise(limits):
        whole = Decimal(floor(low) + 1)
        cells += [whole if whole < high else _EXACT.divide(_EXACT.add(low, high), 2), high]
    return [*cells, Decimal(floor(limits[-1]) + 1)]


def _texts(tests: Sequence[Test], codes: list[str], spellings: Mapping[str, str]) -> list[str]:
    """One sample text for each possible combination of passed `tests` and matched missing-value `codes`."""
    exact: dict[str, list[object]] = {}
    folded: dict[str, list[object]] = {code: [code] for code in sorted(codes)}
    for number, test in enumerate(tests):
        if isinstance(test, Among):
            for value in test.values:
                (exact if test.exact else folded).setdefault(value, []).append(number)
    cells: dict[tuple[object, ...], str] = {}
    for text, passes in exact.items():
        cells.setdefault((*passes, *folded.get(fold(text), ())), text)
    for text, passes in folded.items():
        inexact = (form for form in _forms(spellings.get(text, text)) if form not in exact)
        cells.setdefault(tuple(passes), next(inexact))
    other = "something else"
    while other in folded or other in exact:
        other += "?"
    return [*cells.values(), other]


def _forms(text: str) -> Iterator[str]:
    """Endless variants of a text that differ from it only in letter case or trailing spaces."""
    yield from (form for form in (text, text.upper(), text.lower()) if fold(form) == fold(text))
    while True:
        text += " "
        yield text
