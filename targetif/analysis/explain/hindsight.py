"""Dates that the day of a decision could not have known, such as a last order that came after it."""

import re
from collections.abc import Callable, Mapping
from datetime import date, datetime
from typing import Any

from targetif.compiler.cells import read_today
from targetif.compiler.checked_form import Read
from targetif.compiler.column_kinds import Kind
from targetif.compiler.lower import lower_policy
from targetif.compiler.python import operand_value
from targetif.compiler.times import is_now
from targetif.errors import DataError
from targetif.grammar.nodes import Document
from targetif.option_names import option

_PLANNED = re.compile(
    r"\b(next|due|ends?|ending|until|expir\w*|renew(s|al)?|schedul\w*|plan(ned)?|deadline|matur\w*|upcoming"
    r"|(first|last) day)\b"
)
_PAST = re.compile(r"\b(last|latest|first|previous)\b")


def past_dates(document: Document) -> list[Read]:
    """The dates of what has happened: columns named so or counted back, unless named as plans."""
    policy = lower_policy(document)

    def is_past(read: Read) -> bool:
        words = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", read.column).lower()
        return bool(_PAST.search(words) or read in policy.counted_back) and not _PLANNED.search(words)

    return [read for read in policy.reads if read.kind is Kind.DATE and is_past(read)]


def refuse_hindsight(
    document: Document, row: Mapping[str, Any], as_of: date, today_for: Callable[[Read], date] | None = None
) -> None:
    """Raise if the row holds something that happened after `as_of`, unless that is just the present.

    `today_for` gives that day in a column's time zone, if the cells no longer show it.
    """
    for read in () if is_now(as_of) else past_dates(document):
        cell = operand_value(read, row)
        day = today_for(read) if today_for else read_today(row, read.column, as_of, read.zone)
        if isinstance(cell, date) and (cell.date() if isinstance(cell, datetime) else cell) > day:
            raise DataError(
                f"`{read.column}` is {cell}, which is after {option('as_of', day)}. This row is later than "
                "the decision, so it cannot say why that was made. Use the table as it stood on that day."
            )
