"""Experiments: their design, their soundness, and what a policy earns in them."""

from targetif.experiment.average import average_gain
from targetif.experiment.batched import experiment_for
from targetif.experiment.checks.examination import examine, stop_on_leaks
from targetif.experiment.checks.findings import DesignError, LeakError
from targetif.experiment.evaluation import Evaluation, actions_taken, evaluate
from targetif.experiment.experiment import Experiment
from targetif.experiment.in_parts import ExperimentInParts
from targetif.experiment.intervals import Contrast, Estimate
from targetif.experiment.protected import GroupRate, Groups, targeting_rates
from targetif.experiment.scores import Scorer, Scores, score
from targetif.experiment.soundness import Soundness, check
from targetif.experiment.splits import assign_folds, split
from targetif.experiment.value import PolicyValue, ValueTally, gain_over, policy_value
from targetif.experiment.whole import Whole

__all__ = [
    "Contrast",
    "DesignError",
    "Estimate",
    "Evaluation",
    "Experiment",
    "ExperimentInParts",
    "GroupRate",
    "Groups",
    "LeakError",
    "PolicyValue",
    "Scorer",
    "Scores",
    "Soundness",
    "ValueTally",
    "Whole",
    "actions_taken",
    "assign_folds",
    "average_gain",
    "check",
    "evaluate",
    "examine",
    "experiment_for",
    "gain_over",
    "policy_value",
    "score",
    "split",
    "stop_on_leaks",
    "targeting_rates",
]
