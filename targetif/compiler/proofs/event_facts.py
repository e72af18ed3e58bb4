"""The ties between a customer's values from events, such as that a longer window holds a shorter one.

A total is tied to the rest only by being 0 without events, since a refund makes it fall.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from itertools import permutations
from math import ceil, floor

from targetif.compiler.cells import fold
from targetif.compiler.checked_form import Among, Blank, Formula, Limit, Read, Summary, Test, TimeAgo, Within
from targetif.compiler.proofs.circuit import Circuit
from targetif.compiler.proofs.netlist import FALSE
from targetif.grammar.nodes import Period, Relation, Window

# Beyond so many values from one table, they are taken to be unrelated. That can only hide a proof.
_MOST_RELATED = 40
_COUNTS = ("count", "distinct")
_ONE = Decimal(1)


class EventFacts:
    """The facts about the values from events that `tests` read. They need the `extra` tests too."""

    def __init__(self, tests: Iterable[Test]) -> None:
        self._values: dict[Read, Summary] = {}
        self._limits: dict[tuple[str, bool], set[Decimal]] = {}
        self._tests: dict[Read, dict[Test, None]] = {}
        for test in tests:
            if summary := test.operand.summary:
                self._values[test.operand] = summary
                self._tests.setdefault(test.operand, {})[test] = None
                limits = [limit for _, limit in getattr(test, "bounds", ()) if isinstance(limit, Decimal)]
                if summary.function in _COUNTS:
                    limits = [
                        _ONE,
                        *(Decimal(end) for limit in limits for end in (ceil(limit), floor(limit) + 1)),
                    ]
                self._limits.setdefault(_scale(summary), set()).update(limits)
        self.extra: list[Test] = []
        for _ in self._implications(lambda test: self.extra.append(test) or FALSE):  # type: ignore[func-returns-value]
            pass

    def facts(self, signal: Callable[[Test], int], circuit: Circuit) -> list[int]:
        return [circuit.any([-premise, *ends]) for premise, *ends in self._implications(signal)]

    def _implications(self, signal: Callable[[Test], int]) -> Iterator[Sequence[int]]:
        """Each is a premise, and then conclusions of which one must hold."""

        def at(read: Read, relation: Relation, limit: Decimal | TimeAgo) -> int:
            return signal(Within(read, ((relation, limit),)))

        def some(read: Read) -> int:
            """True only if she has events there. For a count, a last and a first, it is true if she does."""
            if self._values[read].function == "total":
                return -at(read, "=", Decimal(0))
            return at(read, ">=", _ONE) if self._values[read].function in _COUNTS else -signal(Blank(read))

        for read, summary in self._values.items():
            if summary.function in (*_COUNTS, "total"):
                yield (signal(Blank(read)),)
            if summary.function in ("last", "first"):
                yield (at(read, ">", TimeAgo(0)),)
                if summary.window:
                    yield some(read), at(read, ">=", _ago(summary.window.far))
            if any(_excludes(*pair) for pair in permutations(summary.filter.parts, 2)):
                yield (some(read),)
        pairs = permutations(self._values.items(), 2) if len(self._values) <= _MOST_RELATED else ()
        for (inner, one), (outer, other) in pairs:
            if (one.events, one.id, one.time) != (other.events, other.id, other.time) or not _narrower(
                one, other
            ):
                continue
            is_sure = other.function in ("count", "last", "first")
            if _lies_within(one.window, other.window):
                if is_sure or (other.value == one.value and other.function != "total"):
                    yield some(inner), some(outer)
                is_alike = (one.function, one.value) == (other.function, other.value)
                if is_alike and _narrower(other, one) and _lies_within(other.window, one.window):
                    for test in self._tests[inner]:  # They are one value in two wordings.
                        same = signal(test), signal(replace(test, operand=outer))
                        yield from (same, same[::-1])
                if (is_alike and one.function in (*_COUNTS, "largest")) or (
                    one.function,
                    other.function,
                ) == _COUNTS[::-1]:
                    for limit in sorted(self._limits[_scale(one)]):
                        yield at(inner, ">=", limit), at(outer, ">=", limit)
                        yield at(inner, ">", limit), at(outer, ">", limit)
            if other.function == "last" and other.window is None and one.window:
                yield some(inner), at(outer, ">=", _ago(one.window.far))
            is_end = one.function in ("last", "first") and one.window is None
            if is_end and is_sure and other.window and other.window.near is None:
                yield at(inner, ">=", _ago(other.window.far)), some(outer)

    def are_all_possible(self) -> bool:
        """Whether events can bring about any values that meet the facts: only nested counts can."""
        for one, other in permutations(self._values.values(), 2):
            nested = any(
                _narrower(a, b) and _lies_within(a.window, b.window) for a, b in ((one, other), (other, one))
            )
            if one.events == other.events and not (nested and one.function == other.function == "count"):
                return False
        return True


def _scale(summary: Summary) -> tuple[str, bool]:
    return summary.events, summary.function in _COUNTS


def _ago(period: Period) -> TimeAgo:
    return TimeAgo(period.length, period.unit)


def _lies_within(inner: Window | None, outer: Window | None) -> bool:
    if inner is None or outer is None:
        return outer is None
    if outer.near is None:
        return outer.far.covers(inner.far)
    # A window ends with the whole of its nearest day, so its ends compare only among days, or among hours.
    is_alike = inner.near is not None and (inner.near.unit == "hour") == (outer.near.unit == "hour")
    return (
        is_alike and inner.near is not None and inner.near.covers(outer.near) and outer.far.covers(inner.far)
    )


def _narrower(one: Summary, other: Summary) -> bool:
    """Whether every event that passes the filter of `one` is known to pass that of `other`."""
    return all(any(_implies(own, test) for own in one.filter.parts) for test in other.filter.parts)


def _implies(one: Formula[Test], other: Formula[Test]) -> bool:
    if (
        isinstance(one, Among)
        and isinstance(other, Among)
        and (one.operand, one.exact) == (other.operand, other.exact)
    ):
        return set(one.values) <= set(other.values)
    if isinstance(one, Within) and isinstance(other, Within) and one.operand == other.operand:
        return all(any(_is_tighter(own, bound) for own in one.bounds) for bound in other.bounds)
    return one == other


def _is_tighter(one: tuple[Relation, Limit], other: tuple[Relation, Limit]) -> bool:
    (own, limit), (relation, bound) = one, other
    if not (isinstance(limit, Decimal) and isinstance(bound, Decimal)) or limit == bound:
        return one == other
    return own[0] in ("=", relation[0]) and relation[0] == (">" if limit > bound else "<")


def _excludes(one: Formula[Test], other: Formula[Test]) -> bool:
    """Whether no event can pass both filters, because they name different texts in one column."""
    if not (isinstance(one, Among) and isinstance(other, Among)) or one.operand != other.operand:
        return False
    return set(map(fold, one.values)).isdisjoint(map(fold, other.values))
