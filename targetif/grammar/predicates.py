"""Turn what is said about one column (`is missing or at most 10`) into a clause."""

import re
from collections.abc import Sequence
from datetime import date
from decimal import Decimal
from typing import Any, NamedTuple

from targetif.grammar import nodes
from targetif.grammar.event_words import period
from targetif.grammar.lexer import Token, field_spans
from targetif.grammar.nodes import Comparison, Condition, Operand, Period, Span
from targetif.grammar.scanner import as_date
from targetif.grammar.source import ParseError

_LOWER, _UPPER = (">", ">="), ("<", "<=")
_LISTS = ("one of", "listed")
_EQUALITIES = ("=", "exactly", *_LISTS)
_FILE_NAME = re.compile(r".+\.(csv|tsv|txt|xlsx?|parquet|json|list|gz|zip)", re.IGNORECASE)
# Digits that could be several codes with no space after their commas.
_RUN_OF_CODES = re.compile(r"\d{3}(,[1-9]\d\d)+")
# With any other, `above 90 days ago` could mean longer ago, or after that day.
_AGE_WORDS = re.compile(r"(no )?(more|less|fewer) than|over|under|at (least|most)")


class WrittenTest(NamedTuple):
    """One test as it was written, such as `at most 10`. `token` is the one that `value` was read from.

    `how` is a sign such as `<=`, or `one of`, `listed` (in brackets), `exactly`, `within` or `missing`. A
    sign with a `Period` for its value compares a date's age.
    """

    how: str
    value: Any
    token: Token
    start: int
    end: int


class Predicate(NamedTuple):
    """The tests that one clause makes of its column, and the AND, OR or COMMA between each pair."""

    tests: list[WrittenTest]
    joiners: list[str]


def relation(how: str, word: Token, value: Token) -> WrittenTest:
    """The comparison written as `word` and `value`, such as `above 10`. `how` is its sign, such as `>`."""
    source, limit = word.source, value.value
    if isinstance(limit, str):
        limit = as_date(limit)
    if word.type == "WHEN" and not isinstance(limit, date):
        advice = "Write a whole date, as year-month-day. Numbers are compared with `above` and `below`."
        raise source.error(value, f"`{word.text}` compares dates.", advice)
    if isinstance(limit, date) and word.text.lower().endswith(("older", "younger")):
        advice = f"Write `on or before {limit}` for earlier dates, or `on or after {limit}` for later ones."
        raise source.error(word, f"`{word.text}` is for ages, not dates.", advice, "ambiguous")
    if limit is None:
        advice = "Write a number without quotes, or a date as year-month-day. Text can only be listed."
        raise source.error(value, "Text has no order.", advice)
    return WrittenTest(how, limit, value, min(word.start, value.start), max(word.end, value.end))


def within(word: Token, count: Token, unit: Token) -> WrittenTest:
    span = period(count.value, unit.value, count, word.source)
    return WrittenTest("within", span, count, word.start, unit.end)


def ago(how: str, word: Token, count: Token, unit: Token) -> WrittenTest:
    """The test written as `more than 90 days ago`, or one end of a `between`. `how` is its sign."""
    if word.type == "RELATION" and not _AGE_WORDS.fullmatch(word.text.lower()):
        advice = (
            "Write `more than` or `at least` for earlier dates, and `less than` or `at most` for later ones."
        )
        problem = f"`{word.text}` could compare the date, or how long ago it was."
        raise word.source.error(word, problem, advice, "ambiguous")
    return WrittenTest(how, period(count.value, unit.value, count, word.source), count, word.start, unit.end)


def operand_of(name: Token) -> Operand:
    if isinstance(name.value, nodes.Aggregate):
        return name.value
    return nodes.ColumnRef(name.value, span=name.span)


def build(name: Token, predicate: Predicate, span: Span, *, negative: bool) -> Condition:
    """The condition for the tests in `predicate` on the column `name`. It is usually one clause.

    A list or a range of dates has no node of its own, so it becomes several. `negative` says that
    the verb was `is not`, which restricts the tests allowed; the caller does the negating.
    """
    tests, joiners = predicate
    blanks = [at for at, test in enumerate(tests) if test.how == "missing"]
    if not blanks:
        return _present(name, predicate, span, negative)
    if len(tests) == 1:
        return nodes.Missing(operand_of(name), span=span)
    at = blanks[0]
    if negative and "AND" in joiners:
        raise _separate(name, predicate, negative)
    if negative:
        problem = "`is not` could cover one side of `or`, or both."
        advice = f"To rule out both, write `{name.text} is neither missing nor ...`. Otherwise name it twice."
        raise name.source.error(span, problem, advice, "ambiguous")
    if len(blanks) > 1 or 0 < at < len(joiners) or joiners[at and -1] == "AND":
        raise _separate(name, predicate, negative)
    others = Predicate(tests[1:], joiners[1:]) if at == 0 else Predicate(tests[:-1], joiners[:-1])
    present = _present(name, others, span, negative)
    if isinstance(present, Comparison):
        return nodes.MissingOr(present, span=span)
    return nodes.Or((nodes.Missing(operand_of(name), span=span), present), span=span)


def _present(name: Token, predicate: Predicate, span: Span, negative: bool) -> Condition:
    tests, joiners = predicate
    first = tests[0]
    if all(test.how in _EQUALITIES for test in tests) and ("AND" not in joiners or first.how in _LISTS):
        return _alternatives(name, tests, span)
    operand = operand_of(name)
    if len(tests) == 1:
        return _single(operand, first, span)
    if joiners == ["AND"]:
        low, high = tests if first.how in _LOWER else reversed(tests)
        if low.how in _LOWER and high.how in _UPPER:
            _refuse_mixed(name, tests)
            if isinstance(low.value, Decimal):
                ends, spans = (low.how == ">=", high.how == "<="), field_spans(low=low.token, high=high.token)
                return nodes.Range(operand, low.value, high.value, *ends, span=span, field_spans=spans)
            return nodes.And((_single(operand, low, span), _single(operand, high, span)), span=span)
    raise _separate(name, predicate, negative)


def _alternatives(name: Token, tests: Sequence[WrittenTest], span: Span) -> Condition:
    _refuse_mixed(name, tests)
    first = tests[0]
    _doubt_name_of_list(tests)
    if isinstance(first.value, str):
        for test in tests:
            if test.token.text[0] == "'" and as_date(test.value) and first.how != "exactly":
                advice = f"Write {test.value} without quotes. To match those very letters, use double quotes."
                name.source.doubt(test.token, "In SQL this is a date, but here it would be text.", advice)
        if any(test.how == "exactly" for test in tests) and first.how != "exactly":
            advice = "Put `exactly` before the whole list, or give each kind of match a clause of its own."
            raise name.source.error(tests[-1], "`exactly` is for all of a list or none of it.", advice)
        values = tuple(test.value for test in tests)
        spans = field_spans(values=[test.token for test in tests])
        return nodes.OneOf(operand_of(name), values, first.how == "exactly", span=span, field_spans=spans)
    for test in tests:
        written = test.token.text
        problem = f"{written} could be one number or several."
        advice = "Write each number without commas, and put a space after the commas between them."
        if "," in written and first.how in _LISTS:
            raise name.source.error(test.token, problem, advice, "ambiguous")
        if "," in written and written[0].isdigit() and (len(tests) > 1 or _RUN_OF_CODES.fullmatch(written)):
            name.source.doubt(test.token, problem, advice)
    if isinstance(first.value, Decimal) and len(tests) > 1:
        spans = field_spans(values=[test.token for test in tests])
        return nodes.OneOfNumbers(
            operand_of(name), tuple(test.value for test in tests), span=span, field_spans=spans
        )
    options = tuple(_single(operand_of(name), test, span) for test in tests)
    return options[0] if len(options) == 1 else nodes.Or(options, span=span)


def _doubt_name_of_list(tests: Sequence[WrittenTest]) -> None:
    """Flag `is in "suppression.csv"` as ambiguous: the text more likely names a list than a value."""
    first, source = tests[0], tests[0].token.source
    if first.how not in _LISTS:
        return
    elsewhere = "A policy cannot look in a file or another table: join that list on as a yes/no column."
    files = [test for test in tests if isinstance(test.value, str) and _FILE_NAME.fullmatch(test.value)]
    is_in = first.how == "one of" and "of" not in source.words(first.start, first.token.start).lower()
    # Search writes several values after `one of`, and they may be a column's file names.
    if files and (is_in or first.how == "listed" or (first.how == "one of" and len(tests) == 1)):
        problem = "This names a file, but the cell would be compared with the name."
        source.doubt(files[0].token, problem, elsewhere)
    elif is_in and len(tests) == 1:
        other = elsewhere if isinstance(first.value, str) else "For a span, give its ends with `between`."
        advice = f"For one value, leave out `in`. {other}"
        source.doubt(first, "This could be the name of a list, or the one value in it.", advice)


def _single(operand: Operand, test: WrittenTest, span: Span) -> Comparison:
    if isinstance(test.value, Period):
        sign: Any = "<=" if test.how == "within" else test.how
        if (sign, test.value.unit) == ("<=", "day"):
            return nodes.WithinLast(
                operand, test.value.length, span=span, field_spans=field_spans(days=test.token)
            )
        return nodes.Ago(operand, sign, test.value, span=span, field_spans=field_spans(period=test.token))
    if isinstance(test.value, bool):
        return nodes.Flag(operand, test.value, span=span, field_spans={"value": [test.token.span]})
    how: Any = "=" if test.how in _EQUALITIES else test.how
    if isinstance(test.value, date):
        return nodes.CompareDate(operand, how, test.value, span=span, field_spans={"day": [test.token.span]})
    return nodes.Compare(operand, how, test.value, span=span, field_spans={"value": [test.token.span]})


def _refuse_mixed(name: Token, tests: Sequence[WrittenTest]) -> None:
    for test in tests[1:]:
        if type(test.value) is not type(tests[0].value):
            problem = f"{tests[0].token.text} and {test.token.text} are different types of value."
            advice = "Write them all as numbers, dates, or text in quotes."
            raise name.source.error(test.token, problem, advice)


def _separate(name: Token, predicate: Predicate, negative: bool) -> ParseError:
    tests, joiners = predicate
    last = name.source.words(tests[-1].start, tests[-1].end)
    if all(test.how == "missing" for test in tests):
        advice = "Keep one of them: `missing` covers every kind of blank."
    elif all(test.how in _EQUALITIES for test in tests):
        advice = "A cell holds one value. To list several, write `or` in the place of `and`."
    elif negative:
        advice = f"Name the column in each clause, with `{name.text} is` or `{name.text} is not` for each."
    elif len(joiners) == 1:
        advice = f"Name the column again, `{name.text} is {last}`, and put the two clauses in parentheses."
    else:
        advice = f"Name the column in each clause, as in `{name.text} is {last}`."
    return name.source.error(tests[-1], "This does not fit in one clause with what comes before it.", advice)
