"""The chapter's comparison of learners: each on the same rows, and judged on the same holdout."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from targetif.experiment import Estimate, PolicyValue, Scores, policy_value
from targetif.experiment.arrays import best_arms
from targetif.progress import stage
from targetif.uplift.curves import gain_curve
from targetif.uplift.decisions import Decider
from targetif.uplift.learners import LEARNERS, Learner
from targetif.uplift.model import UpliftModel
from targetif.uplift.sample import Sample
from targetif.uplift.tuning import Fit, measure_fit


@dataclass(frozen=True)
class Contender:
    """One learner. `area` is normalized for a yes/no outcome, and `value` is what following it earns."""

    learner: str
    fit: Fit
    area: Estimate
    value: PolicyValue

    def to_dict(self) -> dict[str, Any]:
        return {
            "learner": self.learner,
            "fit": self.fit.to_dict(),
            "area": self.area.to_dict(),
            "holdout": self.value.to_dict(),
        }


def contenders(
    fit: Callable[[Learner], UpliftModel], decider: Decider, training: Sample, held: Sample, priced: Scores
) -> Iterator[Contender]:
    with stage("Comparing the learners", len(LEARNERS)) as advance:
        for learner in LEARNERS:
            model = fit(learner)
            curve = gain_curve(model.effects(held.matrix), held.rows, seed=training.seed)
            choices = best_arms(Decider(model, decider.buyers).gains(held.matrix, held.rows.payoff))
            figures = measure_fit(LEARNERS[learner], {}, model, training, held)
            yield Contender(
                learner, figures, curve.normalized_area or curve.area, policy_value(choices, priced)
            )
            advance(1)
