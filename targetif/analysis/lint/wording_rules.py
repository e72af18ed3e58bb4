"""The lint rules that need only the text of a policy."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import pairwise

from targetif.analysis.lint.findings import Finding, finding
from targetif.compiler.column_kinds import Kind, fold, operand_key, wanted_kind
from targetif.grammar import walk
from targetif.grammar.nodes import AtLeast, Call, Clause, Define, Document, Or
from targetif.grammar.printer import Printer
from targetif.grammar.scanner import scan, unquote
from targetif.grammar.source import Source

CONVERSATIONAL_CLAUSES = 5

# Characters that take no room or reorder their neighbours. Joiners are left out: Persian and emoji need them.
_INVISIBLE = re.compile(
    "[\x00-\x08\x0e-\x1f\x7f\xad\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069]|(?<!^)\ufeff"
)


def written_clauses(document: Document) -> list[Clause]:
    """The clauses that the decision uses. One inside a defined phrase is listed once, however often used."""
    return list({id(clause): clause for clause in walk.all_clauses(document)}.values())


def too_many_clauses(document: Document) -> Iterator[Finding]:
    for sentence in document.sentences:
        count = len(walk.sentence_clauses(document))
        if count > CONVERSATIONAL_CLAUSES:
            message = f"This sentence has {count:,} clauses, counting those inside phrases."
            advice = f"Past {CONVERSATIONAL_CLAUSES}, it is hard to say to a customer. Drop the weakest."
            yield finding("too-many-clauses", walk.conditions(sentence)[0], message, advice)


def unused_statements(document: Document) -> dict[int, Define | Call]:
    """The file's own `Define` and `Call` statements that nothing uses, keyed by statement index."""
    unused = {id(statement): statement for statement in walk.unused(document)}
    return {at: unused[key] for at, key in enumerate(map(id, document.statements)) if key in unused}


def unused_definition(statement: Define | Call) -> Finding:
    words = statement.phrase if isinstance(statement, Define) else statement.words
    message = f'"{words}" is defined, but the policy does not use it.'
    return finding("unused-definition", statement, message, "Use it, or remove it.", fixable=True)


def running_nots(document: Document, source: Source) -> Iterator[Finding]:
    """Find a `not` inside one phrase that seems to cover the next: `she has not opened or clicked`.

    The parser does not refuse this, because search has written it.
    """
    printer = Printer(document)
    nodes = {id(node): node for node in walk.all_nodes(document)}
    for chain in (node for node in nodes.values() if isinstance(node, Or | AtLeast)):
        for first, second in pairwise(chain.parts):
            between = source.words(walk.place(first).end, walk.place(second).start)
            if between.lower() == ("or" if isinstance(chain, Or) else ",") and printer.not_runs_on(
                first, second
            ):
                message = "The `not` in this phrase seems to cover the next one too, but it does not."
                apart = "If it should not, put this phrase in parentheses."
                advice = f"{apart} If it should, write `neither ... nor`."
                yield finding("ambiguous", first, message, advice)


def mixed_types(clauses: Sequence[Clause]) -> Iterator[Finding]:
    first: dict[str, Kind] = {}
    for clause in clauses:
        if kind := wanted_kind(clause):
            other = first.setdefault(operand_key(clause), kind)
            if not (other.serves(kind) or kind.serves(other)):
                name = clause.operand
                message = f"`{name}` is compared as {kind.value} here, but as {other.value} earlier."
                yield finding("mixed-types", clause, message, "A column holds one type. Check the quotes.")


def protected_columns(clauses: Sequence[Clause], patterns: Sequence[str]) -> Iterator[Finding]:
    for clause in clauses:
        events = getattr(clause.operand, "events", None)
        for column in (
            (walk.event_columns(clause.operand) if events else [str(clause.operand)]) if patterns else ()
        ):
            names = [column, f"{events}.{column}"] if events else [column]
            if any(is_named(name, pattern) for name in names for pattern in patterns):
                advice = "Remove the clause, or the phrase that holds it."
                yield finding("protected-column", clause, f"`{column}` is a protected column.", advice)


def is_named(column: str, patterns: str) -> bool:
    """Whether a column matches one name, or any of some names and shell patterns between commas."""
    name, options = fold(column), map(fold, [patterns, *patterns.split(",")])
    return any(name == option or fnmatchcase(name, option) for option in options)


def invisible_characters(source: Source) -> Iterator[Finding]:
    # Between words it is a space, but it makes a quoted value or an action into another that looks the same.
    for piece in scan(source.text) if "\xa0" in source.text else ():
        if piece.kind in ("text", "name") and "\xa0" in unquote(piece):
            at = piece.start + piece.text.index("\xa0")
            message = "This is a no-break space (U+00A0), which does not match an ordinary space."
            yield Finding("invisible-character", message, "Retype it.", source.span(at, at + 1))
    for found in _INVISIBLE.finditer(source.text):
        name = f"U+{ord(found[0]):04X} {unicodedata.name(found[0], '').lower()}".strip()
        message = f"There is an invisible character here ({name}), so the text is not what it seems."
        yield Finding("invisible-character", message, "Retype this part.", source.span(*found.span()))
        return
