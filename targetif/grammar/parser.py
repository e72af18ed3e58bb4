"""Text to syntax tree."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

from lark import Lark, UnexpectedToken

from targetif.errors import PolicyError
from targetif.grammar.bare_words import is_bare_word, refuse_bare_words
from targetif.grammar.blanks import doubt_blanks
from targetif.grammar.builder import Builder, Built
from targetif.grammar.conflicts import narrower_nevers, refuse_repeats
from targetif.grammar.connectives import Item, checked, too_deep, too_many_clauses
from targetif.grammar.glossary import Entry, Glossary
from targetif.grammar.hints import explain_failure
from targetif.grammar.lexer import Lexer, Token
from targetif.grammar.nodes import (
    Condition,
    Define,
    Document,
    Example,
    Missing,
    Never,
    Not,
    Phrase,
    Sentence,
    Statement,
    Use,
)
from targetif.grammar.printer import Printer, print_condition
from targetif.grammar.scanner import Piece, scan, unquote
from targetif.grammar.source import (
    MAX_BYTES,
    MAX_CLAUSES,
    MAX_DEFINED_CLAUSES,
    MAX_DEPTH,
    ParseError,
    Source,
)
from targetif.grammar.uses import MAX_FILES, VOCABULARY_SUFFIX, used_files, written_statements
from targetif.grammar.walk import clauses, conditions, expand, place, standalone

GRAMMAR = Path(__file__).with_name("policy.lark")
# The vocabularies that one file has led to, by path. One that is still being read is `None`.
_Files: TypeAlias = dict[Path, Document | None]
_SURROGATE = re.compile("[\ud800-\udfff]")
_TARGET_FORM = (
    'Add `Target a customer if CONDITION.`, `Target everyone.` or `Send "ACTION" if CONDITION.` '
    f"A file of definitions alone has a name that ends in {VOCABULARY_SUFFIX}."
)


def parse_policy(text: str, source: str = "<policy>") -> Document:
    """A policy that stands alone: one `Target` or `Send` statement, and any others.

    `source` names the text in errors, and is the path from which a `Use` statement starts.
    """
    return standalone(_Reader(text, source).policy())


def parse_template(text: str, source: str = "<template>", *, vocabulary: Document | None = None) -> Document:
    """A policy whose sentence may hold `...` in the place of clauses. The last full stop may be left out.

    It may use the words of `vocabulary`, whose statements follow its own in the result.
    """
    pieces = _Reader(text, source).lexer.pieces
    if len(pieces) > 1 and pieces[-2].key != ".":
        text = f"{text[: pieces[-1].start]}.{text[pieces[-1].start :]}"
    if vocabulary and len(pieces) > 1:
        text = "\n".join([text, *_new_lines(vocabulary, set(written_statements(scan(text))))])
    return _Reader(text, source, is_template=True).policy()


def _new_lines(vocabulary: Document, written: set[tuple[str, ...]]) -> Iterator[str]:
    """A vocabulary's statements, less those that are `written` already, as in a policy that search saved."""
    for line in map(Printer(vocabulary).statement, vocabulary.statements):
        if not written.issuperset(parts := list(written_statements(scan(line)))):
            written.update(parts)
            yield line


def parse_vocabulary(text: str, source: str = "<vocabulary>") -> Document:
    """A vocabulary that stands alone: the user's own words and rules, without a sentence."""
    return standalone(_Reader(text, source).vocabulary())


def parse_document(text: str, source: str = "<policy>") -> Document:
    """A policy or a vocabulary, whichever the text holds, with its `Use` statements as written."""
    return _Reader(text, source).document()


def parse_file_text(text: str, path: str) -> Document:
    """The same, but a vocabulary only if the file is named as one. Elsewhere a sentence is required."""
    reader = _Reader(text, path)
    return reader.vocabulary() if path.lower().endswith(VOCABULARY_SUFFIX) else reader.policy()


def parse_with_doubts(text: str, source: str) -> tuple[Document, list[ParseError]]:
    """What version 1 of the language made of a text, and the errors for which it is now refused."""
    reader = _Reader(text, source)
    return reader.doubtful_document(), reader.source.doubts


def parse_condition(text: str, source: str = "<condition>") -> Condition:
    """What would follow `if`, without the full stop."""
    reader = _Reader(text, source)
    item: Item = reader.read("condition", 0)[0]
    reader.refuse_doubts()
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

    def __init__(
        self, text: str, name: str, *, is_template: bool = False, files: _Files | None = None
    ) -> None:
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
        self._own_pieces = len(pieces)
        # For each `Use` statement: the piece at which its vocabulary starts, and that vocabulary.
        self._used: dict[int, tuple[int, Document]] = {}
        self._include(pieces, {} if files is None else files)
        self.glossary = Glossary(pieces, self.source)
        self.lexer = Lexer(self.source, pieces, self.glossary, self._use_phrase)
        self._parsed: dict[int, tuple[Built, int]] = {}
        self._open: list[Entry] = []
        self._written = self._defined = self._decided = 0
        self._never_nouns: list[Token] = []
        self._columns: set[str] = set()
        self._is_template = is_template
        self._bare_words: list[tuple[Token, Token, Token]] = []

    def _include(self, pieces: list[Piece], files: _Files) -> None:
        """Add the words of each used vocabulary after the end of the file's own."""
        written = None
        for at, path, text in list(used_files(pieces, self.source)):
            place, key = self.source.span(pieces[at].start, pieces[at + 2].end), path.resolve()
            if key not in files:
                if len(files) == MAX_FILES:
                    problem = f"This passes the limit of {MAX_FILES} vocabularies."
                    raise self.source.error(place, problem, "Join some of them.", "limit")
                files[key] = None
                files[key] = standalone(_Reader(text, str(path), files=files).vocabulary())
            if (vocabulary := files[key]) is None:
                problem = f"{path} uses itself, directly or through other files."
                raise self.source.error(place, problem, "Move what they share to a third file.")
            if not vocabulary.statements:
                problem = f"{path} holds no statement, so any rules that it had are lost."
                raise self.source.error(place, problem, "Restore the file.")
            written = written or set(written_statements(pieces))
            added = "\n".join(_new_lines(vocabulary, written))
            start = self.source.include(added, place)
            self._used[at] = len(pieces), vocabulary
            pieces += (it._replace(start=it.start + start, end=it.end + start) for it in scan(added))

    def policy(self) -> Document:
        document = self.document()
        if not document.sentences:
            end = next(piece for piece in self.lexer.pieces if piece.kind == "end")
            raise self.source.error(end, "There is no `Target` or `Send` statement.", _TARGET_FORM)
        return document

    def vocabulary(self) -> Document:
        document = self.document()
        for statement in document.statements:
            if isinstance(statement, Sentence | Example):
                problem = "A vocabulary holds no `Target`, `Send` or `Example` statement."
                raise self.source.error(
                    place(statement), problem, "Move this to a file that ends in .policy."
                )
        return document

    def document(self) -> Document:
        document = self.doubtful_document()
        self.refuse_doubts()
        return document

    def refuse_doubts(self) -> None:
        if self.source.doubts:
            raise min(self.source.doubts, key=lambda doubt: doubt.span.start)

    def doubtful_document(self) -> Document:
        document = Document(self._statements(0))
        refuse_repeats(document, self.source)
        self.source.doubts += narrower_nevers(document, self._never_nouns, self.source)
        self._refuse_double_readings()
        refuse_bare_words(self._bare_words, self.lexer)
        in_force = set(document.in_force) if self._used else set()
        for at, (_, vocabulary) in self._used.items():
            if not in_force.issuperset(vocabulary.statements):
                problem = "A phrase or a `Call` in this file would change what this vocabulary says."
                raise self.source.error(self.lexer.pieces[at + 1], problem, "Reword it.", "ambiguous")
        return document

    def _statements(self, at: int) -> tuple[Statement, ...]:
        """Those from piece `at` to the end of its file."""
        statements = []
        while self.lexer.pieces[at].kind != "end":
            (statement, item), after = self._statement(at)
            if isinstance(statement, Use):
                statement = replace(statement, statements=self._statements(self._used[at][0]))
            elif item and isinstance(statement, Define):
                self._defined += item.clauses
                if self._defined > MAX_DEFINED_CLAUSES:
                    problem = f"The definitions pass the limit of {MAX_DEFINED_CLAUSES:,} clauses in all."
                    raise self.source.error(item, problem, "Remove those that are not used.", "limit")
            elif item:
                self._decided += item.clauses
                if self._decided > MAX_CLAUSES:
                    raise too_many_clauses(self.source, item)
            statements.append(statement)
            at = after
        return tuple(statements)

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
                    return self._finished(state.feed_token(token, True), tokens), at
                state.feed_token(token)
            except UnexpectedToken:
                raise explain_failure(lexer, tokens, token, parser) from None
            tokens.append(token)
            at = token.after
            if terminal == "STOP":
                return self._finished(state.feed_token(Token(lexer, "$END", None, at, at), True), tokens), at

    def _finished(self, built: Item | Built, tokens: list[Token]) -> Item | Built:
        """Note the doubts that only a whole statement shows. A used vocabulary has had its turn."""
        if tokens[0].source is self.source and tokens[0].first < self._own_pieces:
            if isinstance(built, Item):
                doubt_blanks([built.node], tokens)
            else:
                statement = built[0]
                written = [statement.meaning] if isinstance(statement, Define) else conditions(statement)
                doubt_blanks(written, tokens)
                self._never_nouns += tokens[1:2] if isinstance(statement, Never) else ()
        return built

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
