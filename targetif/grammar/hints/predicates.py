"""Error hints for a syntax error in a clause's test, the part after the column's name.

Advice may be followed blindly. So it replaces only the words at fault, which keeps any `not` before them,
and where the language cannot say what was meant, it says so and offers nothing that would parse.
"""

import re

from targetif.grammar.clause_printer import print_name
from targetif.grammar.hints.failure import Failure, Hint, is_typo
from targetif.grammar.hints.subjects import long_name
from targetif.grammar.keywords import CLAUSE_ENDS, NUMBER_WORDS, TESTS, wordings
from targetif.grammar.neutral_words import is_unit

_ADD_COLUMN = "Add a column that holds the answer to the table, and test that."
_PATTERN = f"A policy cannot match part of a text. {_ADD_COLUMN}"
_RANK = f"A policy cannot rank customers, or compare one with the others. {_ADD_COLUMN}"
_OTHER_TIME = (
    "A policy cannot say this: it counts back from today, as in `is within the last 30 days` and `is more "
    "than "
    "6 months ago`, or names a fixed date. " + _ADD_COLUMN
)
_NOT_A_VALUE = (
    "A policy cannot compare a column with another column, or with anything that must be worked out. "
    + _ADD_COLUMN
)
_EXCEPTION = "Put the rest of the condition in parentheses, and write `and not (CONDITION)` after it."

# Words that no clause may hold, wherever they stand in it.
_INEXPRESSIBLE = {
    _OTHER_TIME: "ago next tomorrow yesterday now this current current_date current_timestamp getdate "
    "sysdate interval ytd upcoming recent recently",
    _RANK: "top bottom quintile quartile decile percentile median average mean",
    _PATTERN: "contains contain containing like ilike starts start starting ends end ending begins includes "
    "include matches",
}
_ADVICE = {word: advice for advice, words in _INEXPRESSIBLE.items() for word in words.split()}
# What to write in the place of some words, with when to choose each of several.
_REPLACEMENTS: dict[str, dict[str, str]] = {
    "up to": {"at most": " if the end counts", "below": " if not"},
    "since": {"on or after": " if that day counts", "after": " if not"},
    "until": {"on or before": " if that day counts", "before": " if not"},
    "none of": {"not one of": ""},
    "neither of": {"not one of": ""},
    "positive": {"above 0": ""},
    "negative": {"below 0": ""},
    "unknown": {"missing": " for a blank", '"unknown"': " for that text"},
    "none": {"missing": " for a blank", '"none"': " for that text"},
    "na": {"missing": " for a blank", '"NA"': " for that text"},
    "nan": {"missing": ""},
    "today": {"within the last 0 days": ""},
} | {f"{first} {last}": {"within the last": ""} for first in ("in", "within") for last in ("last", "past")}
_FILLED = frozenset(["known", "present", "exists", "filled", "set", "populated", "provided", "given"])
_OTHER_FORMS = {
    "from": "Write a range with `between` and `and`, which includes both ends.",
    "within": f"Days up to today are `within the last`. A policy cannot measure other spans. {_ADD_COLUMN}",
} | dict.fromkeys(
    ["about", "around", "approximately", "roughly"], "Give the limits, with `between` and `and`."
)
_VALUES = ("text", "numeral")
_SCALES = frozenset(["hundred", "thousand", "million", "billion", "grand", "k", "m", "dozen"])
_CALENDAR = re.compile(
    r"(jan|feb|mar|apr|jun|jul|aug|sep|oct|nov|dec)(uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?|may"
    r"|(mon|tues|wednes|thurs|fri|satur|sun)day|q[1-4]|today|last|past|week(end|day)?|month|quarter|year"
)


def shorthand(failure: Failure) -> Hint:
    """The problem and advice for shorthand that the language lacks, such as `and/or` or `10 < spend`."""
    keys, at = failure.lexer.keys, failure.token.first
    if keys[at - 1 : at + 2] == ["and", "/", "or"]:
        return "`and/or` is not a connective.", "Write `or`, which includes both."
    if failure.before == "NUMBER" and failure.key.isdigit():
        return "A number cannot hold a space.", "Write one number without it, or put `or` between two."
    if failure.key == "either" and failure.before == "IS":
        return "`either` is for two whole clauses.", "Leave it out: `or` alone lists a column's values."
    is_number_first = "PHRASE" in failure.accepted and failure.piece.kind == "numeral"
    if is_number_first and keys[at + 1] in ("<", "<=", ">", ">="):
        advice = "Put the column first, and turn the sign round: `10 < spend` is `spend is above 10`."
        return "A clause starts with its column.", advice
    is_named_as_test = failure.before == "NAME" and failure.column.lower() in wordings(*TESTS)
    if is_named_as_test and failure.piece.kind != "word":
        return f"`{failure.column}` needs a column before it.", "Start each clause with its column and `is`."
    return None


def unsupported(failure: Failure) -> Hint:
    """The problem and advice if a clause failed on words that the language lacks, such as `contains`."""
    if failure.key in ("unless", "except", "excluding"):
        return f"`{failure.key}` is not part of the language.", _EXCEPTION
    is_in_subject = "PHRASE" in failure.accepted or (failure.before == "NAME" and long_name(failure))
    if failure.name is None or is_in_subject:
        return None
    keys, at = failure.lexer.keys, failure.token.first
    words = keys[at : failure.rest(at)]
    if (word := next(filter(_ADVICE.__contains__, words), None)) and not _is_label(failure):
        return f"`{word}` is not part of the language.", _ADVICE[word]
    if failure.before not in ("IS", "NAME", "NOT", "ALSO", "ONE_OF") or not words:
        return None
    said = ["in", *words] if failure.before == "ONE_OF" else words
    for wording, options in _REPLACEMENTS.items():
        size = len(wording.split())
        takes_value = size > 1 or wording in ("since", "until")
        if " ".join(said[:size]) == wording and (len(said) > size) == takes_value:
            first = at - (failure.before == "ONE_OF")
            after = first + size
            clauses = (f"`{_clause_with(failure, first, after, new)}`{when}" for new, when in options.items())
            return f"`{wording}` is not part of the language.", f"Write {', or '.join(clauses)}."
    if len(words) == 1 and words[0] in _FILLED:
        verb = "is" if failure.before == "NOT" or failure.tokens[-1].value is False else "is not"
        advice = f"To ask whether the cell is blank, write `{failure.column} {verb} missing`."
        return f"`{words[0]}` is not part of the language.", advice
    if words[0] in _OTHER_FORMS:
        return f"`{words[0]}` is not part of the language.", _OTHER_FORMS[words[0]]
    return None


def _clause_with(failure: Failure, first: int, after: int, words: str) -> str:
    """The failed clause's text, with `words` replacing its pieces from index `first` up to `after`."""
    assert failure.name is not None
    lead = failure.words(failure.name.first, first)
    if failure.name.after == first or (failure.name.after + 1 == first and failure.before == "NOT"):
        lead = f"{failure.column} is{' not' if failure.before == 'NOT' else ''}"
    end, keys, pieces = after, failure.lexer.keys, failure.lexer.pieces
    while keys[end := failure.rest(end)] == "," and pieces[end + 1].kind in _VALUES:
        end += 1
    return " ".join([lead, words, *([failure.words(after, end)] if end > after else [])])


def _is_label(failure: Failure) -> bool:
    """Whether the rest of the failed clause looks like a text value without quotes, such as New York."""
    pieces = failure.lexer.pieces[failure.token.first : failure.rest(failure.token.first)]
    is_wordy = all(word.kind == "word" and "_" not in word.key for word in pieces)
    if not pieces or not is_wordy or any(_CALENDAR.fullmatch(word.key) for word in pieces):
        return False
    if len(pieces) == 1:
        # After a sign, a word in small letters is how SQL names another column.
        if pieces[0].text.islower() and failure.lexer.pieces[failure.token.first - 1].kind == "mark":
            return False
        return pieces[0].key not in _ADVICE and failure.lexer.keys.count(pieces[0].key) == 1
    return all(word.text.istitle() for word in pieces) and pieces[0].key not in _ADVICE


def bad_value(failure: Failure) -> Hint:
    if "NUMBER" not in failure.accepted or failure.key in CLAUSE_ENDS:
        return None
    if failure.piece.kind not in ("word", "name"):
        return None
    first, after = failure.token.first, failure.rest(failure.token.first)
    words, keys = failure.words(first, after), failure.lexer.keys[first:after]
    if failure.key in NUMBER_WORDS and keys[1:2] != ["of"]:
        is_whole = len(keys) == 1 or (failure.before == "WITHIN" and keys[1] in wordings("DAYS"))
        advice = f"Write `{NUMBER_WORDS.index(failure.key)}`." if is_whole else "Write the whole number so."
        return "Numbers are written in digits.", advice
    if failure.key == "date" and failure.lexer.pieces[first + 1].kind == "text":
        return f"`{failure.piece.text}` is not part of the language.", "Write the date alone, without quotes."
    if failure.before == "WITHIN":
        advice = "Give a number of hours, days, weeks, months or years. They are counted back from today."
        return f"`{words}` is not a number and a unit.", advice
    if any(map(_CALENDAR.fullmatch, keys)):
        return f"`{words}` is not a fixed date.", f"A date is written as `2024-01-31`. {_OTHER_TIME}"
    if failure.before in ("RELATION", "WHEN", "BETWEEN"):
        return f"`{words}` is not a number or a date.", _NOT_A_VALUE
    if values := [at for at in range(first, after) if failure.lexer.pieces[at].kind in ("numeral", "text")]:
        typed = failure.words(first, values[0])
        if len(close := [test for test in wordings(*TESTS) if is_typo(typed.lower(), test)]) == 1:
            return f"`{typed}` is not a comparison.", f"Did you mean `{close[0]}`?"
        return None
    if _is_label(failure) and failure.name and failure.before != "ONE_OF":
        clause = _clause_with(failure, first, after, f'"{words}"')
        return "Text goes in quotes.", f"If the cells hold that text, write `{clause}`."
    advice = f"Quotes are for text that the cells hold, word for word. {_NOT_A_VALUE}"
    return f"`{words}` is not a value.", advice


def unknown_unit(failure: Failure) -> Hint:
    if failure.before != "NUMBER" or failure.piece.kind == "numeral" or "DAYS" in failure.accepted:
        return None
    if failure.key in CLAUSE_ENDS or (failure.piece.kind != "word" and failure.key != "%"):
        return None
    unit, at = failure.piece.text, failure.token.first
    if failure.key in _SCALES or failure.key.removesuffix("s") in _SCALES:
        return f"`{unit}` is not part of a number.", "Write the whole number in digits."
    if failure.key in ("to", "through", "thru"):
        return f"`{unit}` is not part of the language.", "Write a range with `between` and `and`."
    if failure.rest(at) > at + 1 or not is_unit(unit):
        problem = f"`{failure.words(at, failure.rest(at))}` cannot follow a number."
        return problem, "A clause ends with its value. Each further condition needs a column of its own."
    name = print_name(failure.name.value) if failure.name else "spend"
    return (
        f"`{unit}` is not a known unit of {failure.column}.",
        f'If the column is in {unit}, add `Call {name} "{name.strip("`")}", in {unit}.` '
        "Otherwise convert the number to the column's own unit, and write it alone.",
    )
