"""What the terminal and a page can both show. Every string is plain text, and whoever shows it escapes it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

INTERVALS = "Figures are per customer. The range in brackets is a 95% interval."

UNCONFIRMED = "not confirmed by the holdout"

FEWEST_SHOWN = 10
"""Pages get passed around, so nothing on one describes a group of fewer customers than this."""


@dataclass(frozen=True)
class Quote:
    """A policy, set apart."""

    text: str
    label: str = ""


@dataclass(frozen=True)
class Table:
    """`labels` columns of text, then figures. On a page, the rows at the places in `marked` stand out."""

    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    labels: int = 1
    marked: Sequence[int] = ()
    caption: str = ""


@dataclass(frozen=True)
class Notes:
    """A list of short remarks."""

    lines: Sequence[str]


Text: TypeAlias = str | Quote | Table | Notes
"""A string is a paragraph."""
