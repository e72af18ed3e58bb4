"""Applies a policy to a file: the same rows come out, with a decision beside each."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from datetime import date, datetime
from pathlib import Path
from typing import Any, TypeAlias
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa

from targetif.arguments import checks_arguments
from targetif.compiler.added_columns import AddedColumns
from targetif.compiler.as_of import as_of_time
from targetif.compiler.checked_form import Read
from targetif.compiler.column_kinds import fold
from targetif.compiler.lottery import Lottery
from targetif.compiler.lower import lower_policy
from targetif.compiler.times import is_now
from targetif.compiler.trace import AuditTrace
from targetif.errors import UsageError
from targetif.files import PathLike, refuse_overwrite
from targetif.grammar import nodes, walk
from targetif.grammar.printer import print_action
from targetif.layout.html import str_as_html
from targetif.option_names import option
from targetif.runtime.lottery import RepeatedIds, drawn
from targetif.runtime.mask import choices
from targetif.runtime.safeguards.drift import Drift
from targetif.runtime.safeguards.table_check import Safeguards
from targetif.tables.arrow_buffers import bools, numbers
from targetif.tables.batches import Batches, open_batches
from targetif.tables.column import EPOCH, Column, NumPyArray
from targetif.tables.options import ReadingOptions
from targetif.tables.table import Table
from targetif.tables.writing import Decisions, as_the_file_writes, inner_suffix, repeated_texts, write_rows
from targetif.words import counted

Explainer: TypeAlias = Callable[[Table, date, NumPyArray | None], tuple[NumPyArray, list[str], list[str]]]
"""Gives each row of a batch its place in a list of reason codes, and in one of reasons."""


@dataclass(frozen=True, repr=False)
class Applied:
    """What `apply` wrote: the file, its rows, and how many were targeted and got each of the `actions`.

    `blanks` counts, by column, the blank cells of which the policy says nothing. The lottery took the action
    from `held_out` rows, and gave one to `explored` others.
    The `trace` says which policy decided, and as of when.
    """

    out: str
    column: str
    rows: int
    targeted: int
    actions: dict[str, int]
    blanks: dict[str, int]
    notes: tuple[str, ...]
    held_out: int
    explored: int
    trace: AuditTrace = field(kw_only=True)

    @property
    def summary(self) -> str:
        def share(rows: int) -> str:
            return f" ({rows / self.rows:.1%})" if self.rows else ""

        whole = f"Targeted {self.targeted:,} of {counted(self.rows, 'row')}{share(self.targeted)}."
        parts = (f"  {print_action(name)}: {rows:,}{share(rows)}" for name, rows in self.actions.items())
        if self.held_out or self.explored:
            whole += f" The lottery held out {self.held_out:,}, and added {self.explored:,}."
        return "\n".join([f"{whole} Wrote {self.out}.", *parts])

    def __repr__(self) -> str:
        return "\n".join([self.summary, str(self.trace), *self.notes])

    _repr_html_ = str_as_html

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"notes": list(self.notes), "trace": self.trace._asdict()}


@checks_arguments
def apply_policy(
    document: nodes.Document,
    data: Any,
    out: PathLike,
    record: str = "",
    explainer: Explainer | None = None,
    /,
    *,
    column: str = "decision",
    as_of: date | str | None = None,
    allow_unseen: bool = False,
    allow_drift: bool = False,
    batch_rows: int | None = None,
    **reading: Any,
) -> Applied:
    """Copy the table `data` to `out`, adding the policy's decisions. `reading` goes to `open_batches`.

    `as_of` stands for today. `allow_unseen` accepts a value that the table seems to spell another way, and
    `allow_drift` a table unlike the one in the `record` of a policy that a search found. An `explainer`
    adds reasons.
    """
    options = ReadingOptions(**reading)
    refuse_overwrite(out, data, *options.files)
    inner_suffix(Path(out))
    if not column.strip():
        raise UsageError(f"{option('column')} needs a name.")
    batches = open_batches(data, batch_rows=batch_rows, **options.keywords())
    if isinstance(data, Iterator) and not batches.estimated_rows:
        raise UsageError("The stream has no rows. If it was read before, open the stream again.")
    policy, day, lottery = lower_policy(document), as_of_time(as_of), Lottery.of(document)
    names, actions, trace = AddedColumns(column), walk.actions(document), AuditTrace.of(document, day)
    beside = [
        *names.of_lottery(document),
        *((names.reason_codes, names.reasons) if explainer else ()),
    ]
    for name in (name for name in (column, *beside) if fold(name) in map(fold, batches.names)):
        new = "one" if name == column else "columns"
        advice = f"Name the new {new} with {option('column', 'NAME')}"
        advice += "." if name == column else ", which adds NAME and puts NAME_ before the others."
        raise UsageError(f"{batches.name} already has a column `{name}`. {advice}")
    repeats, moved = RepeatedIds(lottery) if lottery else None, np.zeros(2, np.int64)
    decisions = Decisions(policy.decisions, Path(out))
    safeguards, drift = Safeguards(document, day), Drift(document, "" if allow_drift else record, day)
    counts = np.zeros(len(policy.decisions), np.int64)
    history, unseen = _history(document, batches, day, allow_unseen)

    def decided() -> Iterator[tuple[pa.Table, dict[str, pa.Array]]]:
        for table, cells in batches.select(walk.table_columns(document)).beside_all_cells():
            rows = slice(table.first_row, table.first_row + len(table))
            table = (
                table.extended({name: own.take(rows) for name, own in history.items()}) if history else table
            )
            chosen = choices(policy, table, day)
            safeguards.add(table)
            drift.add(table)
            added, moves = dict[str, pa.Array](), None
            if lottery and repeats:
                after = drawn(lottery, chosen, table, day)
                repeats.add(after.draws)
                for name, chances in after.columns(lottery, chosen, names, actions).items():
                    added[name] = as_the_file_writes(numbers(chances), batches, Path(out))
                if names.barred in beside:
                    added[names.barred] = bools(after.barred)
                added[names.moment] = _moments(day, document.zone, len(table), Path(out))
                chosen, moves = after.choices, after.choices - chosen
                moved[:] += [np.count_nonzero(moves < 0), np.count_nonzero(moves > 0)]
            if explainer:
                places, *texts = explainer(table, day, moves)
                for name, own in zip((names.reason_codes, names.reasons), texts, strict=True):
                    added[name] = repeated_texts(own, places, Path(out))
            counts[:] += [np.count_nonzero(chosen == choice) for choice in range(len(counts))]
            yield cells, {column: decisions.column(chosen), **added}
        # These need every row, and still come before the output appears.
        unseen.extend(safeguards.enforce(allow_unseen=allow_unseen))
        drift.enforce()
        if lottery and repeats:
            repeats.enforce(batches.select([lottery.id]))

    write_rows(Path(out), batches.sheet, batches.locale, decided(), trace._asdict())
    blanks = {str(clause.operand): rows for clause, rows in safeguards.blanks().items()}
    notes = [*batches.notes, *unseen]
    notes += (
        f"`{name}` is blank in {counted(rows, 'row')}. The policy does not mention blanks there, so every "
        'comparison with them is false, and every "is not" is true.'
        for name, rows in blanks.items()
    )
    sent = dict(zip(walk.actions(document), counts[1:].tolist(), strict=False))
    rows, targeted = int(counts.sum()), int(counts[1:].sum())
    return Applied(
        str(out),
        column,
        rows,
        targeted,
        sent,
        blanks,
        (*notes, *decisions.notes),
        *moved.tolist(),
        trace=trace,
    )


def _moments(as_of: date, zone: str | None, rows: int, out: Path) -> pa.Array:
    """The moment of decision in every row. The present is on the clock of the policy's zone, or ours."""
    if isinstance(as_of, datetime) and is_now(as_of):
        as_of = as_of.astimezone(ZoneInfo(zone) if zone else None).replace(tzinfo=None, microsecond=0)
    if isinstance(as_of, datetime):
        return repeated_texts([as_of.isoformat(" ")], np.zeros(rows, np.int8), out)
    return numbers(np.full(rows, as_of.toordinal() - EPOCH, np.int32)).view(pa.date32())


def _history(
    document: nodes.Document, batches: Batches, as_of: date, allow_unseen: bool
) -> tuple[dict[str, Column], list[str]]:
    """The values that a policy reads from events, for all the rows, and any notes. Only ids are loaded."""
    if not (logs := walk.event_tables(document)):
        return {}, []
    from targetif.runtime.events.history import with_history

    ids = batches.select(events.id for events in logs).read()
    table, notes = with_history(document, ids, as_of, allow_unseen=allow_unseen)
    return {name: table.read(Read(name, None)) for name in table.summaries}, notes
