"""A file in, and the same rows out with a decision beside each."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from targetif.compiler.kinds import fold
from targetif.compiler.lower import as_of_time, lower_policy
from targetif.errors import UsageError
from targetif.files import PathLike, refuse_overwrite
from targetif.grammar import nodes, walk
from targetif.grammar.printer import print_action
from targetif.runtime.batches import open_batches
from targetif.runtime.mask import choices
from targetif.runtime.output import Decisions, inner_suffix, write_rows
from targetif.runtime.safeguards import Safeguards
from targetif.words import counted


@dataclass(frozen=True, repr=False)
class Applied:
    """`blanks` counts, by column, the blank cells of which the policy says nothing.

    `actions` counts the rows that get each action of a "Send" policy.
    """

    out: str
    column: str
    rows: int
    targeted: int
    actions: dict[str, int]
    blanks: dict[str, int]
    notes: tuple[str, ...]

    @property
    def summary(self) -> str:
        def share(rows: int) -> str:
            return f" ({rows / self.rows:.1%})" if self.rows else ""

        whole = f"Targeted {self.targeted:,} of {counted(self.rows, 'row')}{share(self.targeted)}."
        parts = (f"  {print_action(name)}: {rows:,}{share(rows)}" for name, rows in self.actions.items())
        return "\n".join([f"{whole} Wrote {self.out}.", *parts])

    def __repr__(self) -> str:
        return "\n".join([self.summary, *self.notes])

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"notes": list(self.notes)}


def apply_policy(
    document: nodes.Document,
    data: PathLike,
    out: PathLike,
    *,
    column: str = "decision",
    as_of: date | str | None = None,
    allow_unseen: bool = False,
    **reading: Any,
) -> Applied:
    """`reading` holds the options of `read_table` that settle an ambiguous file."""
    refuse_overwrite(out, data)
    inner_suffix(Path(out))
    if not column.strip():
        raise UsageError("--column needs a name.")
    batches = open_batches(data, columns=None, **reading)
    if fold(column) in map(fold, batches.names):
        raise UsageError(f"{data} already has a column `{column}`. Name the new one with --column NAME.")
    policy, day = lower_policy(document), as_of_time(as_of)
    decisions = Decisions(policy.decisions, Path(out))
    safeguards = Safeguards(document, day)
    counts = np.zeros(len(policy.decisions), np.int64)
    unseen: list[str] = []

    def decided() -> Iterator[tuple[pa.Table, dict[str, pa.Array]]]:
        for table, cells in batches.select(read.column for read in policy.reads).beside_all_cells():
            chosen = choices(policy, table, day)
            safeguards.add(table)
            counts[:] += [np.count_nonzero(chosen == choice) for choice in range(len(counts))]
            yield cells, {column: decisions.column(chosen)}
        # These need every row, and still come before the output appears.
        unseen.extend(safeguards.judge(allow_unseen=allow_unseen))

    write_rows(Path(out), batches.sheet, batches.habits, decided())
    blanks = {clause.column: rows for clause, rows in safeguards.blanks().items()}
    notes = [*batches.notes, *unseen]
    notes += (
        f"`{name}` is blank in {counted(rows, 'row')}. The policy does not mention blanks there, so every "
        'comparison with them is false, and every "is not" is true.'
        for name, rows in blanks.items()
    )
    sent = dict(zip(walk.actions(document), counts[1:].tolist(), strict=False))
    rows, targeted = int(counts.sum()), int(counts[1:].sum())
    return Applied(str(out), column, rows, targeted, sent, blanks, (*notes, *decisions.notes))
