"""Is the outcome sane? The findings on a value far from all the others: a slip, or a code for a blank."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from math import log

import numpy as np

from targetif.experiment.checks.findings import Finding, Remedy
from targetif.experiment.checks.order import has_order
from targetif.experiment.experiment import Experiment
from targetif.experiment.tallies import Span
from targetif.experiment.whole import Whole
from targetif.numeric import Floats
from targetif.words import counted

_MOST_ODD, _MOST_CODES, _NEIGHBOURS = 10, 3, 20
_CODE = re.compile(r"-?9{2,}[789]?|-?8{4,}|-?9|-?214748364[78]")
# The share of the outcome's variance that odd values must hold before they matter.
_MATTERS = 0.2
_GAP = 20
_FALSE_ALARMS = 5e-4


@dataclass(frozen=True)
class _Value:
    value: float
    rows: int
    first: str


def extreme_finding(whole: Whole) -> Iterator[Finding]:
    sample = whole.sample
    ends = whole.add_up(_ends, doing="Checking the outcome")
    values = [
        _Value(value, rows, f", first in row {span.low:,.0f}" if np.isfinite(span.low) else "")
        for value, (rows, span) in sorted(ends.items())
    ]
    found = list(_at_the_ends(values, whole))
    yield from found or _in_another_unit(sample)


def _in_another_unit(rows: Experiment) -> Iterator[Finding]:
    """Too many to be slips, but with a wide, empty gap below them, as amounts in cents have."""
    amounts = np.unique(rows.outcome[rows.outcome > max(np.median(rows.outcome), 0)])[_NEIGHBOURS:]
    if rows.design.roles.cap is None and len(gaps := np.flatnonzero(amounts[1:] >= _GAP * amounts[:-1])):
        below, above = amounts[gaps[0] : gaps[0] + 2].tolist()
        if _MOST_ODD < (count := int((rows.outcome > below).sum())) <= len(rows) / 10:
            yield Finding(
                "outcome",
                f"The outcome `{rows.outcome_name}` is over {_GAP} times all others in "
                f"{count / len(rows):.1%} of rows.",
                [f"It is never between {below:,.12g} and {above:,.12g}."],
                [
                    Remedy(
                        "If those are in another unit, such as cents, convert them. If they are right, give "
                        "the largest outcome as --cap."
                    )
                ],
            )


def _at_the_ends(values: list[_Value], whole: Whole) -> Iterator[Finding]:
    sample = whole.sample
    middle = float(np.median(sample.outcome))
    for side in (values, values[::-1]):
        beyond = [it for it in side if (it.value - middle) * (side[-1].value - side[0].value) < 0]
        for count in range(1, min(len(beyond), _MOST_ODD) + 1):
            odd, rest = beyond[:count], side[count:]
            if len(rest) > 1 and _matter(odd, rest, middle, whole):
                if count <= _MOST_CODES and all(_is_code(it, rest, count) for it in odd):
                    yield _coded(sample, odd)
                    break
                # A cap says that the user has seen every value up to its size.
                cap = sample.design.roles.cap
                is_seen = cap is not None and (odd[0].value > middle or cap >= abs(odd[0].value))
                if not is_seen and _are_outliers(odd, beyond[count:], middle, len(whole)):
                    yield _outlying(sample, odd, rest)
                    break


def _ends(part: Experiment) -> dict[float, tuple[int, Span]]:
    """The least and greatest values, each with its number of rows and where they lie."""
    values, firsts, counts = np.unique(part.outcome, return_index=True, return_counts=True)
    rows = part.source_rows[firsts] + 1.0 if has_order(part) else values + np.inf
    kept = np.minimum(np.arange(len(values)), np.arange(len(values))[::-1]) <= _MOST_ODD + _NEIGHBOURS
    found = zip(values[kept].tolist(), counts[kept].tolist(), rows[kept].tolist(), strict=True)
    return {value: (count, Span(row, row)) for value, count, row in found}


def _matter(odd: list[_Value], rest: list[_Value], middle: float, whole: Whole) -> bool:
    if abs(odd[-1].value - middle) < 2 * abs(rest[0].value - middle):
        return False
    outcome, (low, high) = whole.sample.outcome, sorted((rest[0].value, rest[-1].value))
    others = outcome[(outcome >= low) & (outcome <= high)].var() * len(whole)
    theirs = sum(it.rows * (it.value - middle) ** 2 for it in odd)
    return bool(theirs >= _MATTERS * (theirs + others))


def _is_code(odd: _Value, rest: list[_Value], among: int) -> bool:
    is_yes_no, looks_like_one = (
        [it.value for it in rest] in ([0, 1], [1, 0]),
        _CODE.fullmatch(f"{odd.value:.12g}"),
    )
    if odd.value < 0:
        is_only_negative = among == 1 and rest[0].value >= 0 and odd.rows > 1 and len(rest) > _NEIGHBOURS
        return bool(looks_like_one) or is_only_negative
    # Prices end in 9 too.
    is_priced = any(_CODE.fullmatch(f"{it.value:.12g}"[-2:]) for it in rest[:3])
    is_far = odd.rows > 1 and odd.value >= 99 and len(rest) > _NEIGHBOURS and not is_priced
    return bool(looks_like_one) and (is_yes_no or is_far)


def _are_outliers(odd: list[_Value], tail: list[_Value], middle: float, rows: int) -> bool:
    """The gap is judged by the gaps within the tail, as Hill's estimate of a power law would."""
    if sum(it.rows for it in odd) > max(_MOST_ODD, rows / 100):
        return False
    if not tail:
        return False
    logs: Floats = np.log([abs(it.value - middle) for it in (odd[-1], *tail[: _NEIGHBOURS + 1])])
    gap, steps = logs[0] - logs[1], -np.diff(logs[1:])
    if gap >= log(300):
        return True
    if len(steps) < 5:
        return False
    usual = float(steps @ np.arange(1, len(steps) + 1)) / len(steps)
    return bool(gap >= max(log(5), usual * len(steps) * (_FALSE_ALARMS ** (-1 / len(steps)) - 1)))


def _coded(rows: Experiment, odd: list[_Value]) -> Finding:
    codes = [f"{it.value:.12g}" for it in odd]
    return Finding(
        "outcome",
        f"The outcome `{rows.outcome_name}` seems to hold a code for a blank, "
        "which would count as an amount.",
        [f"It is {it.value:.12g} in {counted(it.rows, 'row')}{it.first}." for it in odd],
        [Remedy("If that means that it is not known:", {"missing": codes, "drop_missing": True})],
    )


def _outlying(rows: Experiment, odd: list[_Value], rest: list[_Value]) -> Finding:
    most = max(abs(it.value) for it in (*odd, *rest))
    if odd[0].value > rest[0].value:
        remedy = Remedy(
            "Or count no outcome as more than the next largest:", {"cap": f"{rest[0].value:.12g}"}
        )
    else:
        codes = [f"{it.value:.12g}" for it in odd]
        remedy = Remedy("Or, if it is a slip, leave it out:", {"missing": codes, "drop_missing": True})
    return Finding(
        "outcome",
        f"The outcome `{rows.outcome_name}` is so far from all others in "
        f"{counted(sum(it.rows for it in odd), 'row')} that the result would turn on that alone.",
        [
            *(
                f"It is {it.value:,.12g}{it.first.replace(', first', '' if it.rows == 1 else ', first')}."
                for it in odd
            ),
            f"The nearest other is {rest[0].value:,.12g}.",
        ],
        [
            Remedy(f"Correct the cell. If it is right and must count in full, give --cap {most:.12g}."),
            remedy,
        ],
    )
