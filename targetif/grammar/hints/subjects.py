"""Hints about the start of a clause: a name that needs backticks, or a phrase that is not defined."""

from difflib import get_close_matches

from targetif.grammar.hints.failure import CLAUSES, Failure, Hint
from targetif.grammar.scanner import QUOTES
from targetif.grammar.wording import CLAUSE_ENDS, KEYWORDS, PRONOUNS, RESERVED


def long_name(failure: Failure) -> str | None:
    """The words from the clause's start to its `is`, if they look like one name."""
    pieces, keys = failure.lexer.pieces, failure.lexer.keys
    first = failure.tokens[-1].first if failure.before == "NAME" else failure.token.first
    for at in range(first + 1, min(first + 12, len(keys))):
        is_spaced_stop = keys[at] == "." and pieces[at + 1].start > pieces[at].end
        if is_spaced_stop or keys[at] in ("", ",", "or", "and"):
            break
        if any(terminal == "IS" or terminal == "RELATION" for _, (terminal, _) in KEYWORDS.matches(keys, at)):
            is_verb = keys[at] == "is" or pieces[at].kind == "mark"
            return failure.words(first, at) if is_verb else None
    return None


def bad_subject(failure: Failure) -> Hint:
    lexer, at_start = failure.lexer, "PHRASE" in failure.accepted
    name_then_word = [token.type for token in failure.tokens[-2:]] in (["NAME", "ONE_OF"], ["NAME", "NOT"])
    if not (at_start or failure.before == "NAME" or name_then_word) or failure.key in CLAUSE_ENDS - {"."}:
        return None
    first = failure.name.first if failure.name and not at_start else failure.token.first
    first += lexer.keys[first] in PRONOUNS and lexer.keys[first + 1] not in CLAUSE_ENDS
    for after, entry in lexer.glossary.words.matches(lexer.keys, first):
        if entry.kind != "column":
            problem = f"`{failure.words(after, after + 1)}` cannot follow the phrase {entry.quotation.text}."
            return problem, "Write `and`, `or` or a full stop after it."
    words = failure.words(first, failure.rest(first))
    own = [" ".join(entry.keys) for entry in lexer.glossary.entries.values()]
    name = None if lexer.keys[first - 1] in PRONOUNS or name_then_word else long_name(failure)
    if close := get_close_matches((name or words).casefold(), own, 1, 0.8):
        spelling = lexer.glossary.entries[next(k for k in lexer.glossary.entries if " ".join(k) == close[0])]
        return (
            f"`{name or words}` is not defined.",
            f"Did you mean {spelling.quotation.text}, without its quotes?",
        )
    if name and (failure.piece.kind != "text" or at_start):
        reason = "a word of the language" if name.casefold() in RESERVED else "not one plain word"
        bare = name.strip(QUOTES)
        return f"{name} is {reason}.", f"If it is a column, put it in backticks: `{bare}`"
    if at_start and lexer.keys[first - 1] not in PRONOUNS:
        return None
    if failure.piece.kind in ("text", "numeral") and failure.before == "NAME":
        return "`is` is missing.", f"Write `{failure.column} is {failure.piece.text}`."
    if failure.before == "ONE_OF" and lexer.keys[first - 1] not in PRONOUNS:
        advice = f'Write `{failure.column} is "{failure.words(failure.token.first, failure.rest(first))}"`'
    else:
        advice = f"Write a clause on a column, such as {CLAUSES}"
    return f"`{words}` is not a clause or a defined phrase.", f'{advice}; or add `Define "{words}" as ...`.'
