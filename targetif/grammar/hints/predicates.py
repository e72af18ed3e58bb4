"""Hints about what a clause says of its column."""

from difflib import get_close_matches

from targetif.grammar.hints.failure import Failure, Hint
from targetif.grammar.hints.subjects import long_name
from targetif.grammar.spelling import print_name
from targetif.grammar.wording import CLAUSE_ENDS, TESTS, wordings

# {0} and {1} stand for the numbers or dates that the author wrote.
_UNSUPPORTED = {
    "unless": "Write `, and not (CONDITION)`, or add `Never target anyone if CONDITION.`",
    "except": "Write `, and not (CONDITION)`, or add `Never target anyone if CONDITION.`",
    "contains": 'Text is compared whole. List the values: `is one of "a", "b"`.',
    "up": "Say whether the end counts: `is at most {0}` or `is below {0}`.",
    "since": "Say whether that day counts: `is on or after {0}` or `is after {0}`.",
    "until": "Say whether that day counts: `is on or before {0}` or `is before {0}`.",
    "from": "Write `is between {0} and {1}`, which includes both ends.",
    "about": "Give the limits, as in `is between 90 and 110`.",
    "ago": "Count in days: `is within the last N days`, or `is not within the last N days`.",
    "within": "Write `is within the last {0} days`.",
    "today": "Write `is within the last 0 days`.",
    "positive": "Write `is above 0`.",
    "negative": "Write `is below 0`.",
    "known": "Write `is not missing`.",
    "unknown": 'Write `is missing` for a blank, or `is "unknown"` for that text.',
}
_ALIKE = {
    "contains": ("like", "starts", "ends", "begins", "includes", "matches"),
    "about": ("around", "approximately", "roughly", "near"),
    "until": ("by", "through"),
    "from": ("to",),
    "known": ("present", "exists", "filled"),
    "unknown": ("na", "nan", "none"),
}
_UNSUPPORTED |= {word: _UNSUPPORTED[like] for like, words in _ALIKE.items() for word in words}
_NUMBER_WORDS = "zero one two three four five six seven eight nine ten".split()  # noqa: SIM905


def shorthand(failure: Failure) -> Hint:
    """Forms from mathematics and from speech that leave a column or a connective unsaid."""
    keys, at, tokens = failure.lexer.keys, failure.token.first, failure.tokens
    if keys[at - 1 : at + 2] == ["and", "/", "or"]:
        return "`and/or` is not a connective.", "Write `or`, which includes both."
    if failure.before == "NUMBER" and failure.key.isdigit():
        return "A number cannot hold a space.", f"Write `{tokens[-1].text}{failure.key}`."
    if failure.key == "either" and failure.before == "IS":
        return "`either` is for two whole clauses.", f'Write `{failure.column} is one of "a", "b"`.'
    if (
        "PHRASE" in failure.accepted
        and failure.piece.kind == "numeral"
        and keys[at + 1] in ("<", "<=", ">", ">=")
    ):
        return (
            "A clause starts with its column.",
            "Write `spend is above 10`, or `spend is above 10 but below 20`.",
        )
    if (
        failure.before == "NAME"
        and failure.column.lower() in wordings(*TESTS)
        and failure.piece.kind != "word"
    ):
        names = [earlier.text for earlier in tokens[:-1] if earlier.type == "NAME"] or ["spend"]
        verb = "is not" if tokens[-2].type == "NOT" else "is"
        advice = f"Write `{names[-1]} {verb} {failure.column} {failure.piece.text}`."
        return f"`{failure.column}` needs a column before it.", advice
    return None


def unsupported(failure: Failure) -> Hint:
    keys, at = failure.lexer.keys, failure.token.first
    key = "ago" if "ago" in keys[at : failure.rest(at)] else failure.key
    if key in _UNSUPPORTED and not (failure.before == "NAME" and long_name(failure)):
        clause = failure.lexer.pieces[failure.name.first if failure.name else at : failure.rest(at)]
        values = [piece.text for piece in clause if piece.kind == "numeral"]
        return f"`{key}` is not part of the language.", _UNSUPPORTED[key].format(*values, "N", "M")
    return None


def bad_value(failure: Failure) -> Hint:
    if "NUMBER" not in failure.accepted or failure.piece.kind != "word" or failure.key in CLAUSE_ENDS:
        return None
    first, after = failure.token.first, failure.rest(failure.token.first)
    words = failure.words(first, after)
    if failure.key in _NUMBER_WORDS and failure.lexer.keys[first + 1] != "of":
        return "Numbers are written in digits.", f"Write `{_NUMBER_WORDS.index(failure.key)}`."
    if failure.before in ("RELATION", "WHEN", "BETWEEN", "WITHIN"):
        example = (
            "2024-01-31" if failure.before == "WHEN" else "30 days" if failure.before == "WITHIN" else "10"
        )
        advice = f"Write a fixed value, as in `{failure.column} is {failure.tokens[-1].text} {example}`."
        return f"`{words}` is not a number or a date.", advice
    values = [at for at in range(first, after) if failure.lexer.pieces[at].kind in ("numeral", "text")]
    if values:
        close = get_close_matches(failure.words(first, values[0]).lower(), wordings(*TESTS), 1)
        if close:
            suggestion = f"{failure.column} is {close[0]} {failure.words(values[0], after)}"
            return (
                f"`{failure.words(first, values[0])}` is not a comparison.",
                f"Did you mean `{suggestion}`?",
            )
        return None
    said = failure.words(failure.name.first, first) if failure.name else ""
    return "Text goes in quotes.", f'Write `{said} "{words}"`.'


def unknown_unit(failure: Failure) -> Hint:
    if failure.before != "NUMBER" or failure.piece.kind == "numeral" or "DAYS" in failure.accepted:
        return None
    if failure.key in CLAUSE_ENDS or (failure.piece.kind != "word" and failure.key != "%"):
        return None
    unit, number = failure.piece.text, failure.tokens[-1].text
    if failure.lexer.keys[failure.token.first + 1] == "is":
        return None
    return (
        f"`{unit}` is not a known unit of {failure.column}.",
        f"Write `{number}` alone, in the column's own unit. To allow the word, add "
        f'`Call {print_name(failure.name.value) if failure.name else "spend"} "WORDS", in {unit}.`',
    )
