"""A column's *scale*: the few cells into which a sentence's clauses cut its values.

A set of cells is an integer with a bit for each. The lowest bit is the blank.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import pairwise
from math import ceil, floor

from targetif.compiler.column_kinds import spellings
from targetif.grammar import nodes, walk
from targetif.search.candidates.events import within
from targetif.search.wording.facts import Facts

BLANK = 1


def _run(first: int, last: int) -> int:
    """The cells from `first` to `last`, both included."""
    return max((2 << last) - (1 << first), 0)


class Scale(ABC):
    """One column's `filled` cells, and those, the blank included, that a customer may be in: `possible`."""

    def __init__(self, operand: nodes.Operand, cells: int, facts: Facts, empty: int = 0) -> None:
        self.operand, self.filled = operand, _run(1, cells)
        self.possible = self.filled & ~empty | (BLANK if facts.blanks else 0)

    @abstractmethod
    def _cells(self, comparison: nodes.Comparison) -> int:
        """The cells in which the comparison holds."""

    @abstractmethod
    def _covering(self, cells: int) -> Iterable[nodes.Comparison]:
        """Comparisons that may hold in these filled cells and few others."""

    def cells(self, clause: nodes.Condition) -> int:
        """The cells in which a clause, or its negation, holds."""
        if isinstance(clause, nodes.Not):
            return (self.filled | BLANK) & ~self.cells(clause.part)
        if isinstance(clause, nodes.MissingOr):
            return BLANK | self._cells(clause.comparison)
        return self._cells(clause) if isinstance(clause, nodes.Comparison) else BLANK

    def clauses(self, yes: int, no: int) -> Iterator[nodes.Condition]:
        """Clauses, negated or not, that hold in all the cells of `yes` and in none of `no`."""
        for inside, outside, negated in ((yes, no, False), (no, yes, True)):
            filled = inside & ~BLANK
            tests = self._covering(filled) if filled else ()
            found: list[nodes.Clause] = [nodes.MissingOr(test) if inside & BLANK else test for test in tests]
            for clause in found if filled else [nodes.Missing(self.operand)]:
                if (cells := self.cells(clause)) & inside == inside and not cells & outside:
                    yield nodes.Not(clause) if negated else clause


class _YesNo(Scale):
    """The scale of a yes/no column, or of any one comparison: where it holds, and where its opposite does."""

    def __init__(self, test: nodes.Comparison, facts: Facts) -> None:
        super().__init__(test.operand, 2, facts)
        self._test = test

    def _cells(self, comparison: nodes.Comparison) -> int:
        return 2 if comparison == self._test else 4

    def _covering(self, cells: int) -> Iterable[nodes.Comparison]:
        return filter(None, (self._test, walk.opposite(self._test)))


class _Texts(Scale):
    """The scale of text: a cell for each value that is named or known, and a last one for all others."""

    def __init__(self, tests: Sequence[nodes.OneOf], facts: Facts) -> None:
        known = facts.values
        names = [*(value for test in tests for value in test.values), *known]
        self._names = {form: name for name in reversed(names) for form in spellings(name)}
        self._bits = {form: 2 << at for at, form in enumerate(self._names)}
        empty = ~self._cells(nodes.OneOf(tests[0].operand, tuple(known))) if known else 0
        super().__init__(tests[0].operand, len(self._bits) + 1, facts, empty)

    def _cells(self, comparison: nodes.Comparison) -> int:
        assert isinstance(comparison, nodes.OneOf)
        return sum({self._bits[form] for value in comparison.values for form in spellings(value)})

    def _covering(self, cells: int) -> Iterable[nodes.Comparison]:
        names = sorted({self._names[form] for form, bit in self._bits.items() if bit & cells})
        return [nodes.OneOf(self.operand, tuple(names))] if names else []


class _Ages(Scale):
    """The scale of a date: the future, then each period less the one before it, then all earlier days."""

    def __init__(self, operand: nodes.Operand, periods: Sequence[nodes.Period], facts: Facts) -> None:
        super().__init__(operand, len(periods) + 2, facts, 0 if facts.negatives else 2)
        self._periods = periods

    def _cells(self, comparison: nodes.Comparison) -> int:
        last = self._periods.index(_period(comparison)) + 2
        is_older = isinstance(comparison, nodes.Ago) and comparison.relation == ">"
        return self.filled & ~_run(1, last) if is_older else _run(2, last)

    def _covering(self, cells: int) -> Iterator[nodes.Comparison]:
        for period in self._periods:
            yield within(self.operand, period)
            # One who has never ordered has no "missing" last order.
            if isinstance(self.operand, nodes.ColumnRef):
                yield nodes.Ago(self.operand, ">", period)


def _period(test: nodes.Comparison) -> nodes.Period:
    assert isinstance(test, nodes.WithinLast | nodes.Ago)
    return nodes.Period(test.days) if isinstance(test, nodes.WithinLast) else test.period


class _Numbers(Scale):
    """The scale of a number: an even cell for each of its points, and odd ones for the gaps around them."""

    def __init__(self, tests: Sequence[nodes.Comparison], facts: Facts) -> None:
        named = [number for test in tests for number in _numbers(test)]
        ends = ((ceil(number) - 1, floor(number) + 1) for number in named)
        beside = [] if facts.fractions else [Decimal(end) for pair in ends for end in pair]
        self._points = sorted({*named, *beside, *facts.values, Decimal(0)})
        self._places = {point: 2 * at + 2 for at, point in enumerate(self._points)}
        self._last, self._is_whole = 2 * len(self._points) + 1, not facts.fractions
        super().__init__(tests[0].operand, self._last, facts, self._empty(tests, facts))

    def _empty(self, tests: Sequence[nodes.Comparison], facts: Facts) -> int:
        places, values = self._places, facts.values
        empty = 0 if facts.negatives else _run(1, places[Decimal(0)] - 1)
        if self._is_whole:
            empty |= sum(1 << place for point, place in places.items() if point != floor(point))
            gaps = (low for low, high in pairwise(self._points) if floor(low) + 1 >= high)
            empty |= sum(2 << places[low] for low in gaps)
        if not values:
            return empty
        seen = sum(1 << places[value] for value in values)
        if len(values) == 2 and values[0]:  # Two codes, such as 1 and 2, and not a count.
            return ~seen
        # Where the sentence takes all beyond an end to be like that end, so must its rewording.
        low, high = places[values[0]], places[values[-1]]
        for tail in (_run(1, low), _run(high, self._last)):
            if all(self._cells(test) & tail in (0, tail) for test in tests):
                seen |= tail
        return empty | ~seen

    def _cells(self, comparison: nodes.Comparison) -> int:
        places = [self._places[number] for number in _numbers(comparison)]
        match comparison:
            case nodes.Range(includes_low=low, includes_high=high):
                return _run(places[0] + (not low), places[1] - (not high))
            case nodes.Compare(relation=">" | ">=" as relation):
                return _run(places[0] + (relation == ">"), self._last)
            case nodes.Compare(relation="<" | "<=" as relation):
                return _run(1, places[0] - (relation == "<"))
        return sum({1 << place for place in places})

    def _covering(self, cells: int) -> Iterator[nodes.Comparison]:
        operand, points = self.operand, self._places.items()
        named = tuple(point for point, place in points if cells >> place & 1)
        if named:
            yield nodes.OneOfNumbers(operand, named) if named[1:] else nodes.Compare(operand, "=", named[0])
        first, last = (cells & -cells).bit_length() - 1, cells.bit_length() - 1
        lows = self._ends((point, place, place < first) for point, place in points if place <= first)[-2:]
        highs = self._ends((point, place, place > last) for point, place in points if place >= last)[:2]
        yield from (nodes.Compare(operand, ">=" if closed else ">", low) for low, closed in _each(lows))
        yield from (nodes.Compare(operand, "<=" if closed else "<", high) for high, closed in _each(highs))
        for low, includes_low in _each(lows):
            for high, includes_high in _each(highs):
                if low < high:
                    yield nodes.Range(operand, low, high, includes_low, includes_high)

    def _ends(self, ends: Iterable[tuple[Decimal, int, bool]]) -> list[tuple[Decimal, bool]]:
        """The points that may end a range, each with whether it may be left out of it."""
        # "Has at least 1 order" reads better than "has more than 0 orders".
        is_count = isinstance(self.operand, nodes.Aggregate) and self.operand.is_count
        usable = (end for end in ends if not self._is_whole or end[0] == floor(end[0]))
        return [(point, is_outside and not is_count) for point, _, is_outside in usable]


def _each(ends: Iterable[tuple[Decimal, bool]]) -> list[tuple[Decimal, bool]]:
    return [(point, closed) for point, may_open in ends for closed in (True, False)[: 1 + may_open]]


def _numbers(test: nodes.Comparison) -> tuple[Decimal, ...]:
    match test:
        case nodes.Compare(value=value):
            return (value,)
        case nodes.Range(low=low, high=high):
            return low, high
        case nodes.OneOfNumbers(values=values):
            return values
    return ()


class Scales:
    """The scales of a sentence's `clauses`. Tests of a column that share none are taken to be unrelated."""

    def __init__(self, clauses: Iterable[nodes.Clause], facts: Callable[[nodes.Operand], Facts]) -> None:
        tests = list(dict.fromkeys(map(walk.when_filled, clauses)))
        groups: dict[Hashable, list[nodes.Comparison]] = {}
        for test in tests:
            if not isinstance(test, nodes.Missing):
                groups.setdefault((test.operand, _family(test)), []).append(test)
        self._scales: dict[Hashable, Scale] = {}
        for key, group in groups.items():
            if scale := _scale(group, facts(group[0].operand)):
                self._scales[key] = scale
            else:
                self._scales |= {_pair(test): _YesNo(test, facts(test.operand)) for test in group}
        self._blanks = {scale.operand: scale for scale in self._scales.values()}
        for test in tests:
            if test.operand not in self._blanks:  # Only its blanks are asked about.
                self._blanks[test.operand] = _Ages(test.operand, (), facts(test.operand))

    def of(self, clause: nodes.Condition) -> Scale:
        """The scale of a clause or its negation: one of those given, or one that a scale has proposed."""
        test = walk.when_filled(next(walk.clauses(clause)))
        if isinstance(test, nodes.Missing):
            return self._blanks[test.operand]
        return self._scales.get((test.operand, _family(test))) or self._scales[_pair(test)]


def _pair(test: nodes.Comparison) -> Hashable:
    return frozenset([test, walk.opposite(test)])


def _family(test: nodes.Comparison) -> type[Scale]:
    match test:
        case nodes.OneOf(exact=False):
            return _Texts
        case nodes.WithinLast() | nodes.Ago(relation="<=" | ">") if _period(test).unit != "hour":
            return _Ages
    return _Numbers if _numbers(test) else _YesNo


def _scale(tests: Sequence[nodes.Comparison], facts: Facts) -> Scale | None:
    """The one scale of some tests of one family, if they have one."""
    family = _family(tests[0])
    # Digits serve as numbers or as text, and the values counted are one or the other.
    if any(isinstance(value, str) != (family is _Texts) for value in facts.values):
        facts = Facts(facts.blanks)
    if family is _Numbers:
        return _Numbers(tests, facts)
    if family is _Texts:
        return _Texts([test for test in tests if isinstance(test, nodes.OneOf)], facts)
    if family is _Ages:
        periods = sorted(set(map(_period, tests)), key=lambda period: period.days)
        if all(longer.covers(shorter) for shorter, longer in pairwise(periods)):
            return _Ages(tests[0].operand, periods, facts)
    return None
