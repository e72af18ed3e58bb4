"""The text values that a policy names: which no row holds, and whether the table spells them another way."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import compress

from targetif.compiler.cells import ANSWERS
from targetif.compiler.checked_form import Among
from targetif.compiler.column_kinds import fold, nearest
from targetif.grammar import nodes
from targetif.grammar.clause_printer import print_name, print_value, visible
from targetif.grammar.scanner import as_date
from targetif.option_names import option
from targetif.runtime.program import matching_codes
from targetif.runtime.safeguards.stop import Stop
from targetif.tables.column import Column
from targetif.tables.values.blank_marks import TableContext
from targetif.tables.values.notation import read_date, read_number
from targetif.words import counted

# Male and Female score 0.8.
_SAME_WORD = 0.81
_MOST_SPELLINGS_COMPARED = 1_000_000
# A column with more values than this holds ids or free text, where a near miss means nothing.
_MOST_OTHER_VALUES = 200_000
_LIST_MARKS = re.compile(r"[,;/|]| or ")


@dataclass
class NamedValues:
    """Tracks which of the text values that a policy names in one column occur, to catch misspellings.

    `tests` maps each value's test to its spelling and clause. `others` holds the column's other values, or is
    `None` if there are too many.
    """

    tests: dict[Among, tuple[str, nodes.Clause]] = field(default_factory=dict)
    # The values that `Never` rules name, and other ways of writing them that some row has.
    guarded: dict[str, nodes.Clause] = field(default_factory=dict)
    variants: dict[str, str] = field(default_factory=dict)
    name: str = ""
    seen: set[Among] = field(default_factory=set)
    others: set[str] | None = field(default_factory=set)
    column_names: frozenset[str] = frozenset()
    is_encoding_guessed: bool = False

    def add(self, column: Column, context: TableContext) -> None:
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
        variants = ((form, value) for value in self.guarded for form in _variants(fold(value)))
        forms = {form: value for form, value in variants if form not in named}
        if codes := column.codes_of(forms):
            counts, self.name = column.level_counts(), self.name or column.name
            held = (column.levels[code] for code in codes if counts[code])
            self.variants |= {forms[fold(level)]: level for level in held}

    def __add__(self, other: "NamedValues") -> "NamedValues":
        others = None if self.others is None or other.others is None else self.others | other.others
        others = others if others is not None and len(others) <= _MOST_OTHER_VALUES else None
        seen, variants = self.seen | other.seen, other.variants | self.variants
        return replace(self if self.name else other, seen=seen, others=others, variants=variants)

    @property
    def unseen(self) -> dict[str, nodes.Clause]:
        """The policy's values that no row holds, with their clauses. Empty if the column is all blank."""
        return dict(named for test, named in self.tests.items() if self.name and test not in self.seen)

    def note(self, values: list[str]) -> str:
        listed = ", ".join(f'"{value}"' for value in values[:5])
        more = f" or {counted(len(values) - 5, 'other value')}" if len(values) > 5 else ""
        return f"No row has {listed}{more} in {print_name(self.name)}."

    def respellings(self) -> Iterator[Stop]:
        """Yield an error for each of the policy's text values that the table seems to spell another way."""
        allow = option("allow_unseen", True)
        for value, other in self.variants.items():
            if value not in self.unseen:
                shown = visible(other)
                problem = f'A Never rule names "{value}" in `{self.name}`, but some rows have "{shown}".'
                advice = f"Name both in the rule, or give {allow} if they are different things."
                yield Stop("misspelled-value", self.guarded[value], problem, advice)
        if not (unseen := list(self.unseen.items())):
            return
        others = {other: _digits(other) for other in sorted(self.others or ())}
        for value, clause in unseen[: _MOST_SPELLINGS_COMPARED // max(len(others), 1)]:
            if found := self._respelling(value, others):
                problem = f'The policy names "{value}", which no row has in `{self.name}`, but {found[0]}.'
                advice = f"{found[1]}, or give {allow} if the value is as it should be."
                yield Stop("misspelled-value", clause, problem, advice)

    def _respelling(self, value: str, others: dict[str, list[str]]) -> tuple[str, str] | None:
        """Texts on which of the column's values, `others`, seems to mean `value`, and on how to fix it."""
        answer, number = ANSWERS.get(fold(value)), read_number(fold(value), ".")
        for other in others if answer is not None else ():
            if ANSWERS.get(fold(other)) is answer:
                return f'the table has "{other}"', f"Write {print_value(answer)}, without quotes"
        for other in others if number is not None else ():
            if read_number(fold(other), ".") == number:
                return f'the table has "{other}"', "Write it as the table does"
        for other in others if as_date(value) else ():
            if not as_date(other) and any(read_date(fold(other), day_first=way) for way in (True, False)):
                return f'the table has dates such as "{other}"', "Write the date without quotes"
        for other in others if not value.isascii() else ():
            if self._is_miscoded(value, other):
                advice = f"Name the table's encoding with {option('encoding')} and save the policy as UTF-8"
                return f'the table has "{other}", which may be the same in another encoding', advice
        # Store 12 is not a misspelling of Store 13, but 2134 may be 02134 after a spreadsheet has opened it.
        numbered = _digits(value)
        alike = (other for other, digits in others.items() if digits == numbered)
        if close := nearest(value, alike, _SAME_WORD):
            return f'the table has "{close}"', "Correct the spelling in the policy"
        parts = set(map(fold, _LIST_MARKS.split(value)))
        for other in others if len(parts) > 1 else ():
            if fold(other) in parts:
                return f'the table has "{other}"', "Give each value of a list its own quotes"
        if "_" in value and fold(value) in self.column_names:
            return "the table has a column of that name", "Compare the two columns in a new yes/no column"
        return None

    def _is_miscoded(self, value: str, other: str) -> bool:
        """Whether the two differ only beyond ASCII, as one text does when it is decoded in two ways."""
        skeletons = {text.encode("ascii", "replace").lower() for text in (value, other)}
        if other.isascii() or len(skeletons) > 1:
            return False
        return self.is_encoding_guessed or (_is_western(value) and not _is_western(other))


def _variants(value: str) -> list[str]:
    """Other spellings that surely mean `value`: y for yes, 7.0 for 7, or it beside an invisible space."""
    answers = [word for word in ANSWERS if word[:1] == value[:1] and ANSWERS[word] is ANSWERS.get(value)]
    padded = [value + ".0", value + ".00"] if value.isdigit() else []
    return [*answers, *padded, *(form for space in "\u200b\ufeff" for form in (space + value, value + space))]


def _is_western(text: str) -> bool:
    return text.encode("cp1252", "replace").decode("cp1252") == text


def _digits(text: str) -> list[str]:
    return [run.lstrip("0") for run in re.findall(r"\d+", text)]
