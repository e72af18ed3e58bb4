"""How names, values and single clauses are written."""

from collections.abc import Sequence
from datetime import date
from decimal import Decimal

from targetif.errors import PolicyError
from targetif.grammar import nodes
from targetif.grammar.keywords import is_plain
from targetif.grammar.nodes import Aggregate, Clause, Operand, Period, Value
from targetif.grammar.scanner import LIKE_THOUSANDS, LINE_BREAK

_NUMBER_RELATIONS = {"=": "", ">": "above ", ">=": "at least ", "<": "below ", "<=": "at most "}
_DATE_RELATIONS = {"=": "on", ">": "after", ">=": "on or after", "<": "before", "<=": "on or before"}
_AGES = {">": "more than", ">=": "at least", "<": "less than"}
CURRENCIES = {"dollars": "$", "euros": "€", "$": "$", "€": "€", "£": "£"}


def can_write(text: str) -> bool:
    """Whether a name or value has no line break, which a policy cannot hold: it would read as a space."""
    return LINE_BREAK.search(text) is None


def visible(text: str) -> str:
    """The text with every character that cannot be seen written as an escape."""
    return "".join(char if char.isprintable() or char == "\xa0" else repr(char)[1:-1] for char in text)


def _quoted(text: str, quote: str) -> str:
    if not can_write(text):
        raise PolicyError(f"A policy cannot hold {text!r}, which has a line break in it. Replace the break.")
    return quote + text.replace(quote, quote * 2) + quote


def print_name(column: str) -> str:
    return column if is_plain(column) else _quoted(column, "`")


def print_operand(operand: Operand) -> str:
    return operand.name if isinstance(operand, Aggregate) else print_name(operand.name)


def singular(unit: str) -> str:
    return unit[:-1] if unit.endswith("s") and len(unit) > 2 else unit


def print_value(value: Value | None, unit: str | None = None) -> str:
    if value is None:
        return "missing"
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, str):
        return _quoted(value, '"')
    if isinstance(value, date):
        return value.isoformat()
    return _amount(value, unit)


def _amount(number: Decimal, unit: str | None) -> str:
    number = number.normalize() if LIKE_THOUSANDS.fullmatch(f"{number:f}") else number
    if unit is None:
        return f"{number:f}"
    if unit in CURRENCIES:
        return f"{'-' if number.is_signed() else ''}{CURRENCIES[unit]}{number.copy_abs():,f}"
    if unit == "%":
        return f"{number:f}%"
    return f"{number:f} {singular(unit) if number == 1 else unit}"


def _amounts(numbers: Sequence[Decimal], unit: str | None) -> str:
    """A list of numbers, with no commas inside them. A unit in words comes once, at the end."""
    each = unit if unit in CURRENCIES or unit == "%" else None
    written = [*(_amount(number, each) for number in numbers[:-1]), _amount(numbers[-1], unit)]
    return ", ".join(amount.replace(",", "") for amount in written)


def print_predicate(clause: Clause, unit: str | None = None, *, negated: bool = False) -> str:
    """A clause in English without its column's name, as in `is not above 10`. Numbers carry `unit`."""
    if not negated:
        return f"is {_test(clause, unit)}"
    # A bare `is not` would be read as covering only the first half of these two.
    if isinstance(clause, nodes.MissingOr):
        return f"is neither missing nor {_test(clause.comparison, unit)}"
    if isinstance(clause, nodes.Range) and not is_between(clause):
        return "is not both {} and {}".format(*_ends(clause, unit))
    return f"is not {_test(clause, unit)}"


def is_between(clause: nodes.Range) -> bool:
    return clause.includes_low and clause.includes_high and clause.low <= clause.high


def _ends(clause: nodes.Range, unit: str | None) -> tuple[str, str]:
    low = _NUMBER_RELATIONS[">=" if clause.includes_low else ">"] + _amount(clause.low, unit)
    high = _NUMBER_RELATIONS["<=" if clause.includes_high else "<"] + _amount(clause.high, unit)
    return low, high


def _test(clause: Clause, unit: str | None) -> str:
    match clause:
        case nodes.Compare(_, relation, value):
            return _NUMBER_RELATIONS[relation] + _amount(value, unit)
        case nodes.Range(_, low, high) if is_between(clause):
            return f"between {_amount(low, unit)} and {_amount(high, unit)}"
        case nodes.Range():
            return " but ".join(_ends(clause, unit))
        case nodes.OneOf(_, values, exact):
            lead = ("exactly " if exact else "") + ("one of " if len(values) > 1 else "")
            return lead + ", ".join(map(print_value, values))
        case nodes.OneOfNumbers(_, numbers):
            return "one of " + _amounts(numbers, unit)
        case nodes.Flag(_, truth):
            return print_value(truth)
        case nodes.CompareDate(_, relation, day):
            return f"{_DATE_RELATIONS[relation]} {print_value(day)}"
        case nodes.WithinLast(_, days):
            return f"within the last {_amount(Decimal(days), 'days')}"
        case nodes.Ago(_, "<=", period):
            return f"within the last {print_period(period)}"
        case nodes.Ago(_, relation, period):
            return f"{_AGES.get(relation, 'exactly')} {print_period(period)} ago"
        case nodes.Missing():
            return "missing"
        case nodes.MissingOr(comparison):
            return f"missing or {_test(comparison, unit)}"


def print_period(period: Period) -> str:
    return _amount(Decimal(period.length), f"{period.unit}s")
