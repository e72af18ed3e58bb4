"""What is known about how a database stores a column. Loads no SQL library."""

import re
from dataclasses import dataclass
from typing import Literal, TypeAlias, cast, get_args

from targetif.compiler.cells import NO, YES
from targetif.compiler.kinds import Kind
from targetif.errors import UsageError

Storage: TypeAlias = Literal[
    "integer", "decimal", "double", "float32", "boolean", "text", "date", "timestamp"
]

_KINDS: dict[Storage, Kind] = {
    "boolean": Kind.FLAG,
    "text": Kind.TEXT,
    "date": Kind.DATE,
    "timestamp": Kind.DATE,
}

READABLE_TEXT = {
    Kind.NUMBER: re.compile(r"[-+]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]+)?|inf|infinity)"),
    Kind.FLAG: re.compile("|".join(map(re.escape, YES + NO))),
    Kind.DATE: re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}.*"),
}
"""What an engine can make of a column that reaches it as text, once folded."""


@dataclass(frozen=True)
class Stored:
    """A column's own name, what its cells mean and its type; `None` is unknown. `zone` is a timestamp's."""

    name: str
    kind: Kind | None = None
    storage: Storage | None = None
    zone: str | None = None
    parsed: bool = False
    """Whether text is converted where a clause needs numbers. The caller must catch what cannot be."""


def declared(name: str, words: str) -> Stored:
    """The column that `--type NAME=WORDS` describes, such as `double` or `timestamp America/Chicago`."""
    word, _, zone = words.strip().partition(" ")
    if word.lower() not in get_args(Storage) or (zone and word.lower() != "timestamp"):
        raise UsageError(
            f"The type of `{name}` must be one of {', '.join(get_args(Storage))}, not {words!r}. "
            'A timestamp may be followed by its zone, as in "timestamp America/Chicago".'
        )
    storage = cast(Storage, word.lower())
    return Stored(name, _KINDS.get(storage, Kind.NUMBER), storage, zone.strip() or None)
