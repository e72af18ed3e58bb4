"""Text to syntax tree."""

import re
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from lark import Lark, UnexpectedToken

from targetif.errors import PolicyError
from targetif.grammar.bare_words import is_bare_word, refuse_bare_words
from targetif.grammar.builder import Builder, Built
from targetif.grammar.connectives import Item, checked, too_deep, too_many_clauses
from targetif.grammar.glossary import Entry, Glossary
from targetif.grammar.hints import explain_failure
from targetif.grammar.lexer import Lexer, Token
from targetif.grammar.nodes import (
    Call,
    Condition,
    Define,
    Document,
    Example,
    Missing,
    Not,
    Phrase,
    Send,
    Sentence,
    Statement,
    Treat,
)
from targetif.grammar.printer import Printer, print_condition
from targetif.grammar.scanner import scan, unquote
from targetif.grammar.source import (
    MAX_BYTES,
    MAX_CLAUSES,
    MAX_CODES,
    MAX_DEFINED_CLAUSES,
    MAX_DEPTH,
    ParseError,
    Source,
)
from targetif.grammar.walk import clauses, expand, place

GRAMMAR = Path(__file__).with_name("policy.lark")
VOCABULARY_SUFFIX = ".vocabulary"
_SURROGATE = re.compile("[\ud800-\udfff]")
_TARGET_FORM = (
    'Add `Target a customer if CONDITION.`, `Target everyone.` or `Send "ACTION" if CONDITION.` '
    f"A file of definitions alone has a name that ends in {VOCABULARY_SUFFIX}."
)


def parse_policy(text: str, source: str = "<policy>") -> Document:
    """A policy: one `Target` or `Send` statement and any others. `source` names the text in errors."""
    return _Reader(text, source).policy()


def parse_template(text: str, source: str = "<template>", *, vocabulary: Document | None = None) -> Document:
    """A policy whose sentence may hold `...` in the place of clauses. The last full stop may be left out.

    It may use the words of `vocabulary`, whose statements follow its own in the result.
    """
    pieces = _Reader(text, source).lexer.pieces
    if len(pieces) > 1 and pieces[-2].key != ".":
        text = f"{text[: pieces[-1].start]}.{text[pieces[-1].start :]}"
    if vocabulary and len(pieces) > 1:
        # A policy that search exported repeats the vocabulary's statements, which is no conflict.
        written = _spaced(text)
        lines = map(Printer(vocabulary).statement, vocabulary.statements)
        text = "\n".join([text, *(line for line in lines if _spaced(line) not in written)])
    return _Reader(text, source, is_template=True).policy()


def _spaced(text: str) -> str:
    return " ".join(piece.text for piece in scan(text))


def parse_vocabulary(text: str, source: str = "<vocabulary>") -> Document:
    """The user's own words and rules: `Define`, `Call`, `Never` and `Treat` statements."""
    reader = _Reader(text, source)
    document = reader.document()
    for statement in document.statements:
        if isinstance(statement, Sentence | Example):
            problem = "A vocabulary holds only `Define`, `Call`, `Never` and `Treat` statements."
            raise reader.source.error(place(statement), problem, "Remove this statement.")
    return document


def parse_document(text: str, source: str = "<policy>") -> Document:
    """A policy or a vocabulary, whichever the text holds."""
    return _Reader(text, source).document()


def parse_file_text(text: str, path: str) -> Document:
    """A vocabulary if the file is named as one. Anywhere else a missing sentence is a mistake."""
    return (parse_vocabulary if path.lower().endswith(VOCABULARY_SUFFIX) else parse_policy)(text, path)


def parse_condition(text: str, source: str = "<condition>") -> Condition:
    """What would follow `if`, without the full stop."""
    item: Item = _Reader(text, source).read("condition", 0)[0]
    return item.node


@cache
def _lark() -> Lark:
    # Building the parser takes longer than linting a file. Lark's own choice of cache is a predictable
    # name in the shared temporary folder, which it would unpickle; the bytecode's folder is already trusted.
    folder = GRAMMAR.with_name("__pycache__")
    with suppress(OSError):
        folder.mkdir(exist_ok=True)
    return Lark(
        GRAMMAR.read_text(encoding="utf-8"),
        parser="lalr",
        lexer="basic",
        start=["statement", "condition"],
        transformer=Builder(),
        cache=str(folder / "policy.lark.cache"),
    )


class _Reader:
    """Parses statement by statement. A phrase's `Define` is parsed when the phrase is first met."""

    def __init__(self, text: str, name: str, *, is_template: bool = False) -> None:
        if not isinstance(text, str):
            raise PolicyError(
                f"A policy is text, not {type(text).__name__}. To read a file, use `targetif.load`."
            )
        if len(text) > MAX_BYTES or len(text.encode(errors="replace")) > MAX_BYTES:
            start = Source(text[:80], name)
            raise start.error(
                start.span(0, 1), "This file passes the size limit of 1 MB.", "Shorten it.", "limit"
            )
        self.source = Source(text, name)
        if broken := _SURROGATE.search(text):
            at = self.source.span(*broken.span())
            raise self.source.error(at, "This is half of a character, which no file can hold.", "Retype it.")
        pieces = scan(text)
        self.glossary = Glossary(pieces, self.source)
        self.lexer = Lexer(self.source, pieces, self.glossary, self._use_phrase)
        self._parsed: dict[int, tuple[Built, int]] = {}
        self._open: list[Entry] = []
        self._written = 0
        self._columns: set[str] = set()
        self._is_template = is_template
        self._bare_words: list[tuple[Token, Token, Token]] = []

    def policy(self) -> Document:
        document = self.document()
        if not document.sentences:
            problem = "There is no `Target` or `Send` statement."
            raise self.source.error(self.lexer.pieces[-1], problem, _TARGET_FORM)
        return document

    def document(self) -> Document:
        statements: list[Statement] = []
        at = total = defined = 0
        while self.lexer.pieces[at].kind != "end":
            (statement, item), at = self._statement(at)
            statements.append(statement)
            if item and isinstance(statement, Define):
                defined += item.clauses
                if defined > MAX_DEFINED_CLAUSES:
                    problem = f"The definitions pass the limit of {MAX_DEFINED_CLAUSES:,} clauses in all."
                    raise self.source.error(item, problem, "Remove those that are not used.", "limit")
            elif item:
                total += item.clauses
                if total > MAX_CLAUSES:
                    raise too_many_clauses(self.source, item)
        document = Document(tuple(statements))
        self._refuse_repeats(document)
        self._refuse_double_readings()
        refuse_bare_words(self._bare_words, self.lexer)
        return document

    def read(self, rule: str, at: int, lexer: Lexer | None = None) -> tuple[Any, int]:
        """Feed the parser from piece `at` to the end of the rule; return its value and the next piece."""
        lexer = lexer or self.lexer
        parser: Any = _lark().parse_interactive("", start=rule)
        state = parser.parser_state
        choices, stack = state.parse_conf.states, state.state_stack
        tokens: list[Token] = []
        column, depth, negations, values = "", 0, 0, 0
        counts_clauses = lexer is self.lexer and lexer.keys[at] not in ("example", "treat", "call")
        while True:
            token = lexer.token(at, choices[stack[-1]], column)
            terminal = token.type
            if terminal == "HOLE":
                self._check_hole(token, tokens)
            if lexer is self.lexer and is_bare_word(tokens, token):
                self._bare_words.append((tokens[-3], tokens[-2], tokens[-1]))
            if terminal == "NAME":
                column = token.value
                if lexer is self.lexer:
                    self._columns.add(column.casefold())
            self._written += counts_clauses and terminal in ("NAME", "HOLE")
            if self._written > MAX_CLAUSES:
                raise too_many_clauses(self.source, token)
            # A phrase is a clause or more, as is each number in a list, and no clause holds more than two.
            values += counts_clauses and terminal in ("NUMBER", "DATE", "PHRASE")
            if values > 2 * MAX_CLAUSES:
                raise too_many_clauses(self.source, token)
            depth += (terminal == "OPEN") - (terminal == "CLOSE")
            negations = negations + 1 if terminal == "NOT" else 0
            if depth > MAX_DEPTH or negations > MAX_DEPTH + 1:
                raise too_deep(self.source, token)
            try:
                if terminal == "$END":
                    return state.feed_token(token, True), at
                state.feed_token(token)
            except UnexpectedToken:
                raise explain_failure(lexer, tokens, token, parser) from None
            tokens.append(token)
            at = token.after
            if terminal == "STOP":
                return state.feed_token(Token(lexer, "$END", None, at, at), True), at

    def _check_hole(self, hole: Token, before: list[Token]) -> None:
        if not self._is_template:
            advice = "Write a clause here. To have one found, pass the text to `targetif search --template`."
            raise hole.source.error(hole, "`...` is a hole, which only a template can have.", advice)
        if not before or before[0].type not in ("TARGET", "SEND"):
            problem = "Search fills holes only in the `Target` or `Send` statement."
            raise hole.source.error(hole, problem, "Write a clause here.")

    def _statement(self, at: int) -> tuple[Built, int]:
        if at not in self._parsed:
            self._parsed[at] = self.read("statement", at)
        return self._parsed[at]

    def _use_phrase(self, entry: Entry, token: Token) -> Item:
        starts = [opened.statement for opened in self._open]
        if entry.statement in starts:
            cycle = [*self._open[starts.index(entry.statement) :], entry]
            problem = f"This definition is circular: {' uses '.join(link.quotation.text for link in cycle)}."
            advice = "Define one of them with columns. A yes/no column of the same name needs `is true`."
            raise self.source.error(token, problem, advice, "circular-definition")
        if len(self._open) > MAX_DEPTH:
            raise too_deep(self.source, token)
        self._open.append(entry)
        (define, item), _ = self._statement(entry.statement)
        self._open.pop()
        if not isinstance(define, Define) or not item or (entry.kind == "opposite" and not define.otherwise):
            raise self.source.error(entry.quotation, "These words are not part of a `Define` statement.")
        span = token.source.span(token.start, token.end)
        phrase = Phrase(define.phrase, item.node, span=span, pronoun=token.value)
        node = phrase if entry.kind == "phrase" else Not(phrase, span=span)
        depth = item.depth + 1 + (entry.kind == "opposite")
        return checked(Item(node, token.start, token.end, item.clauses, depth), self.source)

    def _refuse_repeats(self, document: Document) -> None:
        sends = bool(document.all(Send))
        for second in document.sentences[1:]:
            how = "rules with `; otherwise send`" if sends else "two conditions with `or`"
            advice = f"Join the {how}, or move one to a file of its own."
            raise self.source.error(place(second), "A file holds one `Target` or `Send` statement.", advice)
        for example in document.all(Example):
            if example.action and not sends:
                advice = "End the example with `: target.` or `: do not target.`"
                raise self.source.error(place(example), 'Only a "Send" policy has actions.', advice)
        for treat in document.all(Treat)[MAX_CODES:]:
            problem = f"This file passes the limit of {MAX_CODES} `Treat` statements."
            raise self.source.error(place(treat), problem, "Blank the codes in the data instead.", "limit")
        called = set()
        for call in document.all(Call):
            if call.column.casefold() in called:
                raise self.source.error(place(call), f"{call.column} already has a `Call`.", "Keep one.")
            called.add(call.column.casefold())

    def _refuse_double_readings(self) -> None:
        """A file's own wording must not also spell something else out of the file's columns and phrases."""
        known = self._columns
        for entry in self.glossary.entries.values():
            words = [*entry.keys, ""]
            inner = (
                other for at in range(len(entry.keys)) for _, other in self.glossary.words.matches(words, at)
            )
            if known.isdisjoint(entry.keys) and all(other is entry for other in inner):
                continue
            (statement, _), _ = self._statement(entry.statement)
            meant: Condition
            if isinstance(statement, Define):
                meant = statement.meaning if entry.kind == "phrase" else Not(statement.meaning)
            else:
                meant = Missing(entry.column)
            other = self._other_reading(entry)
            if other is None or not all(clause.column.casefold() in known for clause in clauses(other)):
                continue
            if print_condition(expand(other)).casefold() != print_condition(expand(meant)).casefold():
                problem = (
                    f"{entry.quotation.text} can be read two ways: it already means something in this file."
                )
                raise self.source.error(entry.quotation, problem, "Word it differently.", "ambiguous")

    def _other_reading(self, entry: Entry) -> Condition | None:
        text = unquote(entry.quotation) + (" is missing" if entry.kind == "column" else "")
        lexer = Lexer(Source(text, self.source.name), scan(text), self.glossary, self._use_phrase)
        lexer.hidden = entry
        try:
            item: Item = self.read("condition", 0, lexer)[0]
        except ParseError:
            return None
        return item.node
