"""The checked form of a policy: first-match rules over formulas of four simple tests. `lower` makes it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Any, Generic, TypeAlias, TypeVar

from targetif.compiler.cells import BLANKS
from targetif.compiler.column_kinds import Kind, fold
from targetif.compiler.times import go_back
from targetif.grammar import nodes
from targetif.grammar.nodes import Function, Relation, Unit, Window

Code: TypeAlias = Decimal | str | date
Leaf = TypeVar("Leaf", covariant=True)


@dataclass(frozen=True, slots=True)
class Read:
    """How to read one column: as type `kind` (`None`: any), with the values in `codes` counting as blank.

    `texts` are usual signs of a blank, such as NA, that the policy takes for real text there. `zone` is the
    time zone in which days are counted, and `unit` the column's unit from a `Call`, in the singular. A value
    from events has a `summary`, by which it is added to the row or table before the policy runs.
    """

    column: str
    kind: Kind | None
    codes: frozenset[Code] = frozenset()
    texts: frozenset[str] = frozenset()
    zone: str | None = None
    unit: str | None = None
    summary: Summary | None = None

    def __str__(self) -> str:
        return self.column

    @property
    def blank_texts(self) -> frozenset[str]:
        """The lowercase texts that count as blank here when no whole table is seen: in one row, or in SQL."""
        return BLANKS - self.texts | {code for code in self.codes if isinstance(code, str)}


@dataclass(frozen=True, slots=True)
class Summary:
    """How a value comes from the table of `events`, whose column `id` names the customer.

    It is the `function` of `value`, over her events that pass `filter` and whose `time` is in the `window`.
    """

    function: Function
    events: str
    id: str
    time: Read
    value: Read | None
    filter: AllOf[Test]
    window: Window | None

    @property
    def in_hours(self) -> bool:
        return self.window is not None and self.window.far.unit == "hour"

    @property
    def is_count(self) -> bool:
        return self.function in ("count", "distinct")

    @property
    def is_amount(self) -> bool:
        return self.function in ("total", "average", "largest")

    def plain(self) -> tuple[object, ...]:
        """What decides the value, zone and wording aside: the columns, and their codes for blanks."""
        reads = filter(None, (self.time, self.value, *self.filtered))
        return fold(self.id), *((fold(read.column), read.codes, read.texts) for read in reads)

    @property
    def filtered(self) -> tuple[Read, ...]:
        return tuple(dict.fromkeys(test.operand for test in leaves(self.filter)))


# What a test looks at: the checked form of `nodes.Operand`. Messages name one by its `str`.
Operand: TypeAlias = Read


def reads_of(operand: Operand) -> tuple[Read, ...]:
    """The columns that a tested value comes from, each as a `Read`. An operand is itself a single one."""
    match operand:
        case Read():
            return (operand,)


@dataclass(frozen=True, slots=True)
class TimeAgo:
    """A relative limit: so many days, months or years before the as-of day, or hours before its moment."""

    length: int
    unit: Unit = "day"

    def on(self, as_of: date) -> date:
        """The day that it comes to, unless it is in hours."""
        return go_back(as_of, self.length, self.unit)


Limit: TypeAlias = Decimal | date | TimeAgo


@dataclass(frozen=True, slots=True)
class Within:
    """The test that a number or day meets every bound. False on a blank."""

    operand: Operand
    bounds: tuple[tuple[Relation, Limit], ...]

    @property
    def counts_back(self) -> bool:
        return isinstance(self.bounds[0][1], TimeAgo)

    @property
    def ages(self) -> list[tuple[Relation, TimeAgo]]:
        """The bounds, if they are relative."""
        return [(relation, limit) for relation, limit in self.bounds if isinstance(limit, TimeAgo)]

    @property
    def in_hours(self) -> bool:
        return any(limit.unit == "hour" for _, limit in self.ages)


@dataclass(frozen=True, slots=True)
class Among:
    """The test that a text is one of `values`, trimmed and lowercased unless `exact`. False on a blank."""

    operand: Operand
    values: tuple[str, ...]
    exact: bool


@dataclass(frozen=True, slots=True)
class Answer:
    """The test that a yes/no value is `value`. False on a blank."""

    operand: Operand
    value: bool


@dataclass(frozen=True, slots=True)
class Blank:
    """The test that a value is blank."""

    operand: Operand


Test: TypeAlias = Within | Among | Answer | Blank


@dataclass(frozen=True, slots=True)
class AllOf(Generic[Leaf]):
    """The logical AND of formulas. True when it has no parts."""

    parts: tuple[Formula[Leaf], ...]


@dataclass(frozen=True, slots=True)
class AnyOf(Generic[Leaf]):
    """The logical OR of formulas. False when it has no parts."""

    parts: tuple[Formula[Leaf], ...]


@dataclass(frozen=True, slots=True)
class Differ(Generic[Leaf]):
    """The logical XOR of two formulas: true when exactly one of them is."""

    left: Formula[Leaf]
    right: Formula[Leaf]


@dataclass(frozen=True, slots=True)
class Quorum(Generic[Leaf]):
    """True when at least `count` of the formulas are. The count is above 1, and below their number."""

    count: int
    parts: tuple[Formula[Leaf], ...]


@dataclass(frozen=True, slots=True)
class Negated(Generic[Leaf]):
    """The logical NOT of a formula."""

    part: Formula[Leaf]


Formula: TypeAlias = Leaf | AllOf[Leaf] | AnyOf[Leaf] | Differ[Leaf] | Quorum[Leaf] | Negated[Leaf]


def leaves(formula: Formula[Any]) -> Iterator[Any]:
    """The operands at the bottom of a formula's connectives, from left to right."""
    if isinstance(formula, AllOf | AnyOf | Quorum):
        for part in formula.parts:
            yield from leaves(part)
    elif isinstance(formula, Differ):
        yield from leaves(formula.left)
        yield from leaves(formula.right)
    elif isinstance(formula, Negated):
        yield from leaves(formula.part)
    else:
        yield formula


@dataclass(frozen=True, slots=True)
class DecisionList:
    """A whole policy: the first formula to hold picks an index into `decisions`, where 0 is no action."""

    rules: tuple[tuple[int, Formula[Test]], ...]
    otherwise: int = 0
    decisions: tuple[nodes.Decision, ...] = (False, True)

    @classmethod
    def of(cls, formula: Formula[Test]) -> DecisionList:
        return cls(((1, formula),))

    @property
    def formula(self) -> Formula[Test] | None:
        """The single true-or-false formula of a "Target" policy, or `None` for a "Send" policy."""
        return self.rules[0][1] if self.decisions[0] is False else None

    @property
    def tests(self) -> Iterator[Test]:
        return (test for _, formula in self.rules for test in leaves(formula))

    @property
    def operands(self) -> tuple[Operand, ...]:
        """The distinct columns that the rules test, each with how it is read, in order of first use."""
        return tuple(dict.fromkeys(test.operand for test in self.tests))

    @property
    def counted_back(self) -> tuple[Operand, ...]:
        """The columns that a test such as `is within the last 30 days` compares with today."""
        relative = (test for test in self.tests if isinstance(test, Within) and test.counts_back)
        return tuple(dict.fromkeys(test.operand for test in relative))

    @property
    def in_hours(self) -> tuple[Operand, ...]:
        """The columns whose times of day matter."""
        timed = (test for test in self.tests if isinstance(test, Within) and test.in_hours)
        return tuple(dict.fromkeys(test.operand for test in timed))

    @property
    def summaries(self) -> dict[str, Summary]:
        """The values from events that the rules test, by the name of the column that each becomes."""
        return {read.column: read.summary for read in self.reads if read.summary}

    @property
    def reads(self) -> tuple[Read, ...]:
        """Each distinct `Read` (a column, its type and its blank codes) in the rules, by first use."""
        return tuple(dict.fromkeys(read for operand in self.operands for read in reads_of(operand)))
