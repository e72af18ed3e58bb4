"""The average effect: what treating everyone gains over treating no one."""

import numpy as np

from targetif.experiment.arrays import for_rows
from targetif.experiment.experiment import Experiment
from targetif.experiment.intervals import Contrast, Estimate
from targetif.experiment.scores import arm_totals, scores_from
from targetif.experiment.sizes import FEWEST_ROWS
from targetif.experiment.whole import Whole
from targetif.numeric import Floats


def average_gain(experiment: Whole) -> Estimate:
    """The gain of targeting everyone over no one: the difference between the arms' weighted means.

    Nothing is chosen or modelled, so it holds on all rows.
    """
    strata = experiment.sample.design.strata if experiment.sample.clusters is None else None
    count, by_stratum = 1 if strata is None else len(strata), strata is not None

    def totals(part: Experiment) -> Floats:
        part = part.as_one_offer()
        return arm_totals(part, part.payoff.reward, groups=part.strata if by_stratum else None, count=count)

    rows, weights, rewards = experiment.add_up(totals, doing="Averaging the arms").reshape(3, count, 2)
    means = np.tile(rewards.sum(axis=0) / weights.sum(axis=0), (count, 1))
    # Large strata get their own means, so that differences between strata do not widen the interval.
    large = rows.min(axis=1) >= FEWEST_ROWS
    means[large] = rewards[large] / weights[large]

    def contrast(part: Experiment) -> Contrast:
        expected = means.T[:, part.strata] if by_stratum else for_rows(means.T, len(part))
        return Contrast.of(scores_from(part.as_one_offer(), None, expected), 1, 0)

    return experiment.add_up(contrast, doing="Estimating the average effect").estimate()
