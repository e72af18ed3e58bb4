"""What a found sentence's words leave unsaid: where its blanks go, and that a value looks filled in."""

from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from targetif.compiler.column_kinds import Kind
from targetif.experiment import Experiment
from targetif.grammar import nodes, walk
from targetif.grammar.printer import Printer
from targetif.option_names import option
from targetif.search.candidates.cuts import decimal
from targetif.search.wording.facts import column_of
from targetif.search.wording.simplify import signed_clauses
from targetif.tables.column_values import known_values

# A value that was filled in has this share of the rows, and so many times those of any of its neighbours.
_LEAST_SHARE, _FEWEST_ROWS, _SPIKE, _NEIGHBOURS = 0.01, 20, 3, 5


def blank_notes(policy: nodes.Document, rows: Experiment) -> Iterator[str]:
    """A note for each column that has blanks, where no clause of the sentence says `missing`."""
    stated = {clause.operand for clause in walk.sentence_clauses(policy) if walk.asks_for_blanks(clause)}
    said: dict[nodes.ColumnRef, list[str]] = {}
    for signed in dict.fromkeys(
        own for rule in walk.conditions(policy.sentence) for own in signed_clauses(rule)
    ):
        operand = next(walk.clauses(signed)).operand
        if isinstance(operand, nodes.ColumnRef) and operand not in stated:
            verb = "meets" if isinstance(signed, nodes.Not) else "fails"
            said.setdefault(operand, []).append(f"{verb} `{Printer(policy).condition(signed)}`")
    for operand, words in said.items():
        if (blank := column_of(operand, policy, rows).missing) is not None:
            yield f"`{operand}` is blank in {_share(blank.mean())} of rows. A blank {', and '.join(words)}."


def filled_in_notes(policies: Iterable[nodes.Document], rows: Experiment) -> Iterator[str]:
    """A note for each column of the sentences whose blanks seem to have been filled with its mean."""
    read = {clause.operand: policy for policy in policies for clause in walk.sentence_clauses(policy)}
    for operand, policy in read.items():
        if not isinstance(operand, nodes.ColumnRef):
            continue
        column = column_of(operand, policy, rows)
        is_number = column.kind is Kind.NUMBER and column.origin != "duration"
        if is_number and (found := _filled_mean(known_values(column))):
            mean, count = found
            treat = Printer(policy).statement(nodes.Treat(mean, (operand.name,)))
            yield (
                f"`{operand}` is {mean:f}, its mean, in {_share(count / len(column))} of rows, as if "
                "blanks had been filled with it. A sentence takes those for real values. If they are not, "
                f"put `{treat}` in a {option('vocabulary')} file."
            )


def _filled_mean(values: NDArray[Any]) -> tuple[Decimal, int] | None:
    """A much repeated value that is the mean of the others to its last digit, and its number of rows."""
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    if len(distinct) <= 2 * _NEIGHBOURS:
        return None
    for at in np.flatnonzero((counts >= max(_LEAST_SHARE * len(values), _FEWEST_ROWS)) & (distinct != 0)):
        others, value = counts * (distinct != distinct[at]), decimal(distinct[at]).normalize()
        # Amounts heap at round numbers, so a whole one must stand out from all the others.
        near = distinct != 0 if value == int(value) else abs(np.arange(len(counts)) - at) <= _NEIGHBOURS
        if counts[at] >= _SPIKE * others[near].max():
            mean = np.average(distinct, weights=others)
            error = np.sqrt(np.average((distinct - mean) ** 2, weights=others) / others.sum())
            # The mean may have been taken of more rows than these.
            if abs(distinct[at] - mean) <= 10.0 ** min(int(value.as_tuple().exponent), 0) / 2 + 3 * error:
                return Decimal(f"{value:f}"), int(counts[at])
    return None


def _share(share: float) -> str:
    return f"{share:.1%}" if share >= 0.001 else "under 0.1%"
