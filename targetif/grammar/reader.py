"""Reads a file statement by statement: it feeds Lark, resolves phrases and `Use`, and gathers the errors."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, Literal, TypeAlias

from lark import Lark, UnexpectedToken

from targetif.errors import PolicyError
from targetif.grammar import nodes, uses, walk
from targetif.grammar.ambiguity.bare_words import bare_word_errors, is_bare_word
from targetif.grammar.ambiguity.blanks import doubt_blanks
from targetif.grammar.builder import Builder, Built
from targetif.grammar.conflicts import conflicts, narrower_nevers
from targetif.grammar.connectives import Item, checked, too_deep, too_many_clauses
from targetif.grammar.glossary import Entry, Glossary
from targetif.grammar.hints import explain_failure
from targetif.grammar.lexer import Lexer, Token, field_spans
from targetif.grammar.nodes import Condition, Define, Document, Hole, Not, Statement
from targetif.grammar.printer import print_condition
from targetif.grammar.recovery import BrokenStatement, next_statement, own_errors, runs_on, scan_apart
from targetif.grammar.scanner import Piece, scan, unquote
from targetif.grammar.source import MAX_BYTES, MAX_CLAUSES, MAX_DEPTH, MAX_ERRORS, ParseError, Source
from targetif.option_names import option

GRAMMAR = Path(__file__).with_name("policy.lark")
# What a file must be. `None` is a policy or a vocabulary.
FileKind: TypeAlias = Literal["policy", "template", "vocabulary"] | None
MAX_DEFINED_CLAUSES = 10_000
_SURROGATE = re.compile("[\ud800-\udfff]")
_TARGET_FORM = (
    'Add `Target a customer if CONDITION.`, `Target everyone.` or `Send "ACTION" if CONDITION.` '
    f"A file of definitions alone has a name that ends in {uses.VOCABULARY_SUFFIX}."
)


def read_file(
    text: str, name: str, kind: FileKind = None, files: uses.Files | None = None, allow_doubts: bool = False
) -> tuple[Document, list[ParseError]]:
    """Parse the text of the file `name` into its syntax tree and a list of errors for ambiguous wording.

    Those are raised like any other error, unless `allow_doubts`. `kind` is what the file must be, and `files`
    caches the vocabularies read so far.
    """
    reader = Reader(checked_source(text, name), scan(text), kind, {} if files is None else files)
    document, errors = reader.document()
    if errors and not (allow_doubts and set(errors) <= set(reader.source.doubts)):
        raise ParseError.of(reader.errors_apart(text) or errors)
    return document, errors


def checked_source(text: str, name: str) -> Source:
    """The text as a `Source`. Raises an error if it is not a string, is over 1 MB or is invalid Unicode."""
    if not isinstance(text, str):
        raise PolicyError(f"A policy is text, not {type(text).__name__}. For a file, use `targetif.load`.")
    if len(text) > MAX_BYTES or len(text.encode(errors="replace")) > MAX_BYTES:
        start, problem = Source(text[:80], name), "This file passes the size limit of 1 MB."
        raise start.error(start.span(0, 1), problem, "Shorten it.", "limit")
    source = Source(text, name)
    if broken := _SURROGATE.search(text):
        problem = "This is half of a character, which no file can hold."
        raise source.error(source.span(*broken.span()), problem, "Retype it.")
    return source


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
        start=["statement", "condition", "outcome"],
        transformer=Builder(),
        cache=str(folder / "policy.lark.cache"),
    )


def _is_version_1(test: nodes.Clause, entry: Entry) -> bool:
    """Whether version 1 could read a phrase as this test. If not, stored files have defined it themselves."""
    return isinstance(test, nodes.WithinLast) and "ago" not in entry.keys


class _StopReadingError(PolicyError):
    """Ends parsing early: after a limit, too many errors, or a broken statement that runs into the next."""


class Reader:
    """Parses one file and gathers its errors. A phrase's `Define` is parsed when the phrase is first met.

    A statement is identified by the index of its first word in `pieces`. `broken` holds those that failed.
    """

    def __init__(self, source: Source, pieces: list[Piece], kind: FileKind, files: uses.Files) -> None:
        self.source, self._kind, self._files = source, kind, files
        self._is_apart = False
        self.broken: dict[int, BrokenStatement] = {}
        self._own_pieces = len(pieces)
        # For each `Use` statement: the piece at which its vocabulary starts, and that vocabulary.
        self._used: dict[int, tuple[int, Document]] = {}
        refused = self._include(pieces)
        self.glossary = Glossary(pieces, source)
        self._refused = self.glossary.errors | refused
        self.lexer = Lexer(source, pieces, self.glossary, self._use_phrase)
        self._parsed: dict[int, tuple[Built | None, int]] = {}
        self._open: list[Entry] = []
        self._written = self._defined = self._decided = 0
        self._never_nouns: list[Token] = []
        self._columns: set[str] = set()
        self._bare_words: list[tuple[Token, Token, Token]] = []

    def _include(self, pieces: list[Piece]) -> dict[int, ParseError]:
        """Append each `Use`d vocabulary's words to `pieces`. Return each failed `Use`'s error, by index."""
        written, errors = None, dict[int, ParseError]()

        def parse(text: str, name: str) -> Document:
            return walk.standalone(read_file(text, name, "vocabulary", self._files)[0])

        for at in uses.use_statements(pieces):
            place = self.source.span(pieces[at].start, pieces[at + 2].end)
            try:
                if len(errors) > MAX_ERRORS:
                    raise next(iter(errors.values()))  # No more would be shown, so no more files are read.
                vocabulary = uses.load_used(pieces[at + 1], place, self.source, self._files, parse)
            except ParseError as error:
                errors[at] = error
                continue
            written = written or set(uses.written_statements(pieces))
            start = self.source.include("\n".join(uses.new_lines(vocabulary, written)), place)
            self._used[at] = len(pieces), vocabulary
            pieces += scan(self.source.text, start)
        return errors

    def condition(self) -> Condition:
        item: Item = self._read("condition", 0, self.lexer, [])
        if errors := [*self._refused.values(), *self.source.doubts]:
            raise ParseError.of(sorted(errors, key=lambda error: error.span.start))
        return item.node

    def outcome(self, events: Iterable[str]) -> Condition | nodes.Aggregate:
        """Parse the text as a value or a condition on the tables `events`, with windows that lie ahead."""
        for name in events:
            self.glossary.declare(name)
        built: Item | Token = self._read("outcome", 0, self.lexer, [])
        if self.source.doubts:
            raise ParseError.of(self.source.doubts)
        return built.node if isinstance(built, Item) else built.value

    def document(self) -> tuple[Document, list[ParseError]]:
        """Parse the file into the statements that could be read, and every error in order of position."""
        document, errors = Document(()), list[ParseError]()
        with suppress(_StopReadingError):
            document = Document(tuple(self._statements(0, self._own_pieces - 1)))
            errors += self._conflicts(document)
            # The glossary may have refused words that the parser never took for the start of a statement.
            errors += () if self.broken else self._refused.values()
        # What a broken statement means is unknown, so it has one error and no doubts.
        skipped = [statement.offsets for statement in self.broken.values()]
        placed = [(error.span.start, error) for error in [*errors, *self.source.doubts]]
        placed = [pair for pair in placed if not any(pair[0] in statement for statement in skipped)]
        for at, error in own_errors(self.broken, self.source, self.glossary).items():
            start = error.span.start if error.source is self.source else self.lexer.pieces[at].start
            placed += ((start, each) for each in error.errors)
        placed.sort(key=lambda pair: pair[0])
        # Two `Use` statements may lead to one error, and a circular `Define` is read twice.
        distinct = {(error.source.name, error.span, error.problem): error for _, error in placed}
        return document, list(distinct.values())

    def errors_apart(self, text: str) -> list[ParseError]:
        """If a broken statement ran into the next, parse again with them split, and return those errors."""
        if (first := min(filter(self._runs_on, self.broken), default=None)) is None:
            return []
        pieces = self.lexer.pieces[:first] + scan_apart(text, self.lexer.pieces[first].start)
        apart = Reader(Source(text, self.source.name), pieces, self._kind, self._files)
        apart._is_apart = True
        # Only examples can make a file long, so the sound ones are not read twice.
        if not (self.source.doubts or self._bare_words):
            sound = ((at, read) for at, read in self._parsed.items() if read[0] and at < first)
            apart._parsed = {at: read for at, read in sound if pieces[at].key == "example"}
            apart._columns = self._columns
        errors = apart.document()[1]
        return errors if apart.broken else []

    def _runs_on(self, at: int) -> bool:
        return at < self._own_pieces and at in self.broken and runs_on(self.broken[at], self.source.text)

    def _conflicts(self, document: Document) -> Iterator[ParseError]:
        """The errors that involve the whole file, except those that a broken statement might explain."""
        source, is_whole = self.source, bool(document.sentences) or not self.broken
        yield from conflicts(document, source, is_whole=is_whole)
        source.doubts += narrower_nevers(document, self._never_nouns, source) if is_whole else ()
        yield from self._double_readings()
        yield from bare_word_errors(self._bare_words, self.lexer)
        in_force = set(document.in_force) if self._used else set()
        for at, (_, vocabulary) in self._used.items():
            if not self.broken and not in_force.issuperset(vocabulary.statements):
                problem = "A phrase or a `Call` in this file would change what this vocabulary says."
                yield source.error(self.lexer.pieces[at + 1], problem, "Reword it.", "ambiguous")
        if self._kind in ("policy", "template") and is_whole and not document.sentences:
            end = self.lexer.pieces[self._own_pieces - 1]
            yield source.error(end, "There is no `Target` or `Send` statement.", _TARGET_FORM)
        for statement in document.statements if self._kind == "vocabulary" else ():
            if isinstance(statement, nodes.Sentence | nodes.Example | nodes.LotteryStatement):
                problem = (
                    "A vocabulary holds no `Target`, `Send` or `Example` statement, and no name or lottery."
                )
                advice = "Move this to a file that ends in .policy."
                yield source.error(walk.place(statement), problem, advice)

    def _statements(self, at: int, last: int = 0) -> Iterator[Statement]:
        """Parse statements from index `at` to the first end marker from `last` on, skipping broken ones."""
        while not (is_end := self.lexer.pieces[at].kind == "end") or at < last:
            built, after = (None, at + 1) if is_end else self._statement(at)
            if not self._is_apart and self._runs_on(at):
                raise _StopReadingError
            statement, item = built or (None, None)
            if isinstance(statement, nodes.Use):
                statement = replace(statement, statements=tuple(self._statements(self._used[at][0])))
            if statement and item:
                self._count(at, statement, item)
            if statement:
                yield statement
            at = after

    def _count(self, at: int, statement: Statement, item: Item) -> None:
        self._defined += item.clauses if isinstance(statement, Define) else 0
        self._decided += 0 if isinstance(statement, Define) else item.clauses
        if self._defined > MAX_DEFINED_CLAUSES:
            problem = f"The definitions pass the limit of {MAX_DEFINED_CLAUSES:,} clauses in all."
            self._skip(at, at, self.source.error(item, problem, "Remove those that are not used.", "limit"))
        if self._decided > MAX_CLAUSES:
            self._skip(at, at, too_many_clauses(self.source, item))

    def _statement(self, at: int) -> tuple[Built | None, int]:
        """Parse the statement at index `at`, once. Return it (`None` if broken) and the index after it."""
        if at not in self._parsed:
            tokens: list[Token] = []
            try:
                if at in self._refused:
                    raise self._refused[at]
                built = self._read("statement", at, self.lexer, tokens)
                self._parsed.setdefault(at, (built, tokens[-1].after))
            except ParseError as error:
                failed = tokens[-1].after - (tokens[-1].type == "STOP") if tokens else at
                self._parsed.setdefault(at, (None, self._skip(at, failed, error)))
        return self._parsed[at]

    def _skip(self, at: int, failed: int, error: ParseError) -> int:
        """Record the statement at index `at` as broken at `failed`, and return the index to resume from."""
        after = next_statement(self.lexer.pieces, at, failed, self.source.text)
        self.broken.setdefault(at, BrokenStatement(error, self.lexer.pieces[at:after]))
        if (error.rule == "limit" and error.source is self.source) or len(self.broken) > MAX_ERRORS:
            raise _StopReadingError(error)
        return after

    def _read(self, rule: str, at: int, lexer: Lexer, tokens: list[Token]) -> Any:
        """Parse one "statement" or "condition" (`rule`) from index `at`, appending to `tokens`."""
        parser: Any = _lark().parse_interactive("", start=rule)
        column, terminal, depth, negations, values = "", "", 0, 0, 0
        summed: str | None = None
        is_own = lexer is self.lexer
        counts_clauses = is_own and lexer.keys[at] not in ("example", "treat", "call", "events")
        while True:
            token = lexer.token(at, parser.choices(), column)
            if terminal == "NAME" and is_own and is_bare_word(tokens, token):
                self._bare_words.append((tokens[-3], tokens[-2], tokens[-1]))
            terminal = token.type
            negations = negations + 1 if terminal == "NOT" else 0
            if terminal == "NAME":
                column = token.value
                self._written += counts_clauses
            elif terminal in ("HAS", "AGGREGATE"):
                column = summed = getattr(token.value, "column", None) or ""
                self._written += counts_clauses
            elif terminal == "WINDOW" and token.value.ahead and rule != "outcome":
                advice = "It is decided before those events happen. Count back, with `in the last`."
                raise lexer.source.error(token, "A policy cannot look ahead.", advice)
            elif terminal == "IS" and summed is not None and tokens[-1].type != "NAME":
                column, summed = summed, None  # The filters are over, so numbers have this column's unit.
            elif terminal == "HOLE":
                self._check_hole(token, tokens)
                self._written += counts_clauses
            elif terminal in {"NUMBER", "DATE", "PHRASE"}:
                # For the limit, each phrase and listed number is a clause or more. Any other has at most two.
                values += counts_clauses
            elif terminal in {"OPEN", "CLOSE"}:
                depth += 1 if terminal == "OPEN" else -1
            if self._written > MAX_CLAUSES or values > 2 * MAX_CLAUSES:
                raise too_many_clauses(self.source, token)
            if depth > MAX_DEPTH or negations > MAX_DEPTH + 1:
                raise too_deep(self.source, token)
            try:
                built = parser.feed_token(token)
            except UnexpectedToken:
                raise explain_failure(lexer, tokens, token, parser.accepts()) from None
            if terminal == "$END":
                return built if rule == "outcome" else self._finished(built, tokens)
            tokens.append(token)
            at = token.after
            if terminal == "STOP":
                # Only now, since a broken statement may take a phrase's words for names.
                names = (name for name in tokens if name.type == "NAME" and is_own)
                self._columns.update(name.value.casefold() for name in names)
                return self._finished(parser.feed_token(Token(lexer, "$END", None, at, at)), tokens)

    def _finished(self, built: Item | Built, tokens: list[Token]) -> Item | Built:
        """Check a complete statement for ambiguity, and return it. Imported ones were checked already."""
        if tokens[0].source is self.source and tokens[0].first < self._own_pieces:
            if isinstance(built, Item):
                doubt_blanks([built.node], tokens)
            else:
                statement = built[0]
                written = [statement.meaning] if isinstance(statement, Define) else walk.conditions(statement)
                doubt_blanks(written, tokens)
                self._never_nouns += tokens[1:2] if isinstance(statement, nodes.Never) else ()
        return built

    def _check_hole(self, hole: Token, before: list[Token]) -> None:
        if self._kind != "template":
            advice = f"Write a clause here. To have one found, search with the text as {option('template')}."
            raise hole.source.error(hole, "`...` is a hole, which only a template can have.", advice)
        if not before or before[0].type not in ("TARGET", "SEND"):
            problem = "Search fills holes only in the `Target` or `Send` statement."
            raise hole.source.error(hole, problem, "Write a clause here.")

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
        try:
            built, _ = self._statement(entry.statement)
        finally:
            self._open.pop()
        # A hole stands in for a broken definition, so that the rest of this statement is still checked.
        define, item = built or (Define(token.text, Hole(), token.text), Item(Hole(), token.start, token.end))
        if not isinstance(define, Define) or not item or (entry.kind == "opposite" and not define.otherwise):
            raise self.source.error(entry.quotation, "These words are not part of a `Define` statement.")
        span, spans = token.source.span(token.start, token.end), field_spans(text=token)
        phrase = nodes.Phrase(define.phrase, item.node, span=span, field_spans=spans, pronoun=token.value)
        node = phrase if entry.kind == "phrase" else Not(phrase, span=span)
        depth = item.depth + 1 + (entry.kind == "opposite")
        return checked(Item(node, token.start, token.end, item.clauses, depth), self.source)

    def _double_readings(self) -> Iterator[ParseError]:
        """An error for each defined phrase or alias whose words also parse as something else in the file."""
        known, matches = self._columns | set(self.glossary.events), self.glossary.words.matches
        for entry in self.glossary.entries.values():
            words = [*entry.keys, ""]
            inner = (other for at in range(len(entry.keys)) for _, other in matches(words, at))
            if known.isdisjoint(entry.keys) and all(other is entry for other in inner):
                continue
            if not (built := self._statement(entry.statement)[0]):
                continue
            meant: Condition = nodes.Missing(nodes.ColumnRef(entry.column))
            if isinstance(built[0], Define):
                meant = built[0].meaning if entry.kind == "phrase" else Not(built[0].meaning)
            other = self._other_reading(entry)
            tested = [] if other is None else [walk.when_filled(clause) for clause in walk.clauses(other)]
            plain = [test for test in tested if isinstance(test.operand, nodes.ColumnRef)]
            if other is None or not known.issuperset(test.operand.name.casefold() for test in plain):
                continue
            if any(walk.is_relative(test) and not _is_version_1(test, entry) for test in plain):
                continue
            is_known = not any(Hole() in walk.descend(reading) for reading in (other, meant))
            if is_known and len({print_condition(walk.expand(one)).casefold() for one in (other, meant)}) > 1:
                quoted = entry.quotation.text
                problem = f"{quoted} can be read two ways: it already means something in this file."
                yield self.source.error(entry.quotation, problem, "Word it differently.", "ambiguous")

    def _other_reading(self, entry: Entry) -> Condition | None:
        text = unquote(entry.quotation) + (" is missing" if entry.kind == "column" else "")
        lexer = Lexer(Source(text, self.source.name), scan(text), self.glossary, self._use_phrase)
        lexer.hidden = entry
        try:
            item: Item = self._read("condition", 0, lexer, [])
        except ParseError:
            return None
        return item.node
