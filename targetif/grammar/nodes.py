"""The syntax tree: a closed set of immutable nodes. Spans take no part in equality."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from typing import Literal, TypeAlias, TypeVar

Relation: TypeAlias = Literal["=", ">", ">=", "<", "<="]
Value: TypeAlias = Decimal | str | bool | date
# A "Target" policy decides true or false. A "Send" policy decides on an action's name, or `None`.
Decision: TypeAlias = bool | str | None


@dataclass(frozen=True, slots=True)
class Span:
    """Characters `start` to `end` (exclusive) of the source; `line` and `column` count from 1."""

    start: int
    end: int
    line: int
    column: int


@dataclass(frozen=True, slots=True)
class Node:
    span: Span | None = field(default=None, compare=False, repr=False, kw_only=True)


# Clauses. Each reads one column, and all but `Missing` and `MissingOr` are false on a blank.


@dataclass(frozen=True, slots=True)
class Compare(Node):
    """`spend is above 10`"""

    column: str
    relation: Relation
    value: Decimal


@dataclass(frozen=True, slots=True)
class Range(Node):
    """`spend is between 1 and 5`, or `spend is above 0 but below 130`"""

    column: str
    low: Decimal
    high: Decimal
    includes_low: bool = True
    includes_high: bool = True


@dataclass(frozen=True, slots=True)
class OneOf(Node):
    """`channel is "Web"`, `channel is one of "Web", "Phone"`, or `code is exactly "aB3"`"""

    column: str
    values: tuple[str, ...]
    exact: bool = False


@dataclass(frozen=True, slots=True)
class Flag(Node):
    """`newbie is true`, or `newbie is false`"""

    column: str
    value: bool = True


@dataclass(frozen=True, slots=True)
class CompareDate(Node):
    """`joined is before 2024-01-31`"""

    column: str
    relation: Relation
    day: date


@dataclass(frozen=True, slots=True)
class WithinLast(Node):
    """`joined is within the last 30 days`: from 30 days before the as-of day to that day, both included."""

    column: str
    days: int


@dataclass(frozen=True, slots=True)
class Missing(Node):
    """`spend is missing`"""

    column: str


Comparison: TypeAlias = Compare | Range | OneOf | Flag | CompareDate | WithinLast


@dataclass(frozen=True, slots=True)
class MissingOr(Node):
    """`spend is missing or at most 10`"""

    comparison: Comparison

    @property
    def column(self) -> str:
        return self.comparison.column


Clause: TypeAlias = Comparison | Missing | MissingOr


# Connectives.


@dataclass(frozen=True, slots=True)
class Not(Node):
    """The exact complement. `is not` and `!=` parse to this."""

    operand: Condition


@dataclass(frozen=True, slots=True)
class _Chain(Node):
    operands: tuple[Condition, ...]

    def __post_init__(self) -> None:
        # (A and B) and C is the same sentence as A and B and C, so it is the same tree.
        flat: list[Condition] = []
        for operand in self.operands:
            if isinstance(operand, _Chain) and type(operand) is type(self):
                flat += operand.operands
            else:
                flat.append(operand)
        object.__setattr__(self, "operands", tuple(flat))


class And(_Chain):
    __slots__ = ()


class Or(_Chain):
    __slots__ = ()


@dataclass(frozen=True, slots=True)
class Xor(Node):
    left: Condition
    right: Condition


@dataclass(frozen=True, slots=True)
class Phrase(Node):
    """A use of a defined phrase, holding what it means. Its `otherwise` wording parses to `Not(Phrase)`.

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
    """`...` in a template: a place for search to fill. No policy holds one."""


Condition: TypeAlias = Clause | Not | And | Or | Xor | Phrase | Constant | Hole


# Statements.


@dataclass(frozen=True, slots=True)
class Target(Node):
    """`Target a customer with a promotion if ...`; `noun` keeps its article."""

    condition: Condition
    noun: str = "a customer"
    offer: str | None = None


@dataclass(frozen=True, slots=True)
class Rule(Node):
    """`send "Catalog" if ...`; an action of `None` is `send nothing`."""

    action: str | None
    condition: Condition


@dataclass(frozen=True, slots=True)
class Send(Node):
    """The first rule that holds names the action. With no rules, everyone gets `otherwise`."""

    rules: tuple[Rule, ...]
    otherwise: str | None = None


Sentence: TypeAlias = Target | Send


@dataclass(frozen=True, slots=True)
class Never(Node):
    condition: Condition


@dataclass(frozen=True, slots=True)
class Define(Node):
    phrase: str
    meaning: Condition
    otherwise: str | None = None


@dataclass(frozen=True, slots=True)
class Call(Node):
    """Other words for a column. Clauses hold the column's own name, whichever was written."""

    column: str
    words: str
    unit: str | None = None


@dataclass(frozen=True, slots=True)
class Treat(Node):
    """`Treat -999 as missing in age, income.`; no columns means every column."""

    value: Decimal | str | date
    columns: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class TreatAsText(Node):
    """`Treat "NA" as text in country.`: a mark that often stands for a blank is a value in these columns."""

    value: str
    columns: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class CountDays(Node):
    """`Count days in "America/Chicago".`: the time zone of today, and of every timestamp's day."""

    zone: str


@dataclass(frozen=True, slots=True)
class Use(Node):
    """`Use "company.vocabulary".`, holding what it adds. Their spans are those of this statement."""

    path: str
    statements: tuple[Statement, ...] = ()


@dataclass(frozen=True, slots=True)
class Example(Node):
    """A customer's cells (`None` is a blank) and the decision that the author expects.

    In a "Send" policy, `action` may say which action a targeted customer gets.
    """

    cells: tuple[tuple[str, Value | None], ...]
    targeted: bool
    action: str | None = None


# What a vocabulary may hold, and so what a found policy carries beside its sentence.
Standing: TypeAlias = Never | Define | Call | Treat | TreatAsText | CountDays
Statement: TypeAlias = Target | Send | Standing | Use | Example

_S = TypeVar("_S", bound=Statement)


@dataclass(frozen=True, slots=True)
class Document:
    """The statements of one file, in order. A policy has one `Target` or `Send`; a vocabulary has none."""

    statements: tuple[Statement, ...]

    def all(self, kind: type[_S]) -> tuple[_S, ...]:
        return tuple(statement for statement in self.in_force if isinstance(statement, kind))

    @property
    def in_force(self) -> tuple[Statement, ...]:
        """The statements, with those that each `Use` adds in its place."""
        return tuple(
            statement
            for written in self.statements
            for statement in (written.statements if isinstance(written, Use) else (written,))
        )

    @property
    def zone(self) -> str | None:
        return next((statement.zone for statement in self.all(CountDays)), None)

    @property
    def sentences(self) -> tuple[Sentence, ...]:
        return tuple(statement for statement in self.statements if isinstance(statement, Sentence))

    @property
    def sentence(self) -> Sentence:
        return self.sentences[0]

    @property
    def target(self) -> Target:
        return self.all(Target)[0]
