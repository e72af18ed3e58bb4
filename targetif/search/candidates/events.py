"""The candidate clauses on a value from events, each with its complement in plain words."""

from decimal import Decimal
from math import ceil, floor

import numpy as np

from targetif.grammar import nodes, walk
from targetif.grammar.nodes import Aggregate, Period
from targetif.search.candidates.clauses import Candidate, plain
from targetif.search.candidates.cuts import round_cuts
from targetif.search.options import Bins
from targetif.tables.column import Column

_BINS = 10
# The counts in the usual windows already tell whether her last event lies in one of those.
_PERIODS = {
    "last": [Period(14), Period(45), Period(60), Period(120), Period(9, "month"), Period(18, "month")],
    "first": [Period(30), Period(90), *(Period(months, "month") for months in (6, 12, 18, 24, 36, 60))],
}


def event_candidates(operand: Aggregate, column: Column, bins: Bins) -> list[Candidate]:
    """The clauses that a search may try: round periods for a time, and cuts into `bins` for a number."""
    if operand.is_time:
        return [plain(within(operand, period)) for period in _PERIODS[operand.function]]
    values = column.values if column.missing is None else column.values[~column.missing]
    cuts = round_cuts(np.sort(values), bins if isinstance(bins, int) else _BINS) if len(values) else []
    if operand.is_count:
        leasts = sorted({ceil(cut) if relation == ">=" else floor(cut) + 1 for relation, cut in cuts})
        return [at_least(operand, least) for least in leasts]
    # Without refunds, a total is above 0 just where the count is.
    tests = [
        nodes.Compare(operand, *cut)
        for cut in cuts
        if cut[1] or operand.function != "total" or values.min() < 0
    ]
    if operand.function == "total":
        return list(map(plain, tests))
    return [Candidate(operand.name, test, nodes.MissingOr(walk.opposite(test) or test)) for test in tests]


def within(operand: nodes.Operand, period: Period) -> nodes.Comparison:
    is_days = period.unit == "day"
    return nodes.WithinLast(operand, period.length) if is_days else nodes.Ago(operand, "<=", period)


def at_least(operand: Aggregate, least: int) -> Candidate:
    fewer = nodes.Compare(operand, "<=" if least > 1 else "=", Decimal(least - 1))
    return Candidate(operand.name, nodes.Compare(operand, ">=", Decimal(least)), fewer)
