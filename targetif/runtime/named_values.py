"""The text values that a policy names: which no row holds, and whether the table spells them another way."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import compress

from targetif.compiler.cells import ANSWERS
from targetif.compiler.kinds import fold, nearest
from targetif.compiler.lower import Among
from targetif.grammar import nodes
from targetif.grammar.scanner import as_date
from targetif.grammar.spelling import print_name, print_value, visible
from targetif.runtime.column import Column
from targetif.runtime.marks import Context
from targetif.runtime.notation import read_date, read_number
from targetif.runtime.program import matching_codes
from targetif.runtime.stop import Stop
from targetif.words import counted

# Male and Female score 0.8.
_SAME_WORD = 0.81
_MOST_SPELLINGS_COMPARED = 1_000_000
# A column with more values than this holds ids or free text, where a near miss means nothing.
_MOST_OTHER_VALUES = 200_000
_LIST_MARKS = re.compile(r"[,;/|]| or ")


@dataclass
class NamedValues:
    """One column's values. `tests` gives each one's spelling and clause; `others` is `None` if too many."""

    tests: dict[Among, tuple[str, nodes.Clause]] = field(default_factory=dict)
    # The values that `Never` rules name, and other ways of writing them that some row has.
    guarded: dict[str, nodes.Clause] = field(default_factory=dict)
    variants: dict[str, str] = field(default_factory=dict)
    name: str = ""
    seen: set[Among] = field(default_factory=set)
    others: set[str] | None = field(default_factory=set)
    column_names: frozenset[str] = frozenset()
    is_encoding_guessed: bool = False

    def add(self, column: Column, context: Context) -> None:
        if self.guarded:
            self._add_variants(column)
        if len(self.seen) == len(self.tests) or not column.levels:
            return
        present = column.level_counts() > 0
        if present.any() and not self.column_names:
            self.name, self.column_names = column.name, frozenset(map(fold, context.names))
            self.is_encoding_guessed = context.guessed_encoding is not None
        others = present.copy()
        for test in self.tests:
            codes = matching_codes(test, column)
            others[codes] = False
            if present[codes].any():
                self.seen.add(test)
        if self.others is not None and others.sum() <= _MOST_OTHER_VALUES:
            self.others.update(compress(column.levels, others))
        if self.others is not None and max(len(self.others), others.sum()) > _MOST_OTHER_VALUES:
            self.others = None

    def _add_variants(self, column: Column) -> None:
        named = {form for test in self.tests for form in test.values}
        forms = {
            form: value for value in self.guarded for form in _variants(fold(value)) if form not in named
        }
        if codes := column.codes_of(forms):
            counts, self.name = column.level_counts(), self.name or column.name
            self.variants |= {forms[fold(column.levels[it])]: column.levels[it] for it in codes if counts[it]}

    def __add__(self, other: NamedValues) -> NamedValues:
        others = None if self.others is None or other.others is None else self.others | other.others
        others = others if others is not None and len(others) <= _MOST_OTHER_VALUES else None
        return replace(
            self if self.name else other,
            seen=self.seen | other.seen,
            others=others,
            variants=other.variants | self.variants,
        )

    @property
    def unseen(self) -> dict[str, nodes.Clause]:
        """Nothing is missed in a column with no filled cell."""
        return dict(named for test, named in self.tests.items() if self.name and test not in self.seen)

    def note(self, values: list[str]) -> str:
        listed = ", ".join(f'"{value}"' for value in values[:5])
        more = f" or {counted(len(values) - 5, 'other value')}" if len(values) > 5 else ""
        return f"No row has {listed}{more} in {print_name(self.name)}."

    def respellings(self) -> Iterator[Stop]:
        for value, other in self.variants.items():
            if value not in self.unseen:
                problem = (
                    f'A Never rule names "{value}" in `{self.name}`, but some rows have "{visible(other)}".'
                )
                advice = "Name both in the rule, or give --allow-unseen if they are different things."
                yield Stop("misspelled-value", self.guarded[value], problem, advice)
        if not (unseen := list(self.unseen.items())):
            return
        others = {other: _digits(other) for other in sorted(self.others or ())}
        for value, clause in unseen[: _MOST_SPELLINGS_COMPARED // max(len(others), 1)]:
            if found := self._respelling(value, others):
                problem = f'The policy names "{value}", which no row has in `{self.name}`, but {found[0]}.'
                advice = f"{found[1]}, or give --allow-unseen if the value is as it should be."
                yield Stop("misspelled-value", clause, problem, advice)

    def _respelling(self, value: str, others: dict[str, list[str]]) -> tuple[str, str] | None:
        """What the table has in the value's place, and what to do about it."""
        if fold(value) in ANSWERS:
            for other in (it for it in others if ANSWERS.get(fold(it)) is ANSWERS[fold(value)]):
                return (
                    f'the table has "{other}"',
                    f"Write {print_value(ANSWERS[fold(value)])}, without quotes",
                )
        if (number := read_number(fold(value), ".")) is not None:
            for other in (it for it in others if read_number(fold(it), ".") == number):
                return f'the table has "{other}"', "Write it as the table does"
        for other in (it for it in others if not as_date(it)) if as_date(value) else ():
            if any(read_date(fold(other), day_first=way) for way in (True, False)):
                return f'the table has dates such as "{other}"', "Write the date without quotes"
        if not value.isascii():
            for other in (it for it in others if self._is_miscoded(value, it)):
                advice = "Name the table's --encoding and save the policy as UTF-8"
                return f'the table has "{other}", which may be the same in another encoding', advice
        # Store 12 is not a misspelling of Store 13, but 2134 may be 02134 after a spreadsheet has opened it.
        numbered = _digits(value)
        if close := nearest(
            value, (other for other, digits in others.items() if digits == numbered), _SAME_WORD
        ):
            return f'the table has "{close}"', "Correct the spelling in the policy"
        if len(parts := set(map(fold, _LIST_MARKS.split(value)))) > 1:
            for other in (it for it in others if fold(it) in parts):
                return f'the table has "{other}"', "Give each value of a list its own quotes"
        if "_" in value and fold(value) in self.column_names:
            return "the table has a column of that name", "Compare the two columns in a new yes/no column"
        return None

    def _is_miscoded(self, value: str, other: str) -> bool:
        """Whether the two differ only beyond ASCII, as one text does when it is decoded in two ways."""
        if (
            other.isascii()
            or value.encode("ascii", "replace").lower() != other.encode("ascii", "replace").lower()
        ):
            return False
        return self.is_encoding_guessed or (_is_western(value) and not _is_western(other))


def _variants(value: str) -> list[str]:
    """Folded texts that surely mean the same: Y for yes, 7.0 for 7, or the text beside an invisible space."""
    answers = [it for it in ANSWERS if it[:1] == value[:1] and ANSWERS[it] is ANSWERS.get(value)]
    padded = [value + ".0", value + ".00"] if value.isdigit() else []
    return [*answers, *padded, *(form for space in "\u200b\ufeff" for form in (space + value, value + space))]


def _is_western(text: str) -> bool:
    return text.encode("cp1252", "replace").decode("cp1252") == text


def _digits(text: str) -> list[str]:
    return [run.lstrip("0") for run in re.findall(r"\d+", text)]
