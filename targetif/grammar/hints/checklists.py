"""Error hints for a syntax error in or beside a checklist, `at least 2 of (A, B, C)`."""

from targetif.grammar.checklist_words import read_quota
from targetif.grammar.hints.failure import Failure, Hint

_FORM = "as in `at least 2 of (A, B, C)`"


def bad_checklist(failure: Failure) -> Hint:
    if failure.before == "QUOTA":
        return "A checklist's items go in parentheses.", f"Write them with commas between, {_FORM}."
    keys, at = failure.lexer.keys, failure.token.first
    for start in range(max(at - 3, 0), failure.rest(at)):
        quota, after = read_quota(keys, start) or (None, 0)
        if quota and quota.relation and after > at and keys[after] == "(":
            return (
                "A checklist has no subject.",
                f"Start with its count, and give each item a column, {_FORM}.",
            )
    # For each parenthesis that is still open, and then for the last to close, whether it is a checklist's.
    opened, closed = [False], False
    for before, token in zip(failure.tokens, failure.tokens[1:], strict=False):
        if token.type == "OPEN":
            opened.append(before.type == "QUOTA")
        closed = token.type == "CLOSE" and len(opened) > 1 and opened.pop()
    if closed and failure.key in ("is", "are", "hold", "holds", "apply", "applies"):
        return f"`{failure.key}` cannot follow a checklist.", "End it at its closing parenthesis."
    if opened[-1] and "CLOSE" in failure.accepted and failure.key in (";", ".", ""):
        return "This checklist is not closed.", f"Put commas between its items and `)` after them, {_FORM}."
    return None
