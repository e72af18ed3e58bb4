"""Which columns a sentence may use."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from fnmatch import fnmatchcase
from typing import TypeAlias

import numpy as np

from targetif.analysis.codes import likely_code
from targetif.compiler.kinds import Kind
from targetif.errors import DataError, ExperimentError
from targetif.experiment.cells import as_list, known_values
from targetif.runtime.table import Column, Table
from targetif.words import listed

# Names or shell-style patterns: one string with commas, or several strings.
Names: TypeAlias = str | Sequence[str] | None

_ID_NAME = re.compile(
    r"(^|[\W_])(p?id(num|no)?|uuid|guid)$|^(id[\W_].*|cluster|index|unnamed: 0)$", re.IGNORECASE
)
_CAMEL_ID_NAME = re.compile(r"[a-z]I[dD]$")


def patterns(names: Names, table: Table) -> list[str]:
    """The separate names and patterns. A comma splits them unless it is part of a column's name."""
    parts = (
        part for item in as_list(names) for part in ([item] if item in table.names else str(item).split(","))
    )
    return [part if part in table.names else part.strip() for part in parts if part.strip()]


def match(names: Names, table: Table, option: str) -> list[str]:
    """The columns that `names` picks. One that picks nothing is a mistake that could let a leak through."""
    found: list[str] = []
    for pattern in patterns(names, table):
        try:
            found.append(table.column(pattern).name)
        except DataError as error:
            hits = [name for name in table.names if fnmatchcase(name.casefold(), pattern.casefold())]
            if not hits:
                raise ExperimentError(f"{option}: {error}") from None
            found += hits
    return list(dict.fromkeys(found))


def choose_features(
    table: Table, wanted: Names, barred: Collection[str], prices: Collection[str], *, trust_names: bool = True
) -> tuple[tuple[str, ...], list[str]]:
    """The usable columns, sorted by name, and notes on those left out.

    With `trust_names`, a column that `wanted` names in full is kept even if it looks like an id or holds
    `prices`.
    """
    named = {pattern.casefold() for pattern in patterns(wanted, table)}
    kept, left_out = [], defaultdict(list)
    names = sorted(match(wanted, table, "--features") if named else table.names)
    strays, codes = [], {}
    for name in (name for name in names if name not in barred):
        column = table.column(name)
        strays.append(table.stray_text(name))
        codes[name] = likely_code(column)
        reason = _uninformative(column)
        if reason is None and not (trust_names and name.casefold() in named):
            reason = "a margin or cost" if name in prices else _identifying(column)
        if reason is None:
            kept.append(name)
        else:
            left_out[reason].append(name)
    notes = [f"Left out as {reason}: {listed(names)}." for reason, names in left_out.items()]
    return tuple(kept), [*notes, *filter(None, strays), *_code_notes(codes)]


def undeclared_codes(columns: Iterable[Column]) -> list[str]:
    """Notes on numbers that probably mean blank: -999 and its kin."""
    return _code_notes({column.name: likely_code(column) for column in columns})


def _code_notes(codes: dict[str, int | None]) -> list[str]:
    found = defaultdict(list)
    for name, code in codes.items():
        if code is not None:
            found[code].append(name)
    return [
        f"{code} may stand for a blank among the numbers of {listed(names)}. If so, pass --missing {code}."
        for code, names in found.items()
    ]


def _uninformative(column: Column) -> str | None:
    if column.kind is Kind.BLANK or (column.missing is not None and column.missing.all()):
        return "all blank"
    has_blanks = column.missing is not None and column.missing.any()
    return "constant" if not has_blanks and column.values.min() == column.values.max() else None


def _identifying(column: Column) -> str | None:
    values = known_values(column)
    if column.kind is Kind.TEXT:
        counts = np.bincount(values)
        scattered = np.count_nonzero(counts) > len(values) / 2 and counts.max() <= max(2, len(values) / 100)
        return "an id or free text" if scattered and len(values) >= 30 else None
    if column.kind is not Kind.NUMBER:
        return None
    if _ID_NAME.search(column.name) or _CAMEL_ID_NAME.search(column.name):
        # A few numbered groups, such as segments, are worth a clause.
        return "an id" if len(np.unique(values)) > 20 else None
    head = values[:1000]
    if len(values) < 30 or len(np.unique(head)) < len(head) or (values != np.round(values)).any():
        return None
    # Whole numbers that never repeat, although they are packed closely, are in order or are too big to be
    # amounts.
    gaps = np.diff(np.sort(values).astype(np.float64))
    if np.abs(np.median(values)) > 1e14:
        return "an id"
    packed = np.median(gaps) <= len(values) / 20
    return "an id" if gaps.all() and (packed or (values[1:] > values[:-1]).all()) else None
