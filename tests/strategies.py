"""The one Hypothesis strategy for syntax trees, shared by the parser's tests and every back end's.

A `Schema` says which columns of each kind exist and which values clauses compare them with. Pass your
own to `clauses`, `conditions` or `documents` to match a table.
"""

from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from targetif.grammar import nodes, walk
from targetif.grammar.clause_printer import can_write

RELATIONS = st.sampled_from(["=", ">", ">=", "<", "<="])
AS_OF = date(2024, 3, 1)
NUMBERS = [Decimal(text) for text in ["-5", "0", "0.0000014", "0.1", "1", "2", "129.99", "9007199254740993"]]
TEXTS = ["Web", "web", " Phone ", "O'Fallon", '"; DROP TABLE', "Größe", "NA", "02134", "a\\b", "<script>"]
DAYS = [date(2023, 12, 31), date(2024, 1, 31), date(2024, 2, 29), AS_OF]


@dataclass(frozen=True, eq=False)
class Schema:
    numbers: tuple = ("spend", "30d")
    texts: tuple = ("channel", "terms and conditions")
    flags: tuple = ("newbie", "True")
    dates: tuple = ("order",)
    number_values: st.SearchStrategy = field(default_factory=lambda: st.sampled_from(NUMBERS))
    text_values: st.SearchStrategy = field(default_factory=lambda: st.sampled_from(TEXTS))
    date_values: st.SearchStrategy = field(default_factory=lambda: st.sampled_from(DAYS))
    day_counts: st.SearchStrategy = field(default_factory=lambda: st.sampled_from([0, 1, 30, 61]))

    @property
    def columns(self):
        return self.numbers + self.texts + self.flags + self.dates


TYPICAL = Schema()
# For the printer and parser: columns named like the language's own words, and any value at all.
_AWKWARD = (
    *("or", "not", "missing", "over", "older", "between", "the", "her", "she", "days", "more", "on", "one"),
    *("target", "call", "define", "otherwise", "in", "exactly", "equals", "last", "inclusive", "no", "as"),
    *("a`b", 'a"b', "a.b", "# c", " padded ", "Größe", "2024", "x,y", "“curly”", "", "are", "up", "it's"),
)
HOSTILE = Schema(
    _AWKWARD,
    _AWKWARD,
    _AWKWARD,
    _AWKWARD,
    st.decimals(-(10**20), 10**20, places=3) | st.sampled_from([*NUMBERS, Decimal("1E+3"), Decimal("-0")]),
    st.text(max_size=8).filter(str.strip).filter(can_write)
    | st.sampled_from([*TEXTS, "2024-01-31", "“”", ". # `"]),
    st.dates(),
    st.integers(0, 4000),
)


def _operands(columns):
    return st.sampled_from(list(map(nodes.ColumnRef, columns)))


def comparisons(schema=TYPICAL):
    options = []
    if schema.numbers:
        column, value = _operands(schema.numbers), schema.number_values
        options.append(st.builds(nodes.Compare, column, RELATIONS, value))
        ends = st.tuples(value, value).map(sorted) | st.tuples(value, value)
        options.append(st.builds(_range, column, ends, st.booleans(), st.booleans()))
        options.append(
            st.builds(nodes.OneOfNumbers, column, st.lists(value, min_size=2, max_size=3).map(tuple))
        )
    if schema.texts:
        values = st.lists(schema.text_values, min_size=1, max_size=3).map(tuple)
        options.append(st.builds(nodes.OneOf, _operands(schema.texts), values, st.booleans()))
    if schema.flags:
        options.append(st.builds(nodes.Flag, _operands(schema.flags), st.booleans()))
    if schema.dates:
        column = _operands(schema.dates)
        options.append(st.builds(nodes.CompareDate, column, RELATIONS, schema.date_values))
        options.append(st.builds(nodes.WithinLast, column, schema.day_counts))
    return st.one_of(options)


def _range(column, ends, includes_low, includes_high):
    return nodes.Range(column, *ends, includes_low, includes_high)


@cache
def clauses(schema=TYPICAL):
    comparison = comparisons(schema)
    missing = st.builds(nodes.Missing, _operands(schema.columns))
    return st.one_of(comparison, st.builds(nodes.MissingOr, comparison), missing)


def _checklist(count, parts):
    return nodes.AtLeast(min(count, len(parts)), tuple(parts))


@cache
def conditions(schema=TYPICAL, max_clauses=6):
    """Any formula."""

    def extend(inner):
        operands = st.lists(inner, min_size=2, max_size=3).map(tuple)
        return st.one_of(
            st.builds(nodes.And, operands),
            st.builds(nodes.Or, operands),
            st.builds(nodes.Not, inner),
            st.builds(nodes.Xor, inner, inner),
            st.builds(_checklist, st.sampled_from([2, 2, 1, 3]), st.lists(inner, min_size=2, max_size=4)),
        )

    return st.recursive(clauses(schema), extend, max_leaves=max_clauses)


@st.composite
def sentences(draw, schema=TYPICAL, max_clauses=5):
    """The left-to-right sentences that search covers."""
    literal = clauses(schema) | st.builds(nodes.Not, clauses(schema))
    sentence = draw(literal)
    for _ in range(draw(st.integers(0, max_clauses - 1))):
        connective, operands = (
            draw(st.sampled_from([nodes.And, nodes.Or, nodes.Xor])),
            (sentence, draw(literal)),
        )
        sentence = connective(*operands) if connective is nodes.Xor else connective(operands)
    return sentence


_PHRASES = [
    ("lives in St. Louis", "does not live in St. Louis"),
    ("research and development", None),
    ("is over 65", "isn't over 65"),
    ("spent $1,000 or more (net)", None),
]


ACTIONS = ["Mens E-Mail", "=10% off", 'it\'s "<b>"; a\\', "Größe. Send", "True"]


@st.composite
def documents(draw, schema=TYPICAL, max_clauses=6, kinds=(nodes.Target, nodes.Send)):
    """A policy, perhaps with phrases, other words for a column, missing-value codes and `Never` rules."""
    statements, phrases = [], []

    def with_phrases(condition):
        if phrases and isinstance(condition, nodes.Clause):
            return draw(st.sampled_from([condition, condition, *phrases]))
        return walk.rebuild(condition, with_phrases)

    def condition(size):
        return with_phrases(draw(conditions(schema, size)))

    for text, otherwise in draw(st.lists(st.sampled_from(_PHRASES), max_size=2, unique=True)):
        meaning = condition(2)
        statements.append(nodes.Define(text, meaning, otherwise))
        phrases.append(nodes.Phrase(text, meaning))
    if schema.numbers and draw(st.booleans()):
        unit = draw(st.sampled_from([None, "days", "dollars", "%"]))
        statements.append(nodes.Call(schema.numbers[0], "the amount of gifts and toys", unit))
    if schema.numbers and draw(st.booleans()):
        where = draw(st.sampled_from([(), schema.numbers[:1], schema.numbers[:2]]))
        statements.append(nodes.Treat(draw(schema.number_values), where))
    if schema.texts and draw(st.booleans()):
        statements.append(nodes.Treat(draw(schema.text_values), schema.texts[:1]))
    if schema.dates and draw(st.integers(0, 3)) == 3:
        statements.append(nodes.CountDays(draw(st.sampled_from(["UTC", "Australia/Sydney"]))))
    if len(schema.texts) > 1 and schema.texts[1] not in schema.numbers and draw(st.integers(0, 3)) == 3:
        statements.append(nodes.TreatAsText("NA", schema.texts[1:2]))
    if draw(st.sampled_from(kinds)) is nodes.Send:
        actions = st.sampled_from([*ACTIONS[: draw(st.integers(1, len(ACTIONS)))], None])
        count = draw(st.sampled_from([2, 1, 3, 2, 3, 4, 0]))
        rules = [nodes.Rule(draw(actions), condition(max(1, max_clauses // count))) for _ in range(count)]
        statements.append(nodes.Send(tuple(rules), draw(actions)))
    elif draw(st.integers(0, 15)) == 15:
        statements.append(nodes.Target(nodes.Constant(draw(st.booleans()))))
    else:
        offer = draw(st.sampled_from([None, "a $5.00 coupon"]))
        statements.append(nodes.Target(condition(max_clauses), offer=offer))
    statements += [nodes.Never(condition(2)) for _ in range(draw(st.integers(0, 2)))]
    return nodes.Document(tuple(statements))


def quick_and_thorough(examples, *strategies):
    """Like `given`, with a second run of fifteen times the examples among the slow tests."""

    def decorate(check):
        @pytest.mark.parametrize("count", [examples, pytest.param(15 * examples, marks=pytest.mark.slow)])
        def test(count):
            settings(max_examples=count)(given(*strategies)(check))()

        return test

    return decorate
