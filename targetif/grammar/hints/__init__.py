"""When the parser cannot go on: what the author probably meant, and the wording that would work."""

from collections.abc import Callable

from targetif.grammar.hints import checklists, events, predicates, statements, subjects
from targetif.grammar.hints.failure import Failure, Hint, unexpected
from targetif.grammar.lexer import Lexer, Token
from targetif.grammar.scanner import LINE_BREAK
from targetif.grammar.source import ParseError

# The first that has something to say is shown.
_HINTS: tuple[Callable[[Failure], Hint], ...] = (
    checklists.bad_checklist,
    statements.stray,
    statements.send_rule,
    statements.bad_statement,
    statements.unfinished,
    events.event_qualifier,
    predicates.shorthand,
    predicates.unsupported,
    subjects.bad_subject,
    predicates.bad_value,
    predicates.unknown_unit,
    unexpected,
)


def explain_failure(lexer: Lexer, tokens: list[Token], token: Token, accepted: set[str]) -> ParseError:
    for earlier in tokens:
        if earlier.type == "TEXT" and LINE_BREAK.search(lexer.pieces[earlier.first].text):
            problem = "This quote is not closed on its line."
            return lexer.source.error(earlier, problem, 'Close it: `"Chicago"`.')
    failure = Failure(lexer, tokens, token, accepted)
    problem, advice = next(filter(None, (hint(failure) for hint in _HINTS)))
    return lexer.source.error(token, problem, advice + events.about_events(failure))
