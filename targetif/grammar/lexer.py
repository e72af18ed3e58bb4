"""Groups scanned words and marks into tokens, by what the parser accepts next and what the file defines."""

import re
from collections.abc import Callable, Container
from decimal import Decimal
from typing import Any

from targetif.grammar import keywords
from targetif.grammar.audience import read_audience
from targetif.grammar.checklist_words import read_quota
from targetif.grammar.clause_printer import CURRENCIES
from targetif.grammar.event_words import EventWords
from targetif.grammar.glossary import Entry, Glossary, name_of, read_unit
from targetif.grammar.keywords import CLAUSE_ENDS, DETERMINERS, KEYWORDS, PRONOUNS, TESTS, VALUE_WORDS
from targetif.grammar.neutral_words import is_unit
from targetif.grammar.nodes import Span
from targetif.grammar.scanner import Piece, read_numeral, unquote
from targetif.grammar.source import Source

_CONNECTIVES = frozenset(["AND", "OR", "COMMA"])
_MONEY: list[tuple[str, ...]] = [(word,) for word in CURRENCIES]


class Token:
    """One token for the parser: its `type`, a terminal of policy.lark, and the `value` that it carries.

    `first` and `after` index the scanned words and marks, and `start` and `end` are offsets in the text.
    `core` has the offsets of the name or value alone, without a pronoun before it or a unit after it.
    """

    __slots__ = ("after", "core", "end", "first", "source", "start", "type", "value")

    def __init__(self, lexer: "Lexer", terminal: str, value: Any, first: int, after: int) -> None:
        self.type, self.value, self.source = terminal, value, lexer.source
        self.first, self.after = first, after
        last = after - 1 if after > first else first
        self.core = self.start, self.end = lexer.pieces[first].start, lexer.pieces[last].end

    def around(self, first: Piece, last: Piece) -> "Token":
        """Narrow the token's `core`, the span of its bare name or value, to `first` through `last`."""
        self.core = first.start, last.end
        return self

    def extended(self, value: Any, end: int) -> "Token":
        """This token with another value, stretched to the offset `end` over the words that qualify it."""
        self.value, self.end, self.core = value, end, (self.start, end)
        return self

    @property
    def text(self) -> str:
        return self.source.words(self.start, self.end)

    @property
    def span(self) -> Span:
        return self.source.span(*self.core)


def field_spans(**tokens: Token | list[Token] | None) -> dict[str, list[Span]]:
    """Map each field's name to the places in the text of the token or tokens that it was read from."""
    lists = ((name, [read] if isinstance(read, Token) else read) for name, read in tokens.items())
    return {name: [token.span for token in read] for name, read in lists if read}


class Lexer:
    """Makes the parser's tokens one at a time. The callback `meaning` resolves each defined phrase."""

    def __init__(
        self, source: Source, pieces: list[Piece], glossary: Glossary, meaning: Callable[[Entry, Token], Any]
    ) -> None:
        self.source, self.pieces, self.glossary, self._meaning = source, pieces, glossary, meaning
        self.keys = [piece.key for piece in pieces]
        self.hidden: Entry | None = None
        self._events = EventWords(pieces, self.keys, glossary, source)

    def token(self, at: int, choices: Container[str], column: str) -> Token:
        """The token at index `at`, given the token types that the parser accepts there (`choices`).

        `column` is the one last named, whose unit a number may carry.
        """
        piece = self.pieces[at]
        if piece.kind == "end":
            return Token(self, "$END", None, at, at)
        if "AUDIENCE" in choices:
            terminal, value, after = read_audience(self.pieces, at, self.source)
            return Token(self, terminal, value, at, after)
        if "UNIT" in choices:
            after, unit = read_unit(self.pieces, at, self.source)
            token = Token(self, "UNIT", unit, at, after)
            if piece.kind != "text" and not is_unit(unit):
                problem = f"`{unit}` could be read as part of a condition, but a unit decides nothing."
                advice = "Write the unit alone, as in `in days`. One that is not a plural goes in quotes."
                self.source.doubt(token, problem, advice)
            return token
        if "PERCENT" in choices and piece.kind == "numeral":
            return self._percent(at)
        if "QUOTA" in choices and (quota := self._quota(at)):
            return quota
        if self.glossary.events and (on_events := self._on_events(at, choices)):
            return on_events
        if "NAME" in choices and (named := self._subject(at, phrases="PHRASE" in choices)):
            return named
        if piece.kind == "text":
            return self._text(at)
        if piece.kind == "numeral" and "NUMBER" in choices:
            return self._numeral(at, column)
        return self._keyword(at, choices)

    def _quota(self, at: int) -> Token | None:
        """The token for the words at `at`, if they open a checklist and are not the file's own."""
        if (found := read_quota(self.keys, at)) is None:
            return None
        quota, after = found
        if (own := self._own_words(at)) and (own[0] > after or self.keys[after] not in ("(", "[")):
            return None
        return Token(self, "QUOTA", quota, at, after)

    def _on_events(self, at: int, choices: Container[str]) -> Token | None:
        if "WINDOW" in choices and (window := self._events.window(at)):
            return Token(self, "WINDOW", window[0], at, window[1])
        if "HAS" not in choices:
            return None
        starts = (at, at + 1) if self.keys[at] in PRONOUNS or self.keys[at] in DETERMINERS else (at,)
        own = next(filter(None, map(self._own_words, starts)), None)
        # The file's own words come first, unless they are only the start of these.
        found = None if own and own[1].kind != "column" else self._events.subject(at)
        return Token(self, found[0], found[1], at, found[2]) if found and found[2] > (own or [0])[0] else None

    def _text(self, at: int) -> Token:
        piece = self.pieces[at]
        problem = "This comma could be part of the text, or of the sentence."
        if not piece.text[0].isascii() and piece.text[-2] == ",":
            advice = "Move it after the closing quote. To keep it in the text, use straight quotes."
            raise self.source.error(piece, problem, advice, "ambiguous")
        if piece.text[-2] == "," and self.keys[at + 1] in ("and", "or", "but"):
            advice = "Move it after the closing quote. To keep it in the text, put the clause in parentheses."
            self.source.doubt(piece, problem, advice)
        return Token(self, "TEXT", unquote(piece), at, at + 1)

    def _keyword(self, at: int, choices: Container[str]) -> Token:
        for after, (terminal, value) in KEYWORDS.matches(self.keys, at):
            if terminal not in choices or (terminal == "WITH" and not self.glossary.events):
                continue
            if terminal == "OR_BEYOND" and (self.keys[after] not in CLAUSE_ENDS or self._own_words(at + 1)):
                continue  # `2 or older is true`, `2 or above 5`
            if terminal in _CONNECTIVES and "ALSO" in choices and (test := self._test_after(after)):
                return self._also(terminal, at, test)
            return Token(self, terminal, value, at, after)
        return Token(self, "UNKNOWN", None, at, at + 1)

    def _also(self, connective: str, at: int, test: int) -> Token:
        token = Token(self, "ALSO", connective, at, test)
        if self.keys[at] == "||":
            self.source.doubt(token, "In SQL `||` joins two texts into one.", "For either value, write `or`.")
        elif "but" in self.keys[at:test] and self._is_value(test):
            advice = "To list the value, write `or`. To set it against the others, name the column again."
            self.source.doubt(token, "`but` could add this value to the list, or except it.", advice)
        return token

    def _test_after(self, at: int) -> int | None:
        """The index of a further test on the same column, if one follows the connective before `at`."""
        if (quota := self._quota(at)) and not self._lists_values(quota):
            return None
        if own := self._own_words(at):
            after, entry = own
            if entry.kind != "column" and keywords.extends_clause(entry.keys):
                phrase = Token(self, "PHRASE", None, at, after)
                problem = f"`{phrase.text}` could be the defined phrase, or more of the clause before it."
                advice = f"For the phrase write `({phrase.text})`. Otherwise name the column again."
                raise self.source.error(phrase, problem, advice, "ambiguous")
            return None
        at += self.keys[at] == "is"
        for after, (terminal, _) in KEYWORDS.matches(self.keys, at):
            if terminal in TESTS and (self._is_value(after) or self.keys[after] in ("(", "[")):
                return at
        return at if self._is_value(at) else None

    def _lists_values(self, quota: Token) -> bool:
        """Whether words such as `one of` are a test with its values, and so open no checklist."""
        is_test = quota.text.lower() in keywords.wordings("ONE_OF", "EXACTLY")
        return is_test and self._is_value(quota.after + (self.keys[quota.after] in ("(", "[")))

    def _is_value(self, at: int) -> bool:
        return self.pieces[at].kind in ("numeral", "text") or self.keys[at] in VALUE_WORDS

    def _numeral(self, at: int, column: str) -> Token:
        piece = self.pieces[at]
        units = self.glossary.units.get(column.casefold(), [])
        if piece.text.endswith("%") and (("percent",) in units or ("%",) in units):
            piece = piece._replace(text=piece.text[:-1])
        value = read_numeral(piece, self.source)
        if not units:
            units = _MONEY
        elif (sign := piece.key.lstrip("-+")[0]) in CURRENCIES and CURRENCIES.get(units[0][0]) != sign:
            problem = f"This amount is in {sign}, but {column} is in {' '.join(units[0])}."
            raise self.source.error(piece, problem, "Write the number in the column's own unit.")
        if not isinstance(value, Decimal):
            return Token(self, "DATE", value, at, at + 1)
        if self.keys[at - 1] not in ("last", "past") and self.keys[at + 2 : at + 3] != ["ago"]:
            for unit in units:
                if self.keys[at + 1] == unit[0] and tuple(self.keys[at + 1 : at + 1 + len(unit)]) == unit:
                    return Token(self, "NUMBER", value, at, at + 1 + len(unit)).around(piece, piece)
        return Token(self, "NUMBER", value, at, at + 1)

    def _percent(self, at: int) -> Token:
        piece = self.pieces[at]
        is_apart = not piece.text.endswith("%") and self.keys[at + 1] in ("%", "percent")
        digits = re.fullmatch(r"(\d{1,2}(?:\.\d{1,4})?)" + ("" if is_apart else "%"), piece.text, re.ASCII)
        if not digits or not Decimal(digits[1]):
            problem = "A share is a percentage above 0 and below 100, with at most four decimals."
            raise self.source.error(piece, problem, "Write, for example, `10%` or `0.5%`.")
        return Token(self, "PERCENT", Decimal(digits[1]), at, at + 1 + is_apart)

    def _own_words(self, at: int) -> tuple[int, Entry] | None:
        """The longest defined phrase or alias at `at`, with its end. A phrase must end its clause."""
        for after, entry in self.glossary.words.matches(self.keys, at):
            if entry is not self.hidden and (entry.kind == "column" or self.keys[after] in CLAUSE_ENDS):
                return after, entry
        return None

    def _subject(self, at: int, *, phrases: bool) -> Token | None:
        """The token at `at` for a column or, with `phrases`, a defined phrase, after any `she` or `the`."""
        key, start = self.keys[at], at
        own = self._own_words(at)
        if own is None and (key in PRONOUNS or key in DETERMINERS):
            own = self._own_words(at + 1)
            if own or (key in DETERMINERS and self._is_name(at + 1) and not self._starts_test(at + 1)):
                start += 1
        if own and (phrases or own[1].kind == "column") and not self._is_declared(at):
            after, entry = own
            terminal = "NAME" if entry.kind == "column" else "PHRASE"
            words = self.pieces[start], self.pieces[after - 1]
            token = Token(self, terminal, entry.column, at, after).around(*words)
            self._refuse_overlap(token, start)
            if entry.kind != "column":
                token.value = key if start > at else ""
                token.value = self._meaning(entry, token)
            return token
        if self._is_name(start):
            self.source.refuse_long(name := self.pieces[start])
            return Token(self, "NAME", name_of(name), at, start + 1).around(name, name)
        return None

    def _is_declared(self, at: int) -> bool:
        """Whether the name at `at` is one that a statement declares, and so never an alias."""
        before = self.keys[max(at - 2, 0) : at]
        return before[-1:] in (["call"], ["by"]) or before == ["events", "in"]

    def _starts_test(self, at: int) -> bool:
        matches = KEYWORDS.matches(self.keys, at)
        return any(name in TESTS and self._is_value(end) for end, (name, _) in matches)

    def _is_name(self, at: int) -> bool:
        piece = self.pieces[at]
        return piece.kind == "name" or (piece.kind == "word" and keywords.is_plain(piece.text))

    def _refuse_overlap(self, token: Token, start: int) -> None:
        """Refuse `A and B and C` where both "A and B" and "B and C" are defined."""
        for inner in range(start + 1, token.after):
            other = self._own_words(inner) if self.keys[inner - 1] in CLAUSE_ENDS else None
            if other and other[0] > token.after:
                problem = f"`{token.text}` overlaps {other[1].quotation.text}, so this can be read two ways."
                advice = "Put the one that you mean in parentheses."
                raise self.source.error(token, problem, advice, "ambiguous")
