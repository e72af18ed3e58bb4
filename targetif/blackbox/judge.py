"""One split and one value function for every policy in a comparison."""

from dataclasses import dataclass

import numpy as np

from targetif.blackbox.result import Cost, Length, Model, Overlap
from targetif.experiment import Estimate, PolicyValue, Scores, policy_value
from targetif.experiment.value import gain_over
from targetif.numeric import Booleans
from targetif.policy import Policy


@dataclass(frozen=True)
class Judge:
    """Takes decisions for all of the experiment's rows, of which `held_out` marks the holdout."""

    held_out: Booleans
    training: Scores
    holdout: Scores

    def values(self, decisions: Booleans) -> tuple[PolicyValue, PolicyValue]:
        """On the holdout, and on the training rows."""
        return (
            policy_value(decisions[self.held_out], self.holdout),
            policy_value(decisions[~self.held_out], self.training),
        )

    def gain(self, decisions: Booleans, over: Booleans) -> Estimate:
        """A paired difference on the holdout: only the rows where the two disagree add to its error."""
        return gain_over(decisions[self.held_out], over[self.held_out], self.holdout)

    def cost(self, decisions: Booleans, best: Model) -> Cost:
        return Cost.of(self.gain(best.decisions, over=decisions), best.name, best.holdout)

    def length(self, most_clauses: int, policy: Policy, decisions: Booleans, best: Model) -> Length:
        holdout, training = self.values(decisions)
        training_cost = best.training.gain_over_nobody.estimate - training.gain_over_nobody.estimate
        return Length(most_clauses, policy, training, holdout, training_cost, self.cost(decisions, best))

    def overlap(self, sentence: Booleans, black_box: Booleans) -> Overlap:
        cells = (2 * ~sentence + ~black_box)[self.held_out]
        return Overlap(*np.bincount(cells, minlength=4).tolist())
