"""Prove two policies equivalent, or one narrower or broader, or give a customer on whom they differ."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import date
from itertools import islice, product
from typing import TYPE_CHECKING, Any

from targetif.analysis.diff.difference import Counts, Difference, Move, Verdict, Witness
from targetif.compiler.as_of import AsOf, as_of_day, as_of_time
from targetif.compiler.cells import TIME_UNITS
from targetif.compiler.checked_form import Read
from targetif.compiler.column_kinds import Kind
from targetif.compiler.lower import blank_codes, lower_policy
from targetif.compiler.proofs.logic import SECONDS, Logic
from targetif.compiler.proofs.netlist import UndecidedError
from targetif.errors import DataError
from targetif.grammar import walk
from targetif.grammar.nodes import AlsoTarget, Constant, Decision, Document, Standing, Target
from targetif.grammar.printer import Printer
from targetif.runtime.row import policy_decision

if TYPE_CHECKING:
    from targetif.tables.table import Table

_ROWS_SHOWN = 5
_TRIES = 64
# Days on which months back are longest and shortest.
_TELLING_DAYS = [
    date(*day)
    for day in ((2024, 3, 1), (2024, 3, 31), (2025, 3, 1), (2024, 9, 1), (2025, 2, 1), (2025, 5, 1))
]
_MAYBE_IMPOSSIBLE = "An example may be impossible: the proof does not know every tie between these events."
_CHANGES = ("added", "dropped", "switched")


def diff_documents(old: Document, new: Document, *, data: object = None, as_of: AsOf = None) -> Difference:
    """Compare two policies' decisions for every possible customer, on the day `as_of` or else on any day.

    With `data`, a table, also count the rows whose decision changes.
    """
    day = None if as_of is None else as_of_day(as_of, new.zone)
    table = None
    if data is not None:
        from targetif.tables.table import as_table

        table = as_table(data)
    counts = None if table is None else count_changes(old, new, table, as_of)
    comparison = _PolicyPair(old, new, day, () if table is None else table.names)
    added, dropped, switched = map(comparison.witness, _CHANGES)
    verdict: Verdict
    if switched or (added and dropped):
        verdict = "different"
    elif comparison.doubts:
        verdict = "undecided"
    else:
        verdict = "broader" if added else "narrower" if dropped else "equivalent"
    notes = comparison.doubts if verdict == "undecided" else list(comparison.assumptions())
    if (added or dropped or switched) and not comparison.has_real_examples:
        notes = [*notes, _MAYBE_IMPOSSIBLE]
    if changed := list(_lottery_changes(old, new, as_of)):
        verdict, notes = "different", [*notes, *changed]
    if (old.draws or new.draws) and (added or dropped or switched or counts):
        notes = [*notes, "The examples and counts are before any lottery."]
        verdict = "different" if verdict in ("narrower", "broader") and new.all(AlsoTarget) else verdict
    return Difference(verdict, added, dropped, switched, tuple(dict.fromkeys(notes)), counts)


def _lottery_changes(old: Document, new: Document, as_of: AsOf) -> Iterator[str]:
    """The ways in which two policies' lotteries would draw other people."""
    before, after = ([replace(draw, id=draw.id.casefold()) for draw in one.draws] for one in (old, new))
    if before != after:
        was, now = (" ".join(map(Printer(one).statement, one.draws)) or "none." for one in (old, new))
        yield f"The lottery was: {was} It is now: {now}"
    elif before and old.name != new.name:
        yield "The name has changed, so the lottery draws other people."
    elif new.all(AlsoTarget):
        if walk.actions(old) != walk.actions(new):
            yield "The actions or their order have changed, so the lottery shares them out differently."
        everyone = (
            Document((Target(Constant(True)), *(own for own in one.in_force if isinstance(own, Standing))))
            for one in (old, new)
        )
        if not diff_documents(*everyone, as_of=as_of).equivalent:
            yield "The `Never` rules have changed, and they decide whom `Also target` can reach."


def _change(old: Decision, new: Decision) -> str | None:
    """Whether going from `old` to `new` makes a customer "added", "dropped", "switched", or none of them."""
    if old and new:
        return "switched" if old != new else None
    return "added" if new else "dropped" if old else None


def count_changes(old: Document, new: Document, table: "Table", as_of: AsOf) -> Counts:
    """How many of the table's rows get another decision under the new policy."""
    import numpy as np

    from targetif.runtime.checked import with_events
    from targetif.runtime.mask import policy_actions
    from targetif.runtime.safeguards.ambiguous_cells import AmbiguousCells

    now, chosen = as_of_time(as_of), []
    for document in (old, new):
        own = with_events(document, table, now)
        AmbiguousCells(document).refuse(own, now)
        chosen.append(policy_actions(document, own, as_of=now))
    before, after = chosen
    pairs = [(was, now) for was in walk.decisions(old) for now in walk.decisions(new)]
    pair = before.astype(np.intp) * len(walk.decisions(new)) + after
    rows = np.bincount(pair, minlength=len(pairs)).tolist()
    moves = [Move(*both, size) for both, size in zip(pairs, rows, strict=True) if size and _change(*both)]
    moves.sort(key=lambda move: -move.rows)
    fields: dict[str, Any] = {"old": int(np.count_nonzero(before)), "new": int(np.count_nonzero(after))}
    for change in _CHANGES:
        changed = np.flatnonzero(np.array([_change(*both) == change for both in pairs])[pair])
        fields |= {change: len(changed), f"first_{change}": tuple((changed[:_ROWS_SHOWN] + 1).tolist())}
    return Counts(len(table), **fields, moves=tuple(moves))


class _PolicyPair:
    """Searches for customers on whom two policies differ. `doubts` lists why finding none is no proof."""

    def __init__(self, old: Document, new: Document, as_of: date | None, names: tuple[str, ...]) -> None:
        # `Target no one` reads no column, so its `Never` rules say nothing about what a column can hold.
        old, new = (one if walk.columns(one) else Document((one.sentence,)) for one in (old, new))
        self._documents, self._as_of, self._names = (old, new), as_of, names
        self._logic = Logic(self._documents, as_of=as_of, names=names)
        self._outcomes = [self._signals(at) for at in (0, 1)]
        reads = (lower_policy(document).reads for document in (old, new))
        self._reads = [{self._logic.key(read): read for read in each} for each in reads]
        self.doubts = [
            f'Only one policy treats "{code}" in `{before.column}` as missing; '
            "the other may read it as a value."
            for before, after in self._shared()
            for code in sorted(_notations(before) ^ _notations(after))
        ]
        for before, after in self._shared():
            if before.summary and after.summary and before.summary.plain() != after.summary.plain():
                self.doubts.append(
                    f"The policies date, match or read the {before.summary.events} differently."
                )
        self.has_real_examples = self._logic.events.are_all_possible()
        dated = (read.kind is Kind.DATE or read.summary for pair in self._shared() for read in pair)
        if old.zone != new.zone and any(dated):
            self.doubts.append("The policies count days in different zones, so a timestamp's day may differ.")

    def _signals(self, at: int) -> dict[Decision, int]:
        document = self._documents[at]
        chosen = self._logic.choices(walk.decision_list(document), at)
        return {decision: chosen[choice] for choice, decision in enumerate(walk.decisions(document))}

    def witness(self, change: str) -> Witness | None:
        """A customer who is "added", "dropped" or "switched" (`change`), checked by running both policies."""
        logic, (before, after) = self._logic, self._outcomes
        either, both = logic.circuit.any, logic.circuit.all
        wanted = {old: either(after[new] for new in after if _change(old, new) == change) for old in before}
        goal = [either(both([before[old], signal]) for old, signal in wanted.items())]
        try:
            if not logic.circuit.possible(*goal):
                return None
            if logic.counts_months:
                return self._on_some_day(change)
            cells, day = logic.example(goal, logic.filled(), logic.ordinary())
        except UndecidedError:
            self.doubts.append(f"The solver did not finish in {SECONDS:g} seconds.")
            return None
        # A column that is read as unlike types has a cell for each. As text, one may suit every reading.
        options = [
            [
                (axis.column, cells[axis] if len(axes) == 1 else cells[axis] and str(cells[axis]))
                for axis in axes.values()
            ]
            for axes in logic.columns.values()
        ]
        for row in map(dict, islice(product(*options), _TRIES)):
            with suppress(DataError):
                old, new = (policy_decision(one, row, as_of=day or self._as_of) for one in self._documents)
                if _change(old, new) == change:
                    return Witness(
                        row, old, new, day, tuple(read.column for read in logic.operands if read.summary)
                    )
        mixed = [f"`{option[0][0]}` is compared as unlike types" for option in options if len(option) > 1]
        cause = ", and ".join(mixed) or "Two limits are closer than a 64-bit float can tell"
        self.doubts.append(f"{cause}, so the answer depends on how the cells are stored.")
        return None

    def _on_some_day(self, change: str) -> Witness | None:
        """A witness on a given day, on which each number of months is a known number of days."""
        for day in (date.today(), *_TELLING_DAYS):
            if found := _PolicyPair(*self._documents, day, self._names).witness(change):
                return replace(found, as_of=day)
        self.doubts.append("The answer may depend on the length of the months. Compare them as of one day.")
        return None

    def assumptions(self) -> Iterator[str]:
        for before, after in self._shared():
            if before.column != after.column:
                yield f"This takes `{before.column}` and `{after.column}` to be one column."
            if {before.kind, after.kind} == {Kind.FLAG, Kind.NUMBER}:
                yield f"One policy reads `{after.column}` as yes/no, so this covers cells of 0, 1 and blank."
            if before.unit != after.unit and {before.unit, after.unit} & TIME_UNITS.keys():
                yield f"`{after.column}` has different units, so this does not cover a column of durations."
            if before.kind is not Kind.TEXT and (unread := _words(before) ^ _words(after)):
                yield f'Only one policy can read "{min(unread)}" in `{after.column}`; the other stops.'
        if self._as_of:
            yield f"This holds as of {self._as_of}."

    def _shared(self) -> Iterator[tuple[Read, Read]]:
        before, after = self._reads
        return ((read, after[key]) for key, read in before.items() if key in after)


def _words(read: Read) -> set[str]:
    """The missing-value codes that are neither a plain number nor a plain date."""
    texts = (code for code in read.codes if isinstance(code, str))
    return {code for code in texts if len(set(map(type, blank_codes([code])))) == 1}


def _notations(read: Read) -> set[str]:
    """Codes such as "01/01/1900" or "9,999", which a table's reader could take for a date or a number."""
    is_ordered = read.kind in (Kind.NUMBER, Kind.DATE, Kind.FLAG)
    return {code for code in _words(read) if is_ordered and any(map(str.isdigit, code))}
