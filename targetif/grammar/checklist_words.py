"""Reads the words that open a checklist: `at least 2 of`, `two or more of the following`, `none of`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from targetif.grammar.keywords import KEYWORDS, NUMBER_WORDS

_POINTERS = (["the", "following"], ["these"])


class Quota(NamedTuple):
    """How many items a checklist asks for: a `number` as it was written, and a `relation` such as `>=`.

    The relation is `=` for `exactly`, and empty if none was given.
    """

    relation: str
    number: str


def read_quota(keys: Sequence[str], at: int) -> tuple[Quota, int] | None:
    """The quota that is written at index `at`, up to and including its `of`, and the index after it."""
    relation, start = (
        ("=", at + 1) if keys[at] in ("exactly", "just", "only") else _match(keys, at, "RELATION")
    )
    count = keys[start]
    if count == "none" and not relation:
        relation, count, end = "<", "1", start + 1
    elif count in ("any", "all") and not relation:
        relation, end = ">=", start + 1
    elif count:
        relation, end = (relation, start + 1) if relation else _match(keys, start + 1, "OR_BEYOND")
    else:
        return None
    if keys[end] != "of":
        return None
    end += 1
    end += next((len(words) for words in _POINTERS if keys[end : end + len(words)] == words), 0)
    end += keys[end] == ":"
    # Other words, such as `half of`, are taken only before a parenthesis, where they could mean nothing else.
    is_plain = bool(relation) and (count.isdigit() or count in NUMBER_WORDS)
    return (Quota(relation, count), end) if is_plain or keys[end] in ("(", "[") else None


def _match(keys: Sequence[str], at: int, terminal: str) -> tuple[Any, int]:
    found = ((value, end) for end, (name, value) in KEYWORDS.matches(keys, at) if name == terminal)
    return next(found, ("", at))
