"""Blank outcomes: customers who did nothing, as after a left join, or whose outcome was lost."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from targetif.experiment.checks.findings import Finding, Remedy
from targetif.experiment.roles import Roles
from targetif.numeric import Floats

if TYPE_CHECKING:
    from targetif.experiment.experiment import Experiment

_AS_ZERO = Remedy(
    "If a blank means that the customer did nothing, as after a left join:", {"blank_as_zero": True}
)
_RECOVER = Remedy(
    "If the outcomes were lost, recover them. "
    "Only if you know that their loss had nothing to do with their size, "
    "delete those rows from the table."
)
_CLEAR = 3.3


def _lacks_zeros(known: Floats) -> bool:
    """Where some outcomes are written as 0, a blank is hardly another way to write it."""
    return bool((known == 0).sum() <= 0.02 * len(known))


def blank_outcome(roles: Roles, where: str, known: Floats, empty: int) -> Finding:
    """Some outcomes are `known`. Of the others, those that are `empty` hold no code."""
    remedies = [Remedy("If the outcome is not known, leave those rows out:", {"drop_missing": True})]
    if empty and _lacks_zeros(known):
        remedies = [_AS_ZERO, *(remedies if empty <= len(known) else [_RECOVER])]
    elif empty:
        remedies.append(Remedy("If a blank means that the customer did nothing, give --blank-as-zero."))
    return Finding("outcome", f"The outcome `{roles.outcome}` is blank {where}.", remedies=remedies)


def attrition_finding(rows: Experiment) -> Iterator[Finding]:
    """Dropping is fair only if it takes like customers from each arm."""
    design, roles, arms = rows.design, rows.design.roles, rows.arms
    kept, lost = design.arm_rows, design.lost
    sizes, may_be_zero = kept + lost, design.empty_outcomes > 0 and _lacks_zeros(rows.outcome)
    shares, remedies = lost / np.maximum(sizes, 1), [*([_AS_ZERO] if may_be_zero else []), _RECOVER]
    for arm in np.flatnonzero(sizes)[1:]:
        both = (lost[arm] + lost[0]) / (sizes[arm] + sizes[0])
        error = 1 / sizes[arm] + 1 / sizes[0]
        gap = abs(shares[arm] - shares[0]) - error / 2
        # A gap that is only a small part of the effect's standard error does no harm.
        if gap > max(_CLEAR * (both * (1 - both) * error) ** 0.5, error**0.5 / 2):
            yield Finding(
                "outcome",
                f"The outcome `{roles.outcome}` is blank in {shares[arm]:.1%} of the rows of "
                f'"{arms[arm]}", and in '
                f'{shares[0]:.1%} of those of "{arms[0]}". Without those rows, the arms are no longer alike.',
                remedies=remedies,
            )
            return
    if may_be_zero and lost.sum() > kept.sum():
        yield Finding(
            "outcome",
            f"The outcome `{roles.outcome}` is blank in most rows, and never 0. Without them, "
            "every figure would "
            "be per buyer, and would miss who was moved to buy.",
            remedies=remedies,
        )
