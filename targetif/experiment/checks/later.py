"""Could each column be known beforehand? The findings on columns that may have been measured later."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from targetif.compiler.kinds import Kind
from targetif.experiment.bins import Binning
from targetif.experiment.cells import floats
from targetif.experiment.checks.findings import Finding, Leak, Remedy, stop_on
from targetif.experiment.experiment import Experiment
from targetif.experiment.names import PAST, RESPONSE, says
from targetif.experiment.ties import NOTICEABLE, Tie, ties, ties_of
from targetif.experiment.whole import Whole
from targetif.words import counted, listed

# A longer list of features is no help on a command line.
_LONGEST_LIST = 80
_MOST_COMPARED = 20


def leak_finding(
    rows: Experiment, leaks: Sequence[Leak], given: Collection[str], doubtful: Collection[str]
) -> Finding:
    """For columns of which at least one cannot well have been known beforehand."""
    names = [leak.column for leak in leaks]
    subject, they_were, them = f"{len(names)} columns look", "they were", "them"
    if len(names) == 1:
        subject, they_were, them = "A column looks", "it was", "it"
    return Finding(
        "columns",
        f"{subject} as if {they_were} measured after treatment. A sentence that used {them} would not earn "
        "what it promised.",
        remedies=[
            *leave_out(rows, names, given, doubtful, sure=True),
            Remedy("Only for a column that you know was computed before the arms were drawn, give --before."),
        ],
        leaks=leaks,
    )


def leave_out(
    rows: Experiment, names: Sequence[str], given: Collection[str], doubtful: Collection[str], *, sure: bool
) -> Iterator[Remedy]:
    """The remedy for columns that were measured later, where a policy that was `given` may read some.

    A table with one such column often has more, so the remedy lists those that may stay. It is safe to follow
    blindly, because it also leaves out the `doubtful` columns and those akin to the later ones.
    """
    lead = f"If {listed(names)} {'was' if len(names) == 1 else 'were'} measured after treatment"
    if written := [name for name in names if name in given]:
        yield Remedy(
            f"{lead}, take {listed(written)} out of the policy, or export the table as it then stood."
        )
    if len(written) == len(names):
        return
    names = [name for name in names if name not in given]
    others = [it for it in (*rows.features, *rows.design.features.undated) if it not in names]
    unvouched = [name for name in others if name not in rows.vouched]
    akin = _akin(rows, unvouched, names)
    held = [name for name in unvouched if name in akin or name in doubtful]
    kept = [name for name in rows.table.names if name in others and name not in held]
    if not 0 < len(kept) <= _LONGEST_LIST:
        yield Remedy(f"{lead}, leave out every column that was:", {"ignore": names})
        return
    yield Remedy(
        f"{lead}, name the columns that were known before it. Strike any other later one from this list:",
        {"features": kept} | ({"ignore": [*names, *(it for it in held if it in doubtful)]} if sure else {}),
    )
    if held:
        yield Remedy(
            f"That list also lacks {listed(held, 20)}, which could be later too. "
            "Add any that was known before."
        )


def _akin(rows: Experiment, columns: Sequence[str], later: Sequence[str]) -> set[str]:
    """The columns that are named like a response, or know much of the outcome or of a `later` column."""
    binning = Binning(rows.table, columns)
    akin = {it.column for it in ties(binning, rows) if it.separation >= NOTICEABLE}
    for column in map(rows.table.column, later[:_MOST_COMPARED]):
        lines = [] if column.missing is None else [column.missing.astype(np.float64)]
        lines += [] if column.kind is Kind.TEXT else [np.nan_to_num(floats(column))]
        akin |= {
            it.column for line in lines for it in ties(binning, rows, line) if it.separation >= 2 * NOTICEABLE
        }
    return akin | {name for name in columns if says(name, RESPONSE) and not says(name, PAST)}


def open_questions(rows: Experiment, columns: Collection[str], *, chosen: bool) -> list[Tie]:
    """The columns whose date matters, and that the user has not named.

    One that a search has `chosen` matters if it knows the outcome well, since the sentence might not run.
    """
    names = sorted(set(columns) - rows.vouched)
    return [it for it in ties_of(rows, names) if it.could_fake or (chosen and it.is_close)] if names else []


def ask_about(
    whole: Whole, columns: Collection[str], reader: str, *, chosen: bool = False, given: Collection[str] = ()
) -> None:
    """Stop if the `reader` of these columns leans on one that could be later, and that nobody has named."""
    rows = whole.sample
    if not (tied := open_questions(rows, columns, chosen=chosen)):
        return
    names, was = [it.column for it in tied], "Was it" if len(tied) == 1 else "Were they"
    subject = f"`{names[0]}`, which is" if len(names) == 1 else f"{counted(len(names), 'column')} that are"
    finding = Finding(
        "columns",
        f"{reader} reads {subject} closely tied to the outcome. "
        f"{was} computed as of the day on which the arms "
        "were drawn? A table that is exported afterwards includes what the treatment brought about.",
        remedies=[
            *leave_out(rows, names, given, (), sure=False),
            Remedy("If you know that nothing after that day went into the table:", {"before": names}),
            *([Remedy("If that is true of only some, give --before just those.")] if len(names) > 1 else []),
        ],
        leaks=[
            Leak(
                it.column,
                f"has a cut that sets apart {it.separation:.0%} of the variation in {rows.outcome_name}.",
            )
            for it in tied
        ],
    )
    stop_on([finding])
