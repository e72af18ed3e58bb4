"""Valuing policies once they are fixed. Only this reads the holdout, and nothing here changes a policy."""

from collections.abc import Sequence
from functools import cached_property

from targetif.analysis.diff import diff_documents
from targetif.experiment import (
    Estimate,
    Experiment,
    GroupRate,
    PolicyValue,
    Scores,
    actions_taken,
    average_gain,
    gain_over,
    policy_value,
    targeting_rates,
)
from targetif.policy import Policy
from targetif.search.result import Change
from targetif.search.training import Training


class Valuer:
    """All that a search's result needs from the `whole` experiment's rows."""

    def __init__(self, training: Training, holdout: Experiment | None, whole: Experiment) -> None:
        self._training, self._holdout, self._whole = training, holdout, whole

    @property
    def size(self) -> int:
        return len(self._whole)

    @property
    def notes(self) -> tuple[str, ...]:
        return self._whole.notes

    def values(self, policies: Sequence[Policy]) -> list[tuple[PolicyValue, PolicyValue | None]]:
        """What each policy earns on the training rows, and on the holdout if there is one."""
        training, held = self._training, self._held
        return [(_value(it, training.rows, training.scores), held and _value(it, *held)) for it in policies]

    def average_gain(self) -> Estimate:
        return average_gain(self._whole)

    def protected(self, policy: Policy) -> tuple[GroupRate, ...]:
        if not self._whole.protected:
            return ()
        return targeting_rates(actions_taken(policy.document, self._whole), self._whole)

    def change(self, original: Policy, policy: Policy, edits: int) -> Change:
        gain, whole = None, self._whole
        if self._held is not None:
            rows, scores = self._held
            new, old = (actions_taken(it.document, rows) for it in (policy, original))
            gain = gain_over(new, old, scores)
        difference = diff_documents(original.document, policy.document, data=whole.table, as_of=whole.as_of)
        return Change(original, policy, edits, difference, gain)

    @cached_property
    def _held(self) -> tuple[Experiment, Scores] | None:
        return None if self._holdout is None else (self._holdout, self._training.scores.on(self._holdout))


def _value(policy: Policy, rows: Experiment, scores: Scores) -> PolicyValue:
    return policy_value(actions_taken(policy.document, rows), scores)
