"""What a column can hold, and how names and text are matched. Every back end takes these rules from here."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from enum import Enum
from unicodedata import normalize

from targetif.compiler.cells import SPACES, fold
from targetif.errors import DataError
from targetif.grammar import nodes, walk
from targetif.words import listed

__all__ = ["SPACES", "Kind", "find_column", "fold", "nearest", "operand_key", "spellings", "wanted_kind"]

_NAMES_SHOWN = 12
# pandas prints the band (0, 5] as (0.0, 5.0] once its column has a blank.
_BAND = re.compile(r"([(\[])(-?\d+)(?:\.0)?, (-?\d+)(?:\.0)?([)\]])")


class Kind(Enum):
    """The type of a column's values. A member's value is how a message speaks of it."""

    NUMBER = "numbers"
    TEXT = "text"
    FLAG = "yes/no values"
    DATE = "dates"
    BLANK = "only blanks"

    def serves(self, wanted: "Kind | None") -> bool:
        """Whether a clause that needs `wanted` can read this kind. 0/1 numbers count as yes/no."""
        return wanted in (None, self) or self is Kind.BLANK or (self, wanted) == (Kind.NUMBER, Kind.FLAG)


def operand_key(clause: nodes.Clause) -> str:
    """The name of the column that a clause tests, trimmed and lowercased so that its spellings match."""
    return walk.operand_key(clause.operand, fold)


def wanted_kind(clause: nodes.Clause) -> Kind | None:
    """The kind of column that a clause compares; `is missing` takes any."""
    match clause:
        case nodes.Compare() | nodes.Range() | nodes.OneOfNumbers():
            return Kind.NUMBER
        case nodes.OneOf():
            return Kind.TEXT
        case nodes.Flag():
            return Kind.FLAG
        case nodes.CompareDate() | nodes.WithinLast() | nodes.Ago():
            return Kind.DATE
        case nodes.MissingOr():
            return wanted_kind(clause.comparison)
        case nodes.Missing():
            return None


def spellings(value: str, exact: bool = False) -> tuple[str, ...]:
    """The forms of a text value to match cells against: as written if `exact`, else trimmed and lowercased.

    An accent may be one character or two. Listing both forms spares every back end from normalizing cells.
    """
    forms = [value] if exact else [fold(normalize(form, value)) for form in ("NFC", "NFD")] + [fold(value)]
    if not exact and (band := _BAND.fullmatch(fold(value))):
        forms += (band.expand(rf"\1\2{zero}, \3{zero}\4") for zero in ("", ".0"))
    return tuple(dict.fromkeys(form for form in forms if form.strip(SPACES)))


def nearest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The known word that is spelled most like `word`, if any is close."""
    by_fold = {fold(other): other for other in known}
    found = get_close_matches(fold(word), by_fold, n=1, cutoff=cutoff)
    return by_fold[found[0]] if found else None


def find_column(name: str, names: Iterable[str]) -> str:
    """The column that `name` means: itself, or else the only one that differs by case or spaces."""
    names = list(names)
    found = [other for other in names if other == name]
    found = found or [other for other in names if fold(other) in spellings(name)]
    if len(found) == 1:
        return found[0]
    shown = listed([f"`{other}`" for other in found or names] or ["none"], _NAMES_SHOWN)
    if found:
        raise DataError(f"`{name}` could mean more than one column: {shown}. Rename all but one.")
    if close := nearest(name, names):
        raise DataError(f"There is no column `{name}`. Did you mean `{close}`?")
    raise DataError(f"There is no column `{name}`. The columns are {shown}.")
