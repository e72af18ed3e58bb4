"""What `apply` looks for before it writes: signs that a policy no longer fits the table it is run on."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import compress

from targetif.compiler.kinds import fold, nearest, spellings
from targetif.compiler.lower import Among, Lowering, Read
from targetif.errors import DataError
from targetif.grammar import nodes, walk
from targetif.grammar.printer import print_condition
from targetif.grammar.spelling import print_name
from targetif.runtime.column import Column
from targetif.runtime.program import matching_codes
from targetif.runtime.table import Table
from targetif.words import counted

# Male and Female score 0.8.
_SAME_WORD = 0.81
_MOST_SPELLINGS_COMPARED = 1_000_000
# A column with more values than this holds ids or free text, where a near miss means nothing.
_MOST_OTHER_VALUES = 200_000


class _NamedValues:
    """The values that a policy names in one column: which ones rows have had, and what else they had."""

    def __init__(self) -> None:
        self.name = ""
        self.tests: dict[Among, str] = {}
        self.seen: set[Among] = set()
        self.others: dict[str, None] | None = {}

    def add(self, column: Column) -> None:
        if len(self.seen) == len(self.tests) or not column.levels:
            return
        present = column.level_counts() > 0
        if present.any():
            self.name = column.name
        others = present.copy()
        for test in self.tests:
            codes = matching_codes(test, column)
            others[codes] = False
            if present[codes].any():
                self.seen.add(test)
        if self.others is not None:
            for level in compress(column.levels, others):
                self.others[level] = None
                if len(self.others) > _MOST_OTHER_VALUES:
                    self.others = None
                    break

    def unseen(self) -> list[str]:
        """Nothing is missed in a column with no filled cell."""
        return list(
            dict.fromkeys(it for test, it in self.tests.items() if self.name and test not in self.seen)
        )


class Safeguards:
    """Its findings cover every table that has been added, as if they were one."""

    def __init__(self, document: nodes.Document, table: Table | None = None) -> None:
        self._document = document
        self._lowering = Lowering.of(document)
        self._rules = [never.condition for never in document.all(nodes.Never)]
        self._unplaced = _unplaced([branch.condition for branch in walk.decision_list(document)])
        clauses = [*self._unplaced, *_unplaced(self._rules)]
        self._blanks = dict.fromkeys(map(self._lowering.read, clauses), 0)
        self._values: dict[Read, _NamedValues] = defaultdict(_NamedValues)
        reads: dict[str, Read] = {}
        for clause in map(walk.when_filled, walk.decision_clauses(document)):
            if isinstance(clause, nodes.OneOf):
                read = reads.setdefault(fold(clause.column), self._lowering.read(clause))
                values = self._values[read]
                for value in clause.values:
                    values.tests.setdefault(Among(read, spellings(value, clause.exact), clause.exact), value)
        if table is not None:
            self.add(table)

    def add(self, table: Table) -> None:
        for read in self._blanks:
            if (missing := table.read(read).missing) is not None:
                self._blanks[read] += int(missing.sum())
        for read, values in self._values.items():
            values.add(table.read(read))

    def _with_blanks(self, clauses: list[nodes.Clause]) -> Iterator[tuple[nodes.Clause, int]]:
        return ((it, blanks) for it in clauses if (blanks := self._blanks[self._lowering.read(it)]))

    def blanks(self) -> dict[str, int]:
        """Blanks that the policy does not speak of. Every comparison with one is false."""
        return {clause.column: blanks for clause, blanks in self._with_blanks(self._unplaced)}

    def stop_on_unplaced_never(self) -> None:
        """A blank in an opt-out column may be a refusal that was lost, so nobody may guess its side."""
        for clause, blanks in self._with_blanks(_unplaced(self._rules)):
            rule = next(rule for rule in self._rules if clause in walk.clauses(rule))
            missing = nodes.Missing(clause.column)
            excluded = print_condition(missing, self._document)
            allowed = print_condition(nodes.And((rule, nodes.Not(missing))), self._document)
            raise DataError(
                f"`{clause.column}` is blank in {counted(blanks, 'row')}, and the Never rule does not say "
                f"where they go.\nTo leave them out, add:\n  Never target anyone if {excluded}.\n"
                f"To let them be targeted, change the rule to:\n  Never target anyone if {allowed}."
            )

    def unseen_values(self, *, allow: bool) -> Iterator[str]:
        """A note for each text value that no row holds. Stop if the table spells it another way."""
        for column in self._values.values():
            if values := column.unseen():
                if not allow and column.others:
                    compared = values[: _MOST_SPELLINGS_COMPARED // len(column.others)]
                    _stop_on_respelling(column.name, compared, sorted(column.others))
                listed = ", ".join(f'"{value}"' for value in values[:5])
                more = f" or {counted(len(values) - 5, 'other value')}" if len(values) > 5 else ""
                yield f"No row has {listed}{more} in {print_name(column.name)}."


def _unplaced(conditions: list[nodes.Condition]) -> list[nodes.Clause]:
    """The first clause on each column whose blanks the conditions do not mention."""
    clauses = [clause for condition in conditions for clause in walk.clauses(condition)]
    placed = {fold(it.column) for it in clauses if isinstance(it, nodes.Missing | nodes.MissingOr)}
    firsts: dict[str, nodes.Clause] = {}
    for clause in clauses:
        firsts.setdefault(fold(clause.column), clause)
    return [clause for column, clause in firsts.items() if column not in placed]


def _stop_on_respelling(column: str, values: list[str], others: list[str]) -> None:
    digits = {other: _digits(other) for other in others}
    for value in values:
        # Store 12 is not a misspelling of Store 13, but 2134 may be 02134 after a spreadsheet has opened it.
        numbered = _digits(value)
        if close := nearest(value, (other for other in others if digits[other] == numbered), _SAME_WORD):
            raise DataError(
                f'The policy names "{value}", which no row has in `{column}`, but the table has '
                f'"{close}". Correct the spelling in the policy, or give --allow-unseen if they are '
                "different things."
            )


def _digits(text: str) -> list[str]:
    return [run.lstrip("0") for run in re.findall(r"\d+", text)]
