"""Completing a design: its features, and a propensity that the rows bear out."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from targetif.errors import ExperimentError
from targetif.experiment.adjustment import Adjustment, model_chance
from targetif.experiment.arrays import once
from targetif.experiment.balance import Assignment, Surprises, differences
from targetif.experiment.bins import Binning
from targetif.experiment.features import choose_features, undeclared_codes
from targetif.numeric import Floats
from targetif.words import counted, listed

if TYPE_CHECKING:
    from targetif.experiment.design import Design
    from targetif.experiment.experiment import Experiment
    from targetif.experiment.whole import Whole
    from targetif.runtime.table import Table

_MISMATCH = 1e-4
_GROUPS = ("the rows", "the rows with a low propensity", "the rows with a high propensity")


def vet(design: Design, experiment: Whole) -> None:
    roles, table = design.roles, experiment.sample.table
    if roles.propensity is not None:
        column = f" column `{roles.propensity}`" * isinstance(roles.propensity, str)
        _check_declared(experiment, f"--propensity{column}")
    barred = roles.unusable.union(roles.protected)
    design.features, notes = choose_features(table, roles.features, barred, roles.price_columns)
    design.notes += (*notes, *undeclared_codes([table.column(roles.outcome)]))
    _adjust(design, experiment)


def _check_declared(experiment: Whole, source: str) -> None:
    """Refuse a propensity that the arms' sizes contradict."""
    middle = np.median(once(experiment.sample.propensity))
    clustered = experiment.sample.assignment.clusters is not None

    def tally(part: Experiment) -> tuple[Surprises, Floats]:
        treated, chance = part.treated, part.propensity
        groups = [chance > 0, chance < middle, chance > middle]
        sums = [(rows.sum(), (rows & treated).sum(), chance.sum(where=rows)) for rows in groups]
        return Surprises.of(part.assignment, groups, clustered), np.array(sums)

    surprises, sums = experiment.add_up(tally, doing="Checking the propensity")
    for name, p_value, (rows, treated, expected) in zip(_GROUPS, surprises.p_values(), sums, strict=True):
        if rows and p_value < _MISMATCH:
            raise ExperimentError(
                f"{source} says that {expected / rows:.1%} of {name} were treated, but the observed share is "
                f"{treated / rows:.1%} ({treated:,.0f} of {rows:,.0f}). It must be the chance of treatment "
                "among the arms in use. Correct it, or leave it out to use the observed share."
            )


def _adjust(design: Design, experiment: Whole) -> None:
    """Estimate the propensity if asked to, or if a `before` column differs between arms."""
    roles, sample, features = design.roles, experiment.sample, design.features
    vouched = [*roles.before, *(roles.protected if roles.estimates else ())]
    names = {*features} if roles.estimates else {name for name in vouched if name in features}
    if others := [name for name in vouched if name not in features]:
        names.update(choose_features(sample.table, others, roles.unusable, (), trust_names=False)[0])
    if not names:
        return
    binning = Binning(sample.table, sorted(names))
    offers = [arm for arm, chance in enumerate(sample.chances) if arm and sample.offers > 1 and chance.all()]
    found = {}
    for arm in (0, *offers):
        view = partial(_view, arm, weighted=False)
        everywhere = experiment.binned(binning, view, "Comparing the arms")
        found[arm] = differences(binning, view(sample)[1], eager=True, everywhere=everywhere)
    imbalanced = list(dict.fromkeys(it.column for each in found.values() for it in each if it.imbalanced))

    if roles.estimates or (imbalanced and roles.propensity is None):
        models = []
        for arm in found if len(offers) == sample.offers else [0]:
            view = partial(_view, arm, weighted=True)
            everywhere = experiment.binned(binning, view, "Estimating the propensity")
            models.append(model_chance(binning, found[arm], view(sample)[1], roles.estimates, everywhere))
        design.adjustment = Adjustment(binning.without_rows(), models[0], models[1:])
        design.propensity_source = "estimated" if roles.estimates else "adjusted"
    if roles.estimates:
        design.notes += (
            f"The propensity is estimated from {counted(len(names), 'column')}. Results hold only if "
            "those were all measured before treatment and nothing else decided who was treated.",
        )
    if imbalanced:
        action = "is adjusted for that" if roles.propensity is None else "is used as given"
        design.notes += (f"The arms differ in {listed(imbalanced)}; the propensity {action}.",)


def _view(arm: int, part: Experiment, weighted: bool) -> tuple[Table, Assignment]:
    """One offer against all other rows; for arm 0, any treatment against none."""
    if not (arm or weighted):
        return part.table, part.assignment
    got, chance = (part.arm == arm, part.chances[arm]) if arm else (part.treated, part.propensity)
    return part.table, Assignment(got, chance, part.clusters, part.cluster_keys)
