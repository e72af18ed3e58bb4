"""The syntax tree: a closed set of immutable nodes. Spans take no part in equality."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from itertools import chain
from typing import Literal, NamedTuple, TypeAlias, TypeVar

Relation: TypeAlias = Literal["=", ">", ">=", "<", "<="]
Unit: TypeAlias = Literal["hour", "day", "month", "year"]
Function: TypeAlias = Literal["count", "distinct", "total", "average", "largest", "last", "first"]
Value: TypeAlias = Decimal | str | bool | date
# A "Target" policy decides true or false. A "Send" policy decides on an action's name, or `None`.
Decision: TypeAlias = bool | str | None

# Hours by which two counts may differ because clocks change, or a cell has a zone of its own.
_SLACK = 16


class Span(NamedTuple):
    """A stretch of the text: characters `start` to `end` (exclusive), at a `line` and `column` from 1."""

    start: int
    end: int
    line: int
    column: int


@dataclass(frozen=True, slots=True)
class Node:
    """A part of a policy, and where it was written if it was parsed.

    `field_spans` locates its names and values, under the name of the field that holds them. Quotes, `$`
    and `%` are included; a unit in words, a phrase's pronoun and a column's `her` or `the` are not.
    """

    span: Span | None = field(default=None, compare=False, repr=False, kw_only=True)
    field_spans: dict[str, list[Span]] = field(default_factory=dict, compare=False, repr=False, kw_only=True)


@dataclass(frozen=True, slots=True)
class ColumnRef(Node):
    """The column that a clause tests, by its real name even if the text used an alias from a `Call`."""

    name: str

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True, slots=True)
class Period:
    """A length of time, such as 90 days. Months and years are the calendar's, and a week is 7 days."""

    length: int
    unit: Unit = "day"

    def covers(self, other: Period) -> bool:
        """Whether, whatever today is, counting back this far reaches at least as far as `other` does."""
        if self.unit == other.unit or {self.unit, other.unit} == {"month", "year"}:
            return self._steps >= other._steps
        if other.unit == "hour":
            return 24 * self.days[0] >= other.length + _SLACK
        if self.unit == "hour":
            return self.length - _SLACK >= 24 * (other.days[1] + 1)  # The others reach to the start of a day.
        return self.days[0] >= other.days[1]

    @property
    def _steps(self) -> int:
        return self.length * (12 if self.unit == "year" else 1)

    @property
    def days(self) -> tuple[int, int]:
        """Bounds on the number of days that it counts back, over all the days that today could be."""
        if self.unit in ("hour", "day"):
            return (
                (self.length, self.length)
                if self.unit == "day"
                else (self.length // 24, self.length // 24 + 1)
            )
        years, months = divmod(self._steps, 12)
        least = 365 * years + max(28 * months, int(30.4 * months) - 3)
        return least, 365 * years + (years + 3) // 4 + min(31 * months, int(30.5 * months) + 5)


@dataclass(frozen=True, slots=True)
class Window:
    """The events that count: those from `far` ago up to `near` ago, or up to now if there is no `near`.

    Only an outcome's window lies `ahead`, from now until `far` has passed.
    """

    far: Period
    near: Period | None = None
    ahead: bool = False


@dataclass(frozen=True, slots=True)
class Aggregate(Node):
    """A value worked out from a customer's `events`: `the total amount of her orders in the last 90 days`.

    It is the `function` of `column` over the events that meet all `filters`. `event_printer.aggregate` makes
    one, with its canonical wording as its `name`. Under that name it is added to a table, as one more column.
    """

    function: Function
    events: str
    column: str | None = None
    filters: tuple[Condition, ...] = ()
    window: Window | None = None
    name: str = field(default="", compare=False, repr=False, kw_only=True)

    def __str__(self) -> str:
        return self.name

    @property
    def is_time(self) -> bool:
        return self.function in ("last", "first")

    @property
    def is_count(self) -> bool:
        return self.function in ("count", "distinct")


# What a clause tests. Messages name an operand by its `str`.
Operand: TypeAlias = ColumnRef | Aggregate


@dataclass(frozen=True, slots=True)
class _OperandTest(Node):
    """The base of the clauses that test one column, `operand`. All but `Missing` are false on a blank."""

    operand: Operand


@dataclass(frozen=True, slots=True)
class Compare(_OperandTest):
    """A comparison with a number: `spend is above 10`."""

    relation: Relation
    value: Decimal


@dataclass(frozen=True, slots=True)
class Range(_OperandTest):
    """A test between two numbers: `spend is between 1 and 5`, or `spend is above 0 but below 130`."""

    low: Decimal
    high: Decimal
    includes_low: bool = True
    includes_high: bool = True


@dataclass(frozen=True, slots=True)
class OneOf(_OperandTest):
    """A match of text: `channel is "Web"`, `channel is one of "Web", "Phone"`, `code is exactly "aB3"`."""

    values: tuple[str, ...]
    exact: bool = False


@dataclass(frozen=True, slots=True)
class OneOfNumbers(_OperandTest):
    """A match of any of two or more numbers: `plan is one of 2, 4, 7`. A single number is a `Compare`."""

    values: tuple[Decimal, ...]


@dataclass(frozen=True, slots=True)
class Flag(_OperandTest):
    """A test of a yes/no value: `newbie is true`, or `newbie is false`."""

    value: bool = True


@dataclass(frozen=True, slots=True)
class CompareDate(_OperandTest):
    """A comparison with a fixed day: `joined is before 2024-01-31`."""

    relation: Relation
    day: date


@dataclass(frozen=True, slots=True)
class WithinLast(_OperandTest):
    """A test for a recent day: `joined is within the last 30 days`. Both ends of the span count."""

    days: int


@dataclass(frozen=True, slots=True)
class Ago(_OperandTest):
    """A comparison of a date's age with a period: `joined is more than 6 months ago`.

    `<=` is `within the last`, for any unit but days. Neither it nor `<` holds of a date in the future.
    """

    relation: Relation
    period: Period


@dataclass(frozen=True, slots=True)
class Missing(_OperandTest):
    """A test for a blank: `spend is missing`."""


Comparison: TypeAlias = Compare | Range | OneOf | OneOfNumbers | Flag | CompareDate | WithinLast | Ago


@dataclass(frozen=True, slots=True)
class MissingOr(Node):
    """A comparison that a blank passes too: `spend is missing or at most 10`."""

    comparison: Comparison

    @property
    def operand(self) -> Operand:
        return self.comparison.operand


Clause: TypeAlias = Comparison | Missing | MissingOr


# Connectives.


@dataclass(frozen=True, slots=True)
class Not(Node):
    """The exact complement of a condition. `is not` and `!=` parse to this."""

    part: Condition


@dataclass(frozen=True, slots=True)
class _Chain(Node):
    """The base of `And` and `Or`: any number of conditions, with nested ones of the same type flattened."""

    parts: tuple[Condition, ...]

    def __post_init__(self) -> None:
        # (A and B) and C is the same sentence as A and B and C, so it is the same tree.
        runs = (part.parts if isinstance(part, type(self)) else (part,) for part in self.parts)
        object.__setattr__(self, "parts", tuple(chain.from_iterable(runs)))


class And(_Chain):
    """Conditions that must all hold."""

    __slots__ = ()


class Or(_Chain):
    """Conditions of which at least one must hold."""

    __slots__ = ()


@dataclass(frozen=True, slots=True)
class Xor(Node):
    """Two conditions of which exactly one must hold: `either A or B but not both`."""

    left: Condition
    right: Condition


@dataclass(frozen=True, slots=True)
class AtLeast(Node):
    """A checklist of two or more conditions, of which `count` must hold: `at least 2 of (A, B, C)`.

    The count is from 1 to their number. `fewer than 2 of (A, B, C)` parses to the `Not` of this.
    """

    count: int
    parts: tuple[Condition, ...]


@dataclass(frozen=True, slots=True)
class Phrase(Node):
    """A use of a phrase from a `Define`, with its `meaning`. The phrase's opposite parses to `Not(Phrase)`.

    `pronoun` is the word that the author put before it ("" for none); `None` lets the printer choose.
    """

    text: str
    meaning: Condition
    pronoun: str | None = field(default=None, compare=False, repr=False, kw_only=True)


@dataclass(frozen=True, slots=True)
class Constant(Node):
    """The whole condition of `Target everyone.` or `Target no one.`"""

    value: bool


@dataclass(frozen=True, slots=True)
class Hole(Node):
    """A place in a template for search to fill, written `...`. No policy holds one."""


Condition: TypeAlias = Clause | Not | And | Or | Xor | AtLeast | Phrase | Constant | Hole


# Statements.


@dataclass(frozen=True, slots=True)
class Target(Node):
    """The sentence `Target a customer with a promotion if ...`. `noun` keeps its article."""

    condition: Condition
    noun: str = "a customer"
    offer: str | None = None


@dataclass(frozen=True, slots=True)
class Rule(Node):
    """One part of a `Send` statement: `send "Catalog" if ...`. An action of `None` is `send nothing`."""

    action: str | None
    condition: Condition


@dataclass(frozen=True, slots=True)
class Send(Node):
    """The sentence that picks an action: that of the first rule to hold, or else `otherwise`."""

    rules: tuple[Rule, ...]
    otherwise: str | None = None


Sentence: TypeAlias = Target | Send


@dataclass(frozen=True, slots=True)
class Never(Node):
    """An exclusion that overrides the sentence: `Never target anyone if ...`."""

    condition: Condition


@dataclass(frozen=True, slots=True)
class Define(Node):
    """A `Define` statement: the user's `phrase` for a condition, and in `otherwise` one for its negation."""

    phrase: str
    meaning: Condition
    otherwise: str | None = None


@dataclass(frozen=True, slots=True)
class Call(Node):
    """A `Call` statement: an alias (`words`) and a `unit` for a column. Clauses keep the real name."""

    column: str
    words: str
    unit: str | None = None


@dataclass(frozen=True, slots=True)
class Treat(Node):
    """A missing-value code: `Treat -999 as missing in age, income.` No columns means every column."""

    value: Decimal | str | date
    columns: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class TreatAsText(Node):
    """A statement that a usual sign of a blank is real text here: `Treat "NA" as text in country.`"""

    value: str
    columns: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class CountDays(Node):
    """The time zone of today, and of every timestamp's day: `Count days in "America/Chicago".`"""

    zone: str


@dataclass(frozen=True, slots=True)
class Events(Node):
    """The declaration of an event table: `Events in orders are dated by at and matched by customer_id.`

    `singular` is the word for one event, if the plural does not tell.
    """

    name: str
    time: str
    id: str
    singular: str | None = None


@dataclass(frozen=True, slots=True)
class NamePolicy(Node):
    """The policy's name, which seeds its lottery: `Name this policy "Spring win-back".`"""

    name: str


@dataclass(frozen=True, slots=True)
class HoldOut(Node):
    """A control group: `Hold out 10% of those targeted, by customer_id.`"""

    percent: Decimal
    id: str


@dataclass(frozen=True, slots=True)
class AlsoTarget(Node):
    """Exploration among those whom the sentence leaves out: `Also target 2% of the rest, by customer_id.`"""

    percent: Decimal
    id: str


@dataclass(frozen=True, slots=True)
class Use(Node):
    """A statement `Use "company.vocabulary".`, with the `statements` it imports, which share its span."""

    path: str
    statements: tuple[Statement, ...] = ()


@dataclass(frozen=True, slots=True)
class Example(Node):
    """A test case in a policy: a customer's cells (`None` is a blank) and the expected decision.

    In a "Send" policy, `action` may say which action a targeted customer gets.
    """

    cells: tuple[tuple[str | Aggregate, Value | None], ...]
    targeted: bool
    action: str | None = None


# What a vocabulary may hold, and so what a found policy carries beside its sentence.
Standing: TypeAlias = Never | Define | Call | Treat | TreatAsText | CountDays | Events
LotteryStatement: TypeAlias = NamePolicy | HoldOut | AlsoTarget
Statement: TypeAlias = Target | Send | Standing | LotteryStatement | Use | Example

_S = TypeVar("_S", bound=Statement)


@dataclass(frozen=True, slots=True)
class Document:
    """The statements of one file, in order. A policy has one `Target` or `Send`; a vocabulary has none."""

    statements: tuple[Statement, ...]
    # The statements, with those that each `Use` adds in its place.
    in_force: tuple[Statement, ...] = field(init=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        added = (own.statements if isinstance(own, Use) else (own,) for own in self.statements)
        object.__setattr__(self, "in_force", tuple(chain.from_iterable(added)))

    def all(self, kind: type[_S]) -> tuple[_S, ...]:
        return tuple([statement for statement in self.in_force if isinstance(statement, kind)])

    @property
    def zone(self) -> str | None:
        return next((statement.zone for statement in self.all(CountDays)), None)

    @property
    def name(self) -> str | None:
        return next((statement.name for statement in self.all(NamePolicy)), None)

    @property
    def draws(self) -> tuple[HoldOut | AlsoTarget, ...]:
        """The statements of the lottery, which comes after the sentence and the `Never` rules."""
        return *self.all(HoldOut), *self.all(AlsoTarget)

    @property
    def sentences(self) -> tuple[Sentence, ...]:
        return tuple(statement for statement in self.statements if isinstance(statement, Sentence))

    @property
    def sentence(self) -> Sentence:
        return self.sentences[0]
