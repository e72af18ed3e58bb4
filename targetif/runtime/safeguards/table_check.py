"""Checking that a policy fits a table's cells and names. Every command that runs a policy does so."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from typing import Self

from targetif.compiler.as_of import AsOf, as_of_time
from targetif.compiler.cells import NULLS
from targetif.compiler.checked_form import Among, Operand
from targetif.compiler.column_kinds import fold, operand_key, spellings
from targetif.compiler.lower import Lowering, lower_policy
from targetif.grammar import nodes, walk
from targetif.option_names import option
from targetif.runtime.mask import choices
from targetif.runtime.program import operand_values
from targetif.runtime.safeguards.ambiguous_cells import AmbiguityTally, AmbiguousCells
from targetif.runtime.safeguards.name_clashes import name_clashes
from targetif.runtime.safeguards.never_blanks import blanks_stop, guarding_clauses, unplaced
from targetif.runtime.safeguards.stop import Stop
from targetif.runtime.safeguards.unseen_values import NamedValues
from targetif.tables.column import Column
from targetif.tables.table import Table, as_table
from targetif.tables.values.blank_marks import marks_held


def check_table(
    document: nodes.Document, table: object, *, as_of: AsOf = None, allow_unseen: bool = False
) -> list[str]:
    """Raise whatever would stop `apply` on a table in memory, or else return its notes."""
    known, moment = as_table(table), as_of_time(as_of)
    choices(lower_policy(document), known, moment)  # It reports a cell that a clause cannot compare.
    return Safeguards(document, moment).add(known).enforce(allow_unseen=allow_unseen)


class Safeguards:
    """Checks a policy against a table, batch by batch, for ambiguous cells, blanks and misspellings."""

    def __init__(self, document: nodes.Document, as_of: AsOf = None) -> None:
        self._document, self._as_of = document, as_of_time(as_of)
        self._lowering = Lowering.of(document)
        self._ambiguous, self._ambiguities = AmbiguousCells(document), AmbiguityTally()
        self._unplaced = unplaced(list(walk.decision_clauses(document)))
        self._in_rules = dict.fromkeys(guarding_clauses(document))
        self._unplaced_in_rules = unplaced(list(self._in_rules))
        self._names: Sequence[str] = ()
        self._far_percentages: dict[nodes.Clause, Stop] = {}
        self._blanks = Counter[Operand]()
        # The cells that hold each doubtful mark, and the tables' way to tell whether it is a blank.
        self._marks = Counter[tuple[Operand, str]]()
        self._uses_as_blank: Callable[[str], bool] = lambda mark: False
        self._values: dict[Operand, NamedValues] = defaultdict(NamedValues)
        operands: dict[str, Operand] = {}
        for clause in walk.decision_clauses(document):
            if isinstance(test := walk.when_filled(clause), nodes.OneOf):
                operand = operands.setdefault(operand_key(test), self._lowering.operand(test))
                for value in filter(str.strip, test.values):
                    among = Among(operand, spellings(value, test.exact), test.exact)
                    self._values[operand].tests.setdefault(among, (value, clause))
                    if clause in self._in_rules and not test.exact:
                        self._values[operand].guarded[value] = clause

    def add(self, table: Table) -> Self:
        self._names = table.context.names
        for clause in self._in_rules:
            if stop := _far_percentage(clause, operand_values(table, self._lowering.operand(clause))):
                self._far_percentages[clause] = stop
        self._ambiguities += self._ambiguous.survey(table, self._as_of)
        in_rules = set(map(self._lowering.operand, self._unplaced_in_rules))
        for operand in in_rules.union(map(self._lowering.operand, self._unplaced)):
            column = operand_values(table, operand)
            self._blanks[operand] += 0 if column.missing is None else int(column.missing.sum())
            for mark, rows in marks_held(column, operand.texts).items():
                if fold(mark) in NULLS:
                    self._blanks[operand] += rows
                elif operand in in_rules:  # To tell may take a pass, which only a `Never` rule is worth.
                    self._marks[operand, mark] += rows
                    self._uses_as_blank = table.context.uses_as_blank
                    table.context.will_ask(mark)
        for operand, values in self._values.items():
            values.add(operand_values(table, operand), table.context)
        return self

    def __add__(self, other: Self) -> Self:
        both = copy(self if self._marks else other)
        both._far_percentages = other._far_percentages | self._far_percentages
        both._marks = self._marks + other._marks
        both._ambiguities, both._blanks = self._ambiguities + other._ambiguities, self._blanks + other._blanks
        both._values = {operand: values + other._values[operand] for operand, values in self._values.items()}
        return both

    def stops(self, *, allow_unseen: bool = False) -> Iterator[Stop]:
        yield from self._ambiguous.stops(self._ambiguities)
        for clause, blanks in self._with_blanks(self._unplaced_in_rules).items():
            operand = self._lowering.operand(clause)
            marks = [mark for other, mark in self._marks if other == operand and self._uses_as_blank(mark)]
            yield blanks_stop(self._document, clause, blanks, marks)
        yield from name_clashes(self._document, self._names)
        yield from () if allow_unseen else self._far_percentages.values()
        for values in () if allow_unseen else self._values.values():
            yield from values.respellings()

    def enforce(self, *, allow_unseen: bool = False) -> list[str]:
        """Raise the first problem found, or else return notes on the policy's values that no row holds.

        `allow_unseen` lets through values that seem misspelt, and thresholds far above a column's
        percentages.
        """
        for stop in self.stops(allow_unseen=allow_unseen):
            raise stop.error
        return [values.note(list(values.unseen)) for values in self._values.values() if values.unseen]

    def unseen_values(self) -> Iterator[tuple[nodes.Clause, str]]:
        """Yield each clause that names text values which no row holds, with a message listing them."""
        for values in self._values.values():
            by_clause: dict[nodes.Clause, list[str]] = defaultdict(list)
            for value, clause in values.unseen.items():
                by_clause[clause].append(value)
            yield from ((clause, values.note(unseen)) for clause, unseen in by_clause.items())

    def blanks(self) -> dict[nodes.Clause, int]:
        """Count blank cells in each column whose blanks the policy never mentions, by its first clause."""
        return self._with_blanks(self._unplaced)

    def _with_blanks(self, clauses: list[nodes.Clause]) -> dict[nodes.Clause, int]:
        blanks = self._blanks.copy()
        for (operand, mark), rows in self._marks.items():
            blanks[operand] += rows if self._uses_as_blank(mark) else 0
        return {clause: rows for clause in clauses if (rows := blanks[self._lowering.operand(clause)])}


def _far_percentage(clause: nodes.Clause, column: Column) -> Stop | None:
    """An error if a `Never` threshold is far above a column of percentages: 1 beside 2% may mean 1%."""
    tests = (test for test in walk.one_by_one(clause) if isinstance(test, nodes.Compare))
    test, largest = max(tests, key=lambda test: test.value, default=None), column.largest_percentage
    if largest is None or test is None or test.value <= 2 * largest:
        return None
    problem = (
        f"`{column.name}` is written in per cent, so {test.value:f} means {test.value:%}, "
        "and no cell comes near it."
    )
    advice = (
        f"For {test.value:f}%, write {test.value / 100:f}. "
        f"Give {option('allow_unseen', True)} if the limit is as it should be."
    )
    return Stop("ambiguous-cell", clause, problem, advice)
