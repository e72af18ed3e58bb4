"""A column cut into a few labelled slices for a figure, with a boundary at each of a policy's thresholds."""

from collections.abc import Iterable, Iterator
from datetime import date, timedelta
from decimal import Decimal
from itertools import compress
from math import ceil, floor
from typing import Any, NamedTuple

import numpy as np

from targetif.compiler.column_kinds import Kind, fold, operand_key
from targetif.compiler.times import go_back
from targetif.experiment import Experiment
from targetif.grammar import nodes, walk
from targetif.layout.blocks import FEWEST_SHOWN
from targetif.numeric import Integers
from targetif.policy import Policy
from targetif.runtime.mask import condition_mask, policy_columns
from targetif.search.candidates.clauses import column_candidates
from targetif.tables.column_values import cell_text, group_codes, known_values
from targetif.tables.table import Column

_QUANTILES, _MOST_LEVELS, _MOST_THRESHOLDS = 6, 8, 12


class Slices(NamedTuple):
    """A column binned for a figure. `codes` is each row's index in `labels`, or -1 in too small a bin."""

    name: str
    codes: Integers
    labels: list[str]
    thresholds: list[int]
    """The slices that begin at one of the policy's thresholds."""


class _Cut(NamedTuple):
    """A number or date at which one bin of a figure ends and the next begins."""

    value: Decimal | date
    strict: bool
    """Whether the value itself lies below the cut."""


def slice_column(experiment: Experiment, name: str, policy: Policy) -> Slices:
    """Cut a column into ranges, or into its commonest values, reading it as the policy does."""
    read = {fold(own): cells for own, cells in policy_columns(policy.document, experiment.table).items()}
    column = read[fold(name)] if fold(name) in read else experiment.table.column(name)
    clauses = [
        test for test in walk.decision_clauses(policy.document) if fold(operand_key(test)) == fold(name)
    ]
    if column.kind in (Kind.NUMBER, Kind.DATE):
        codes, labels, thresholds = _ranges(column, clauses, experiment.as_of)
    else:
        (codes, labels), thresholds = _levels(column, clauses), []
    codes = np.where(False if column.missing is None else column.missing, len(labels), codes)
    labels.append("(blank)")
    shown = np.bincount(codes, minlength=len(labels)) >= FEWEST_SHOWN
    starts = {int(shown[:at].sum()) for at in thresholds if shown[:at].any() and shown[at:-1].any()}
    places = np.where(shown, np.cumsum(shown) - 1, -1)
    return Slices(column.name, places[codes], list(compress(labels, shown)), sorted(starts))


def _levels(column: Column, clauses: list[nodes.Clause]) -> tuple[Integers, list[str]]:
    """Each row's bin, and the bins' labels: values named in `clauses`, the commonest, and "(others)"."""
    codes, labels = group_codes(column)
    lists = [clause.values for clause in map(_comparison, clauses) if isinstance(clause, nodes.OneOf)]
    named = {fold(text) for texts in lists for text in texts}
    counts = np.bincount(codes[codes >= 0], minlength=len(labels))
    common = np.flatnonzero(counts >= FEWEST_SHOWN).tolist()
    common.sort(key=lambda code: (fold(labels[code]) not in named, -counts[code]))
    kept = sorted(common[:_MOST_LEVELS])
    places = np.full(len(labels) + 1, len(kept))
    places[kept] = np.arange(len(kept))
    return places[codes], [*(labels[code] for code in kept), "(others)"]


def _ranges(
    column: Column, clauses: list[nodes.Clause], as_of: date | None
) -> tuple[Integers, list[str], list[int]]:
    """Bin numbers or dates: each row's bin, the labels, and the bins that start at a clause's threshold."""

    def passes(cut: _Cut) -> Integers:
        relation = ">" if cut.strict else ">="
        comparison: Any = nodes.CompareDate if isinstance(cut.value, date) else nodes.Compare
        clause = comparison(nodes.ColumnRef(column.name), relation, cut.value)
        return np.asarray(condition_mask(clause, {column.name: column}), np.intp)

    own = sorted(set(_cuts(clauses, as_of)))[:_MOST_THRESHOLDS]
    offered = (candidate.comparison for candidate in column_candidates(column, _QUANTILES, None, False))
    passing = {cut: passes(cut) for cut in own}
    # A search's own round cuts fill in the rest, wherever they leave enough rows on both sides.
    for cut in sorted(set(_cuts(filter(None, offered), as_of))):
        rows, known = passes(cut), len(column) - (0 if column.missing is None else int(column.missing.sum()))
        others = [0, known, *(int(mask.sum()) for mask in passing.values())]
        if np.abs(np.array(others) - rows.sum()).min() >= max(FEWEST_SHOWN, known // 50):
            passing[cut] = rows
    cuts = sorted(passing)
    codes = sum(passing.values(), np.zeros(len(column), np.intp))

    labels, whole = [], np.array_equal(cells := known_values(column), np.round(cells))
    for code, (low, high) in enumerate(zip([None, *cuts], [*cuts, None], strict=True)):
        values = column.values[(codes == code) & (True if column.missing is None else ~column.missing)]
        if len(values) and values.min() == values.max():
            labels.append(cell_text(column, values[0]))
        else:
            labels.append(_span(low, high, whole))
    return codes, labels, [cuts.index(cut) + 1 for cut in own]


def _span(low: _Cut | None, high: _Cut | None, whole: bool) -> str:
    """A bin's label, such as "3 to 7", from its edges and never its customers' values. `whole`: integers."""
    if low is None:
        return "any value" if high is None else f"{'≤' if high.strict else '<'} {_cut_text(high.value)}"
    if high is None:
        return f"{'>' if low.strict else '≥'} {_cut_text(low.value)}"
    first, last = (_first_above(low), _first_above(high, -1)) if whole else (low.value, high.value)
    return f"{_cut_text(first)} to {_cut_text(last)}"


def _first_above(cut: _Cut, shift: int = 0) -> Decimal | date:
    """The first integer or date in the bin above the boundary `cut`, plus `shift`."""
    if isinstance(cut.value, date):
        return cut.value + timedelta(cut.strict + shift)
    return Decimal((floor(cut.value) + 1 if cut.strict else ceil(cut.value)) + shift)


def _cut_text(value: Decimal | date) -> str:
    return str(value) if isinstance(value, date) else f"{float(value):.10g}"


def _comparison(clause: nodes.Clause) -> nodes.Clause:
    return clause.comparison if isinstance(clause, nodes.MissingOr) else clause


def _cuts(clauses: Iterable[nodes.Clause], as_of: date | None) -> Iterator[_Cut]:
    for clause in (test for whole in clauses for test in walk.one_by_one(whole)):
        match clause:
            case nodes.Compare(_, relation, value) | nodes.CompareDate(_, relation, value):
                sides = {">": [True], "<=": [True], ">=": [False], "<": [False]}.get(relation, [False, True])
                yield from (_Cut(value, strict) for strict in sides)
            case nodes.Range(_, low, high, includes_low, includes_high):
                yield from (_Cut(low, not includes_low), _Cut(high, includes_high))
            case nodes.WithinLast(_, days) if as_of is not None and days < as_of.toordinal():
                yield _Cut(as_of - timedelta(days), False)
            case nodes.Ago(_, relation, period) if as_of is not None and period.unit != "hour":
                yield _Cut(go_back(as_of, period.length, period.unit), relation in (">=", "<"))
