"""Seeded holdouts and folds. They keep clusters whole and ignore the outcome.

In memory they also balance arms and strata. The rows of an experiment in parts draw lots by their keys.
"""

import numpy as np

from targetif.errors import ExperimentError, UsageError
from targetif.experiment.experiment import Experiment
from targetif.experiment.parts import Draw, generator, lots
from targetif.experiment.whole import Whole
from targetif.numeric import Booleans, Integers


def split(
    experiment: Experiment, holdout: float = 0.2, seed: int = 0
) -> tuple[Experiment, Experiment | None]:
    """The training rows and the held-out rows; with a holdout of 0, all rows and `None`."""
    held = holdout_mask(experiment, holdout, seed)
    if holdout == 0:
        return experiment, None
    training, judging = experiment.take(~held), experiment.take(held)
    require_both_sides(training, judging, holdout)
    return training, judging


def require_both_sides(training: Whole, judging: Whole, holdout: float) -> None:
    training.require_enough("training rows", "Lower --holdout, or collect more rows.")
    training.require_every_offer("training rows", "Lower --holdout, or collect more rows.")
    control, *offered = judging.sizes.rows
    if min(control, treated := min(offered)) < 2:
        raise ExperimentError(
            f"A holdout of {holdout:g} has {treated:,} treated and {control:,} control rows, "
            "too few to judge a policy. Raise --holdout, or pass --holdout 0 to do without."
        )


def holdout_mask(experiment: Experiment, holdout: float, seed: int) -> Booleans:
    """Which rows `split` holds out."""
    if not 0 <= holdout < 1:
        raise UsageError(f"--holdout must be at least 0 and below 1, such as 0.2, not {holdout:g}")
    if experiment.keys is not None:
        return lots(experiment.keys, seed, Draw.HOLDOUT) < holdout
    places = _places(experiment, generator(seed, Draw.HOLDOUT))
    return np.floor((places + 1) * holdout + 0.5) > np.floor(places * holdout + 0.5)


def assign_folds(experiment: Experiment, count: int = 5, seed: int = 0) -> Integers:
    """A fold number, 0 to `count` - 1, for each row."""
    if count < 2:
        raise UsageError(f"Cross-fitting needs at least 2 folds, not {count}")
    if experiment.keys is not None:
        return (lots(experiment.keys, seed, Draw.FOLDS) * count).astype(np.intp)
    return _places(experiment, generator(seed, Draw.FOLDS)) % count


def _places(experiment: Experiment, random: np.random.Generator) -> Integers:
    """Each row's place (or its cluster's) in a queue ordered by arm, then stratum, then at random.

    Taking evenly spaced places from that queue takes the same share of every arm and stratum.
    """
    firsts: Integers | slice = slice(None)
    units = firsts
    if experiment.clusters is not None:
        _, firsts, units = np.unique(experiment.clusters, return_index=True, return_inverse=True)
    groups = experiment.arm[firsts]
    if experiment.strata is not None:
        count = int(experiment.strata.max()) + 1
        groups = groups * count + random.permutation(count)[experiment.strata[firsts]]
    # NumPy sorts small integers in linear time.
    groups = groups.astype(np.min_scalar_type(groups.max()))
    shuffled = random.permutation(len(groups))
    places = np.empty(len(groups), np.intp)
    places[shuffled[np.argsort(groups[shuffled], kind="stable")]] = np.arange(len(groups))
    return places[units]
