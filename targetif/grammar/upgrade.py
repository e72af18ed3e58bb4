"""Rewrites ambiguous wording that version 1 of the language accepted into wording that decides alike."""

from dataclasses import fields, replace
from typing import Any

from targetif.grammar import nodes, walk
from targetif.grammar.audience import known_offer
from targetif.grammar.clause_printer import print_value
from targetif.grammar.formatter import replace_statements
from targetif.grammar.keywords import RESERVED
from targetif.grammar.neutral_words import NOUNS, noun_of
from targetif.grammar.nodes import And, Condition, Define, Document, Not, OneOf, Phrase, Statement, Target
from targetif.grammar.parser import parse_with_doubts
from targetif.grammar.scanner import keys, scan

_CONDITIONAL = RESERVED | {"never", "even", "<", ">", "<=", ">=", "="}


def upgrade_text(text: str, source: str) -> str:
    """A version 1 policy with its ambiguous statements reworded. Words that had no effect become comments."""
    document, doubts = parse_with_doubts(text, source)
    plain = upgrade(document) if doubts else document
    changes, comments = {}, {}
    for at, (old, new) in enumerate(zip(document.statements, plain.statements, strict=True)):
        span = walk.place(old)
        if new != old or any(span.start <= doubt.span.start < span.end for doubt in doubts):
            changes[at] = new
            if dropped := _dropped(text[span.start : span.end], new):
                comments[at] = f"# These words were never checked: {dropped}"
    return replace_statements(text, document, changes, source, comments) if changes else text


def upgrade(document: Document) -> Document:
    """A version 1 syntax tree, changed to print as wording that is still accepted. No decision changes."""
    return Document(tuple(map(_plain_statement, document.statements)))


def without_number_lists(tree: Any) -> Any:
    """A syntax tree with a clause for each number of a list, which is how stored JSON may hold one."""
    match tree:
        case nodes.MissingOr(nodes.OneOfNumbers(operand) as listed):
            return without_number_lists(nodes.Or((nodes.Missing(operand), listed)))
        case nodes.OneOfNumbers():
            return without_number_lists(nodes.Or(tuple(walk.one_by_one(tree))))
        case tuple():
            return tuple(map(without_number_lists, tree))
        case nodes.Node() | Document():
            own = (field.name for field in fields(tree) if field.compare)
            return replace(tree, **{name: without_number_lists(getattr(tree, name)) for name in own})
    return tree


def _plain_statement(statement: Statement) -> Statement:
    if isinstance(statement, Define):
        return replace(statement, meaning=_plain(statement.meaning))
    if isinstance(statement, Target):
        statement = replace(statement, noun=_noun(statement.noun), offer=_offer(statement.offer or ""))
    return walk.with_conditions(statement, list(map(_plain, walk.conditions(statement))))


def _noun(written: str) -> str:
    words = keys(written)
    if noun_of(words) is not None:
        return written
    noun = next((NOUNS[word] for word in reversed(words) if word in NOUNS), "customer")
    return f"{'an' if noun[0] in 'aeio' else 'a'} {noun}"


def _offer(written: str) -> str | None:
    """Reword a version 1 offer: quote it if it is only a name, and drop words that may state a condition."""
    words = scan(written)[:-1]
    known = known_offer(words)
    rest = words[len(known) :]
    if rest and _CONDITIONAL.isdisjoint(word.key for word in rest):
        return f"the offer {print_value(written)}"
    return written[: known[-1].end] if known else None


def _plain(condition: Condition) -> Condition:
    match condition:
        case Phrase(_, meaning):
            return replace(condition, meaning=_plain(meaning))
        case OneOf(operand, values) if not all(value.strip() for value in values):
            filled = tuple(value for value in values if value.strip())
            # It was true of no one. A word on blanks would end the stop for them under a `Never` rule.
            empty = OneOf(operand, ("(empty)",))
            return replace(condition, values=filled) if filled else And((empty, Not(empty)))
    return walk.rebuild(condition, _plain)


def _dropped(written: str, statement: Statement) -> str:
    """The words between `Target` and `if` in the old text `written`, if `statement` lost any; else ""."""
    pieces = scan(written)
    said = [piece.key for piece in pieces]
    if "target" not in said[:3] or "if" not in said:
        return ""
    audience = pieces[said.index("target") + 1 : said.index("if")]
    kept = f"{statement.noun} with {statement.offer or ''}" if isinstance(statement, Target) else "anyone"
    if all(piece.key in kept.casefold() for piece in audience):
        return ""
    return " ".join(piece.text for piece in audience).replace("\n", " ")
