"""Turning a chosen policy into the search's result: its profit, that of its runners-up, and any notes."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from targetif.compiler.column_kinds import find_column, fold
from targetif.experiment import BaseExperiment, average_gain
from targetif.experiment.checks.examination import Examination
from targetif.experiment.checks.post_treatment import stop_on_unvouched
from targetif.experiment.inference.totals import Campaign
from targetif.experiment.rollouts import rollout_notes
from targetif.grammar import walk
from targetif.policy import Policy
from targetif.progress import stage
from targetif.search.assessment.holdout import Valuer
from targetif.search.assessment.record import Recorder
from targetif.search.limits import budgeted_customers, share_limit
from targetif.search.optimizer.problem import names_of
from targetif.search.optimizer.sentence import Plan
from targetif.search.options import SearchOptions
from targetif.search.result import Alternative, PathPoint, SearchResult
from targetif.search.selection import Choice
from targetif.search.strategies.fitted import Fitted
from targetif.search.training import Training
from targetif.search.wording.caveats import blank_notes, filled_in_notes
from targetif.words import counted, listed

_CAPS = np.arange(1, 11) / 10


def conclude(
    fitted: Fitted,
    training: Training,
    valuer: Valuer,
    options: SearchOptions,
    keywords: dict[str, Any],
    examination: Examination,
) -> SearchResult:
    """Build the search's result: estimate what the chosen policy and its runners-up earn, and add notes."""
    policy, choice, pool, whole = fitted.policy, fitted.choice, training.pool, valuer.whole
    _stop_on_unvouched(policy, whole, options)
    recorded = Recorder(valuer.training.rows, whole, pool, options, keywords)
    others = [training.policy(plan) for plan in (choice.path if choice else ()) if plan]
    # The chosen policy stands for its own length, and for its own share.
    by_length = {rival.clauses: rival for rival in (*others, policy)}
    capped = _capped(training, choice) if choice and (options.frontier or options.is_limited) else []
    policies = list(dict.fromkeys([*by_length.values(), *capped, *(near.policy for near in fitted.runners)]))
    with stage("Judging the policy"):
        barred, points = _barred(training, valuer, options), {}
        for rival, (own, held) in zip(policies, valuer.values(policies), strict=True):
            held = held and replace(held, barred=barred, campaign=Campaign.of(whole))
            points[rival] = PathPoint(recorded(rival, held), own, held, rival == policy)
        blanket, protected = average_gain(whole), valuer.protected(policy)
        lift, guardrails = valuer.effects(policy, options.max_gap)
    by_share = {points[rival].training.share: points[rival] for rival in (*capped, policy) if capped}
    change = None
    if options.given and fitted.edits is not None:
        change = valuer.change(Policy(options.given), points[policy].policy, fitted.edits)
    limits = f", within {listed(names_of(training.limits))}" if training.limits else ""
    return SearchResult(
        policy=points[policy].policy,
        share=points[policy].training.share,
        holdout=points[policy].holdout,
        average_gain=blanket,
        proven_optimal=fitted.proven_optimal,
        searched=(
            f"{fitted.searched}, from {counted(len(pool), 'candidate')} on "
            f"{counted(len(pool.places), 'column')}{limits}, "
            f"for the {training.gains_name} gains of {training.size:,} training rows"
        ),
        method=fitted.method,
        objective=fitted.value / training.size,
        upper_bound=fitted.upper_bound / training.size,
        training_rows=training.size,
        path=tuple(points[by_length[length]] for length in sorted(by_length)),
        frontier=tuple(by_share[share] for share in sorted(by_share)),
        alternatives=tuple(
            Alternative(points[rival].policy, without, kept, points[rival].holdout)
            for without, rival, kept in fitted.runners
        ),
        change=change,
        protected=protected,
        notes=(
            *fitted.notes,
            *blank_notes(policy.document, whole.sample),
            *filled_in_notes([policy.document], whole.sample),
            *_notes(training, whole, options),
            *examination.notes,
            *whole.sample.notes,
            *rollout_notes(whole),
        ),
        outcome=whole.sample.outcome_name,
        lift=lift,
        guardrails=guardrails,
        options={**keywords, "seed": options.seed},
        source=valuer.whole.identity,
        share_of_optimum=fitted.share_of_optimum,
    )


def _barred(training: Training, valuer: Valuer, options: SearchOptions) -> tuple[str, ...]:
    """Which of the policies "everyone" and "no one" break a limit on share, spend or a second outcome."""
    too_many = options.max_share is not None and options.max_share < 1
    if options.budget is not None and not too_many:
        everyone = training.policy(Plan(otherwise=training.scores.best_offer))
        spend = valuer.values([everyone])[0][0].spend
        too_many = spend * budgeted_customers(valuer.whole) > options.budget
    for limit in training.guardrails:
        rises = training.parts.total(lambda rises: rises.reshape(len(rises), -1).sum(axis=0), limit.loads)
        too_many |= bool(rises[training.scores.best_offer - 1] > limit.high)
    return tuple(name for name, breaks in (("everyone", too_many), ("no one", options.min_share)) if breaks)


def _stop_on_unvouched(policy: Policy, whole: BaseExperiment, options: SearchOptions) -> None:
    """Raise an error, before any figure is shown, if the policy reads a column that may be post-treatment."""
    written = set() if options.given is None else set(map(fold, walk.columns(options.given)))
    clauses, names = walk.sentence_clauses(policy.document), whole.sample.table.names
    read = {find_column(name, names) for clause in clauses for name in walk.columns_of(clause)}
    given = {name for name in read if fold(name) in written}
    stop_on_unvouched(whole, read, "The best sentence", chosen=True, given=given)


def _capped(training: Training, choice: Choice) -> list[Policy]:
    """The best policy that a quick search finds under each cap of 10%, 20%... treated, and no other limit."""

    def search(cap: float) -> Policy | None:
        limits = [share_limit(training.share, training.parts.experiment, None, cap)]
        plan = training.optimizer.path(training.gains, max(choice.clauses, 2), choice.operators, limits)[-1]
        advance(1)
        return plan and training.policy(plan)

    with stage("Tracing the frontier", len(_CAPS)) as advance:
        return list(filter(None, training.optimizer.each(search, _CAPS.tolist())))


def _notes(training: Training, whole: BaseExperiment, options: SearchOptions) -> Iterator[str]:
    if options.budget is not None:
        size = round(budgeted_customers(whole))
        yield f"The budget is for {size:,} customers, so it allows {options.budget / size:.3g} a customer."
    if options.is_limited:
        yield "Limits hold on the training rows. On other customers, share and spend will differ a little."
    searched, offered = len(training.pool.places), training.pool.columns
    if searched < offered:
        yield f"Searched the {searched:,} most promising of {offered:,} columns, chosen on the training rows."
    if len(training.rows) < training.size:
        learned = "Candidate clauses" + (" and outcome models" if training.scores.method == "dr" else "")
        yield f"{learned} come from a sample of {len(training.rows):,} rows. Sums are over all the rows."
    yield from (*training.pool.notes, *training.scores.notes)
