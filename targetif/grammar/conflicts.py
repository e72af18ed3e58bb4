"""Statements that are each well formed, but cannot stand in one file."""

from collections.abc import Iterator, Sequence

from targetif.grammar.audience import narrower_never
from targetif.grammar.lexer import Token
from targetif.grammar.neutral import ANYBODY, noun_of
from targetif.grammar.nodes import Call, CountDays, Document, Example, Send, Target, Treat, TreatAsText
from targetif.grammar.scanner import keys
from targetif.grammar.source import MAX_CODES, ParseError, Source
from targetif.grammar.spelling import print_value
from targetif.grammar.walk import place


def refuse_repeats(document: Document, source: Source) -> None:
    sends = bool(document.all(Send))
    for second in document.sentences[1:]:
        how = "rules with `; otherwise send`" if sends else "two conditions with `or`, each in parentheses"
        advice = f"Join the {how}, or move one to a file of its own."
        raise source.error(place(second), "A file holds one `Target` or `Send` statement.", advice)
    for example in document.all(Example):
        if example.action and not sends:
            advice = "End the example with `: target.` or `: do not target.`"
            raise source.error(place(example), 'Only a "Send" policy has actions.', advice)
    for treat in (*document.all(Treat), *document.all(TreatAsText))[MAX_CODES:]:
        problem = f"This file passes the limit of {MAX_CODES} `Treat` statements."
        raise source.error(place(treat), problem, "Blank the codes in the data instead.", "limit")
    called = set()
    for call in document.all(Call):
        if call.column.casefold() in called:
            raise source.error(place(call), f"{call.column} already has a `Call`.", "Keep one.")
        called.add(call.column.casefold())
    for statement in document.all(CountDays):
        if statement.zone != document.zone:
            problem = f'Days are counted in both "{document.zone}" and "{statement.zone}".'
            raise source.error(place(statement), problem, "Keep one zone.", "ambiguous")
    for text in document.all(TreatAsText):
        if any(_contradicts(code, text) for code in document.all(Treat)):
            problem = f"{print_value(text.value)} is treated both as missing and as text here."
            advice = "Name the columns of each statement, so that none is in both."
            raise source.error(place(text), problem, advice, "ambiguous")


def _contradicts(code: Treat, text: TreatAsText) -> bool:
    shared = {*map(str.casefold, code.columns or text.columns)} & {*map(str.casefold, text.columns)}
    return bool(shared) and str(code.value).strip().casefold() == text.value.strip().casefold()


def narrower_nevers(document: Document, nouns: Sequence[Token], source: Source) -> Iterator[ParseError]:
    """`Never target a member` would seem to spare others, unless the policy calls everyone a member."""
    if nouns:
        alike = {"", *ANYBODY.values(), *(noun_of(keys(it.noun)) or "" for it in document.all(Target))}
        for token in nouns:
            if noun_of(keys(token.value.noun)) not in alike:
                yield narrower_never(token, source)
