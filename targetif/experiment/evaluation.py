"""What a given policy earns in an experiment."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from targetif.compiler.kinds import find_column
from targetif.compiler.lower import blank_codes, lower_policy
from targetif.errors import ExperimentError, UsageError
from targetif.experiment.arms import find_arm
from targetif.experiment.batched import experiment_for
from targetif.experiment.experiment import Experiment
from targetif.experiment.leaks import LeakError, find_leaks
from targetif.experiment.protected import GroupRate, Groups, GroupTally
from targetif.experiment.scores import METHOD_NAMES, Method, Scorer, Scores, require_scorable, score
from targetif.experiment.value import PolicyValue, ValueTally
from targetif.experiment.whole import Whole
from targetif.grammar.nodes import Clause, Document, MissingOr, Send, WithinLast
from targetif.grammar.spelling import print_value
from targetif.grammar.walk import actions, columns, decision_clauses
from targetif.runtime.mask import policy_actions
from targetif.runtime.safeguards import Safeguards
from targetif.words import listed

if TYPE_CHECKING:
    from targetif.numeric import Integers
    from targetif.policy import Policy


@dataclass(frozen=True)
class Evaluation(PolicyValue):
    """A policy's value, with the policy, the method, the rates in protected groups and the notes.

    `suspects` are the columns that were kept out of the outcome models as possible leaks.
    """

    policy: Policy
    scores: str
    seed: int
    protected: tuple[GroupRate, ...]
    notes: tuple[str, ...]
    suspects: tuple[str, ...] = ()

    @property
    def sentence(self) -> str:
        return self.policy.sentence

    def __repr__(self) -> str:
        return "\n".join([self.sentence, super().__repr__(), *map(str, self.protected), *self.notes])

    def to_dict(self) -> dict[str, Any]:
        return {
            "sentence": self.sentence,
            **super().to_dict(),
            "scores": self.scores,
            "protected": [rate.to_dict() for rate in self.protected],
            "notes": list(self.notes),
        }


def evaluate(
    policy: Policy,
    experiment: Any,
    *,
    scores: Method = "auto",
    seed: int = 0,
    allow_unseen: bool = False,
    **options: Any,
) -> Evaluation:
    """Estimate what `policy` earns per customer, on all of the experiment's rows.

    `experiment` is an `Experiment`, or a table or path with the keywords of one. A large file is then read in
    batches.

    Raises `LeakError` if the policy reads a column that looks as if it was measured after treatment, and
    whatever would stop `apply` on these rows.
    """
    if isinstance(experiment, Whole) == bool(options):
        raise UsageError(
            "Give evaluate an Experiment, or else a table or path with keywords such as treatment."
        )
    if options:
        experiment = experiment_for(policy, experiment, seed=seed, **options)
    return _evaluate(policy, experiment, scores, seed, allow_unseen)


def _evaluate(policy: Policy, experiment: Whole, scores: Method, seed: int, allow_unseen: bool) -> Evaluation:
    sample, document = experiment.sample, policy.document
    read = columns_read(document, sample)
    _require_declared_codes(document, sample)
    _action_numbers(document, sample)
    require_scorable(experiment, scores)
    unseen = safeguards_on(document, experiment).judge(allow_unseen=allow_unseen)

    # An estimated propensity has read every feature, so there a leak cannot just be set aside.
    essential = read.union(sample.features) if sample.propensity_source == "estimated" else read
    leaks = find_leaks(experiment, sorted(essential.union(() if scores == "ipw" else sample.features)))
    if fatal := [leak for leak in leaks if leak.column in essential]:
        raise LeakError(fatal, in_policy=any(leak.column in read for leak in fatal))
    leaking = [leak.column for leak in leaks]
    modelled = [name for name in sample.features if name not in leaking and scores != "ipw"]
    scorer: Callable[[Experiment], Scores] = (
        partial(score, method=scores, seed=seed, columns=modelled)
        if sample is experiment
        else Scorer(experiment, scores, seed=seed, columns=modelled)
    )
    groups = Groups(sample)

    def tally(part: Experiment) -> tuple[ValueTally, GroupTally]:
        decisions = actions_taken(document, part)
        return ValueTally.of(decisions, scorer(part)), groups.tally(decisions, part)

    value, rates = experiment.add_up(tally, [*read, *modelled, *sample.protected], "Valuing the policy")

    method, notes = "ipw" if scores == "ipw" else "dr", [*sample.notes, *unseen]
    if leaking:
        notes.append(
            f"Not adjusted for {listed(leaking)}, which may have been measured after treatment. "
            "Pass any that came before it as --before."
        )
    if used := sorted(read.intersection(sample.protected)):
        notes.append(f"The policy reads the protected column {listed(used)}.")
    if sample.offers > 1:
        notes.append("The best single offer was picked on these rows, which flatters it.")
    if method == "dr" and len(sample) < len(experiment):
        notes.append(
            f"Every row was scored, with outcome models fitted to a sample of {len(sample):,} of them."
        )
    notes.append(
        f"Scores are {METHOD_NAMES[method]}. If the policy was chosen on these rows, they flatter it."
    )
    return Evaluation(
        **vars(value.value()),
        policy=policy,
        scores=method,
        seed=seed,
        protected=groups.rates(rates),
        notes=tuple(notes),
        suspects=tuple(leaking),
    )


def columns_read(document: Document, experiment: Experiment) -> set[str]:
    """The table's names for the columns that a policy reads. They must be known before the treatment."""
    if experiment.as_of is None and any(map(_is_relative, decision_clauses(document))):
        raise ExperimentError(
            "The policy counts days back from today, but the experiment was run in the past. "
            "Pass its date as --as-of."
        )
    read = {find_column(name, experiment.table.names) for name in columns(document)}
    if roles := read & {experiment.treatment_name, experiment.outcome_name}:
        raise ExperimentError(
            f"The policy reads {listed(sorted(roles))}, which is not known until the treatment is decided."
        )
    return read


def safeguards_on(document: Document, experiment: Whole) -> Safeguards:
    """The signs that a policy does not fit the experiment's rows."""
    read, as_of = columns_read(document, experiment.sample), experiment.sample.as_of
    if not read:
        return Safeguards(document, as_of)
    return experiment.add_up(
        lambda part: Safeguards(document, as_of).add(part.table), list(read), "Checking the policy"
    )


def _require_declared_codes(document: Document, experiment: Experiment) -> None:
    """The experiment's codes are blank here. Unless the policy says so too, it would run another way."""
    for read in lower_policy(document).reads:
        for code in experiment.missing:
            if not blank_codes([code]) <= read.codes and np.any(experiment.table.read(read).missing):
                raise ExperimentError(
                    f"--missing makes {print_value(code)} a blank in `{read.column}`, but the policy would "
                    f"read it as a value. Add `Treat {print_value(code)} as missing.` to the policy."
                )


def actions_taken(document: Document, experiment: Experiment) -> Integers:
    """The number of the action that a policy gives each row, where 0 is the control."""
    numbers = _action_numbers(document, experiment)
    return np.asarray(np.take(numbers, policy_actions(document, experiment.table, as_of=experiment.as_of)))


def _action_numbers(document: Document, experiment: Experiment) -> list[int]:
    if document.all(Send):
        return [0, *(action_number(name, experiment) for name in actions(document))]
    experiment.require_one_treatment()
    return [0, 1]


def action_number(name: str, experiment: Experiment) -> int:
    if experiment.offers < len(experiment.arms) - 1:
        raise ExperimentError('A "Send" policy chooses among the arms, so do not pool them with --treated.')
    if (arm := find_arm(name, experiment.arms)) is None:
        present = listed([f'"{it}"' for it in experiment.arms])
        raise ExperimentError(f'The policy sends "{name}", but the arms in use are {present}.')
    return arm


def _is_relative(clause: Clause) -> bool:
    return isinstance(clause.comparison if isinstance(clause, MissingOr) else clause, WithinLast)
