"""Was the chance of each arm what we assume? The findings on columns that differ between the arms.

Such a column is either a result of the treatment, which does no harm once it is left out, or a cause of the
assignment, which biases every gain whether it is left out or not. The two cannot always be told apart.
"""

from collections.abc import Collection, Iterator, Sequence
from enum import Enum, auto
from functools import partial

import numpy as np
from scipy.special import ndtri

from targetif.compiler.kinds import Kind
from targetif.experiment import names as name_says
from targetif.experiment.balance import Assignment, Surprises, bin_sums
from targetif.experiment.bins import Binning
from targetif.experiment.boosting import boost
from targetif.experiment.cells import floats
from targetif.experiment.checks.findings import Finding, Leak, Remedy
from targetif.experiment.checks.giveaways import ranks
from targetif.experiment.checks.later import leave_out
from targetif.experiment.checks.scan import Scanned, middle_ranks
from targetif.experiment.experiment import Experiment
from targetif.experiment.names import says
from targetif.experiment.whole import Whole
from targetif.numeric import Bytes, Floats
from targetif.runtime.table import Table
from targetif.words import counted, listed

# In standard deviations. A treatment seldom moves a second outcome so far.
_LARGE = 0.5
_MOST_NUMBERED_STRATA = 500
_MOST_PREDICTORS, _CLEAR_TREND, _JOINT_ALARMS = 30, 4.0, 3e-4


class Reading(Enum):
    """What a column that differs between the arms is taken for."""

    RESULT = auto()
    UNCLEAR = auto()
    CAUSE = auto()


def reading(column: Scanned, *, follows_outcome: bool = True) -> Reading:
    """From the column alone. Unless it `follows_outcome`, what it knows of the outcome is no sign."""
    name, (rows, treated) = column.name, column.difference.counts
    if column.late:
        return Reading.RESULT
    if tells_the_arm(column):
        is_copy = any(says(name, it) for it in (name_says.ARM, name_says.CONTROL, name_says.RESPONSE))
        is_copy |= column.is_empty_in_control and not says(name, name_says.FIXED)
        return Reading.RESULT if is_copy else Reading.CAUSE
    if says(name, name_says.WEIGHT):
        return Reading.CAUSE
    if follows_outcome and (column.giveaway or column.holds_only_events):
        return Reading.RESULT
    # Only the treated can open an e-mail, though some customers may also have been sure to get it. What only
    # the untreated show, such as a bounce, is what put them there.
    in_control, in_treated = (it.max() < 0.999 * it.sum() for it in (rows - treated, treated))
    if any(says(name, it) for it in (name_says.WAVE, name_says.EXPORT_TIME, name_says.FIXED)) or (
        in_control and not in_treated
    ):
        return Reading.CAUSE
    if says(name, name_says.RESPONSE) and not says(name, name_says.PAST):
        return Reading.RESULT
    is_large = in_control and column.difference.size >= _LARGE
    return Reading.CAUSE if is_large and not (follows_outcome and _is_amount(name)) else Reading.UNCLEAR


def _is_amount(name: str) -> bool:
    return says(name, name_says.AMOUNT) and not says(name, name_says.PAST)


def barred_reading(column: Scanned) -> Reading:
    """A cause may predict the outcome all too well. It then differs far more than the outcome does."""
    size, moves = column.difference.size, column.shift / column.difference.variances.sum() ** 0.5
    return reading(column, follows_outcome=size < max(_LARGE, 2 * moves))


def biases(column: Scanned, rows: Experiment, features: Sequence[str]) -> bool:
    """Whether a column that no decision reads may still make the gains false."""
    taken_for = barred_reading(column) if column.differs else Reading.RESULT
    if taken_for is not Reading.UNCLEAR:
        return taken_for is Reading.CAUSE and (
            column.shift >= 1 or tells_the_arm(column) or says(column.name, name_says.WEIGHT)
        )
    name = column.name
    # An amount that was counted over the outcome's own days is often 0.
    is_amount = _is_amount(name) and (np.nan_to_num(floats(rows.table.column(name))) == 0).mean() >= 0.1
    is_trusted = name in rows.design.roles.ignored and _could_be_a_result(rows, name)
    if column.shift < 2 or is_amount or is_trusted:
        return False
    return not _moved_alone(column, rows, features)


def _could_be_a_result(rows: Experiment, name: str) -> bool:
    """A result is not named for the past, and is seldom a word that every customer has, in both arms."""
    is_kind = rows.table.column(name).kind is Kind.TEXT and can_be_strata(rows, name)
    return not (is_kind or says(name, name_says.PAST))


def tells_the_arm(column: Scanned) -> bool:
    rows, treated = column.difference.counts
    return bool(
        np.minimum(treated, rows - treated).sum() <= 0.02 * min(treated.sum(), (rows - treated).sum())
    )


def _moved_alone(column: Scanned, rows: Experiment, features: Sequence[str]) -> bool:
    """Whether the features that predict the column are too balanced for assignment to have followed it."""
    assert column.codes is not None
    if not features or rows.table.column(column.name).kind is Kind.TEXT:
        return False
    target, binning = ranks(column.codes.astype(np.float64)), Binning(rows.table, features)
    target = (target - target.mean()) / target.std()
    predicted = boost(binning.codes, binning.layout, target, np.zeros(len(rows)), logistic=False)[1]
    surprise, predicted = rows.treated - rows.assignment.propensity, predicted - predicted.mean()
    if (spread := float(np.linalg.norm(predicted * surprise))) < 1e-6:
        return False
    seen, as_cause = surprise @ predicted / spread, (surprise @ target) * predicted.var() / spread
    return bool((seen - as_cause) ** 2 - seen**2 > 2 * np.log(3))


def assignment_finding(
    rows: Experiment,
    read: Sequence[Scanned],
    barred: Sequence[Scanned],
    given: Collection[str],
    doubtful: Collection[str],
) -> Finding:
    """For columns that may have shaped the assignment. Decisions may read some, and not the `barred` ones."""
    columns = sorted([*read, *barred], key=lambda it: -it.difference.z_score)
    subject = f"`{columns[0].name}`" if len(columns) == 1 else counted(len(columns), "column")
    problem = f"The arms differ in {subject}, by more than random assignment allows."
    if not read:
        problem += " Keeping a column out of the sentence does not undo that, and every gain would be biased."
    weights = [
        it.name for it in columns if says(it.name, name_says.WEIGHT) and rows.design.roles.weight is None
    ]
    remedies = [
        Remedy(f"If {it} is the number of customers that a row stands for:", {"weight": it})
        for it in weights[:1]
    ]
    remedies += leave_out(rows, [it.name for it in read], given, doubtful, sure=False) if read else []
    remedies += _causes(rows, columns)
    unclear = [it.name for it in barred if barred_reading(it) is Reading.UNCLEAR]
    if unclear := [name for name in unclear if _could_be_a_result(rows, name)]:
        remedies.append(
            Remedy(f"Only if the treatment itself changed {listed(unclear)}:", {"ignore": unclear})
        )
    if causes := [it.name for it in barred if it.name not in unclear]:
        remedies.append(
            Remedy(
                f"Only if the treatment itself set {listed(causes)}, or a lottery did, delete it from the "
                "table."
            )
        )
    return Finding(
        "assignment",
        problem,
        [f"{it.name} differs between arms: {it.difference}." for it in barred],
        remedies,
        [Leak(it.name, f"differs between arms: {it.difference}.") for it in read],
    )


def _causes(rows: Experiment, columns: Sequence[Scanned]) -> Iterator[Remedy]:
    if rows.design.roles.strata is None and can_be_strata(rows, strongest := columns[0].name):
        yield Remedy(
            f"If arms were drawn within each value of {strongest}, in shares that differ:",
            {"strata": strongest},
        )
    if lopsided := [it.name for it in columns if _lacks_overlap(*it.difference.counts)]:
        yield Remedy(
            f"If {listed(lopsided)} decided who was treated, some customers had no chance of one arm, "
            "and say nothing of the effect. Keep only those who could have been in either."
            + " A few groups, each assigned whole, are too few to judge by."
            * says(lopsided[0], name_says.FIXED)
        )
        return
    names = [it.name for it in columns]
    roles = {
        "before": [name for name in names if name in rows.features],
        "adjust": [name for name in names if name not in rows.features],
    }
    yield Remedy(
        "If treatment was not fully random, "
        f"but depended on {listed(names)} and on nothing outside the table:",
        {role: chosen for role, chosen in roles.items() if chosen},
    )


def can_be_strata(rows: Experiment, name: str) -> bool:
    """Whether a column has no blanks, and both arms at each of its values."""
    column = rows.table.column(name)
    values, codes = np.unique(floats(column), return_inverse=True)
    if column.missing is not None or (column.kind is not Kind.TEXT and len(values) > _MOST_NUMBERED_STRATA):
        return False
    treated = np.bincount(codes, rows.treated)
    return bool(((treated > 0) & (treated < np.bincount(codes))).all())


def _lacks_overlap(rows: Floats, treated: Floats) -> bool:
    share = treated.sum() / rows.sum()
    is_pure = ((treated == 0) & (rows * share >= 10)) | ((treated == rows) & (rows * (1 - share) >= 10))
    return bool(rows[is_pure].sum() > 0.02 * rows.sum())


def joint_finding(whole: Whole, columns: Sequence[Scanned]) -> Iterator[Finding]:
    """Many small differences can add up, so this tests the outcome that the best predictors give."""
    rows = whole.sample
    best = sorted((it for it in columns if abs(it.trend) >= _CLEAR_TREND), key=lambda it: -abs(it.trend))
    if len(best := best[:_MOST_PREDICTORS]) < 2 or rows.design.roles.estimates:
        return
    binning = Binning(rows.table, [it.name for it in best])
    counts = bin_sums(binning.codes, *np.ones((2, len(rows))))[0]
    by_bin = middle_ranks(counts) * np.array([it.trend for it in best])[:, None]
    variances = rows.assignment.propensity * (1 - rows.assignment.propensity)
    by_bin -= np.average(_predicted(by_bin, binning.codes), weights=variances) / len(best)
    tally = partial(_surprises, by_bin, rows.assignment.clusters is not None)
    everywhere = whole.binned(binning, _view, "Comparing the arms")
    p_value = (everywhere(tally) if everywhere else tally(binning.codes, rows.assignment)).p_values()[0]
    if -ndtri(p_value / 2) > -ndtri(_JOINT_ALARMS / 2) * rows.assignment.inflation**0.5:
        yield Finding(
            "assignment",
            f"The arms differ in the columns that best predict {rows.outcome_name}, taken together, by more "
            "than random assignment allows.",
            [listed(binning.names, _MOST_PREDICTORS)],
            [
                Remedy("If the table was exported after the treatment, export it as it stood before."),
                Remedy(
                    "If all the features came before it, and nothing else decided who was treated:",
                    {"propensity": "estimate"},
                ),
            ],
        )


def _view(part: Experiment) -> tuple[Table, Assignment]:
    return part.table, part.assignment


def _predicted(by_bin: Floats, codes: Bytes) -> Floats:
    return np.asarray(sum(values[line] for values, line in zip(by_bin, codes.T, strict=True)))


def _surprises(by_bin: Floats, clustered: bool, codes: Bytes, assignment: Assignment) -> Surprises:
    return Surprises.of(assignment, [_predicted(by_bin, codes)], clustered)
