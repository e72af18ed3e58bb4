"""What a policy means, one row at a time, in the plainest Python. It shares no code with the back ends."""

import math
import unicodedata
from datetime import date, datetime
from decimal import Decimal, InvalidOperation
from zoneinfo import ZoneInfo

import numpy as np

from targetif.grammar import nodes, walk

RELATIONS = {
    "=": lambda a, b: a == b,
    ">": lambda a, b: a > b,
    ">=": lambda a, b: a >= b,
    "<": lambda a, b: a < b,
    "<=": lambda a, b: a <= b,
}
ANSWERS = {"true": True, "yes": True, "y": True, "false": False, "no": False, "n": False}
MARKS = {"na", "nan", "null", "\\n", "<na>", "#null!", "none"}


def decide(document, row, as_of=None):
    row = {name: as_read(name, cell, document) for name, cell in row.items()}
    row = {name: blanked(name, cell, document.all(nodes.Treat)) for name, cell in row.items()}
    excluded = any(holds(never.condition, row, as_of) for never in document.all(nodes.Never))
    for send in document.all(nodes.Send):
        matches = [rule.action for rule in send.rules if holds(rule.condition, row, as_of)]
        return None if excluded else [*matches, send.otherwise][0]
    return holds(document.sentence.condition, row, as_of) and not excluded


def holds(condition, row, as_of=None):
    match condition:
        case nodes.Constant(value):
            return value
        case nodes.Phrase(_, meaning):
            return holds(meaning, row, as_of)
        case nodes.Not(part):
            return not holds(part, row, as_of)
        case nodes.And(parts):
            return all(holds(part, row, as_of) for part in parts)
        case nodes.Or(parts):
            return any(holds(part, row, as_of) for part in parts)
        case nodes.Xor(left, right):
            return holds(left, row, as_of) != holds(right, row, as_of)
        case nodes.AtLeast(count, parts):
            return len([part for part in parts if holds(part, row, as_of)]) >= count
    cell = value_of(condition.operand, row)
    if cell is None:
        return isinstance(condition, nodes.Missing | nodes.MissingOr)
    match condition:
        case nodes.Missing():
            return False
        case nodes.MissingOr(comparison):
            return holds(comparison, row, as_of)
        case nodes.Compare(_, relation, value) | nodes.CompareDate(_, relation, value):
            return RELATIONS[relation](cell, value)
        case nodes.Range(_, low, high, includes_low, includes_high):
            return low < cell < high or (
                (cell > low or (includes_low and cell == low))
                and (cell < high or (includes_high and cell == high))
            )
        case nodes.OneOf(_, values, exact):
            return cell in values if exact else loosely(cell) in map(loosely, values)
        case nodes.OneOfNumbers(_, values):
            return any(cell == value for value in values)
        case nodes.Flag(_, value):
            return (ANSWERS[loosely(cell)] if isinstance(cell, str) else cell == 1) == value
        case nodes.WithinLast(_, days):
            return 0 <= ((as_of or date.today()) - cell).days <= days
    raise TypeError(condition)


def value_of(operand, row):
    return meaning_of(row[operand.name])


def as_read(name, cell, document):
    """An instant in the policy's zone; a mark as a blank, unless the policy takes it for a value."""
    for statement in document.all(nodes.CountDays):
        if isinstance(cell, datetime) and cell.tzinfo:
            return cell.astimezone(ZoneInfo(statement.zone))
    if not isinstance(cell, str) or loosely(cell) not in MARKS:
        return cell
    values = [treat.value for treat in document.all(nodes.TreatAsText) if name in treat.columns]
    column = nodes.ColumnRef(name)
    nevers = [clause for clause in walk.never_clauses(document) if clause.operand == column]
    clauses = [clause for clause in walk.all_clauses(document) if clause.operand == column]
    asks_for_blanks = any(isinstance(clause, nodes.Missing | nodes.MissingOr) for clause in nevers)
    for clause in nevers if asks_for_blanks else clauses:
        if isinstance(test := walk.when_filled(clause), nodes.OneOf):
            values += test.values
    return cell if loosely(cell) in map(loosely, values) else None


def meaning_of(cell):
    """A number is the decimal that it prints as, and a timestamp is its own calendar day."""
    if isinstance(cell, str):
        return cell if cell.strip() else None
    if isinstance(cell, datetime):
        return cell.date()
    if isinstance(cell, bool | np.bool_):
        return bool(cell)
    if isinstance(cell, int | float | np.number):
        return None if math.isnan(cell) else Decimal(str(cell))
    return cell


def loosely(text):
    letters = unicodedata.normalize("NFC", text.strip())
    return "".join({"ς": "σ"}.get(letter, letter.lower()[0]) for letter in letters)


def blanked(name, cell, treats):
    meant = meaning_of(cell)
    for treat in treats:
        if meant is None or isinstance(meant, bool) or (treat.columns and name not in treat.columns):
            continue
        if isinstance(meant, Decimal):
            try:
                same = meant == Decimal(str(treat.value))
            except InvalidOperation:
                same = False
        else:
            same = loosely(str(meant)) == loosely(str(treat.value))
        if same:
            return None
    return cell
