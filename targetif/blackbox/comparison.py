"""The sentence against the black boxes: Sections 5 to 7 of "Optimal Comprehensible Targeting"."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from targetif.blackbox import projection
from targetif.blackbox.contest import Contest, cutoff, hold_contest, require_within
from targetif.blackbox.judge import Judge
from targetif.blackbox.lineup import BLANKET, NO_ONE, SENTENCE, TREE
from targetif.blackbox.models.task import Task
from targetif.blackbox.models.tree import policy_tree
from targetif.blackbox.request import Request
from targetif.blackbox.result import Comparison, ExPost, Length, Model
from targetif.errors import UsageError
from targetif.experiment import Experiment, assign_folds
from targetif.experiment.splits import holdout_mask
from targetif.grammar import nodes, walk
from targetif.numeric import Booleans
from targetif.policy import Policy
from targetif.progress import stage
from targetif.search.find import search
from targetif.search.limits import limits_of
from targetif.search.optimizer import LONGEST_SENTENCE
from targetif.search.optimizer.sentence import Sentence
from targetif.search.options import SearchOptions
from targetif.search.selection import PLAIN, WITH_XOR
from targetif.search.training import Training, decide

Announce = Callable[[str], None]


def compare(
    experiment: Experiment,
    *,
    models: Iterable[str] | str | None = None,
    add_model: Mapping[str, Any] | Iterable[str] | None = None,
    decisions: Iterable[str] | str | None = None,
    project: bool = False,
    announce: Announce = lambda message: None,
    **keywords: Any,
) -> Comparison:
    """Find the sentence that `find_policy` would, fit the black boxes, and judge all on the same holdout.

    `models` picks among the built-in black boxes, `add_model` maps names to your own, and `decisions` names
    columns of decisions made elsewhere. The other keywords are the fields of `SearchOptions` and, for the
    compliance calculation, of `Exposure`. docs/compare.md explains each.
    """
    return run_comparison(experiment, Request.of(models, add_model, decisions, project, keywords), announce)


def run_comparison(experiment: Experiment, request: Request, announce: Announce) -> Comparison:
    experiment.require_one_treatment()
    if request.exposure is not None and not experiment.payoff.is_profit:
        raise UsageError(
            "the compliance calculation weighs lost profit against a fine, so it needs --margin, the money "
            "that one unit of outcome is worth."
        )
    return _Run(request, experiment, announce).comparison()


class _Run:
    def __init__(self, request: Request, experiment: Experiment, announce: Announce) -> None:
        self.request, self.announce = request, announce
        self.whole, self.given = request.lineup.read_decisions(experiment)
        self.found, self.training = search(self.whole, request.search, announce)
        self.options = options = SearchOptions(**request.search).with_preset()
        # Other lengths, and the ex post sentence, get the connectives that the sentence was allowed.
        conditions = walk.conditions(self.found.policy.document.sentence)
        xor = any(isinstance(node, nodes.Xor) for it in conditions for node in walk.descend(it))
        self.operators = options.operators or (WITH_XOR if xor else PLAIN)

        held_out = holdout_mask(self.whole, options.holdout, options.seed)
        self.allowed = decide(self.training.policy(Sentence(everyone=True)), self.whole)
        self.judge = Judge(held_out, self.training.scores, self.training.scores.on(self.whole.take(held_out)))

    def _task(self, rows: Experiment) -> Task:
        paper = self.options.preset == "paper"
        known = self.training.scores
        scores = known if rows is self.training.rows and known.method == "dr" else None
        return Task(rows, scores, paper=paper, seed=self.options.seed, device=self.request.given["device"])

    def _contest(self) -> tuple[Contest, Policy | None]:
        fits, training, rows = self.request.lineup.fits, self.training, ~self.judge.held_out
        with stage("Preparing the black boxes' inputs"):
            task = self._task(training.rows)
        contest = hold_contest(task, fits, self.given, self.whole, rows, self.allowed, training.limits)
        with contest.attempt(TREE):
            gains = task.gains * training.rows.weights * training.allowed
            tree = policy_tree(training.whole_pool, gains, training.vocabulary)
            require_within(decide(tree, training.rows), training.limits)
        return contest, None if TREE in contest.failures else tree

    def comparison(self) -> Comparison:
        contest, tree = self._contest()
        judge, sentence = self.judge, decide(self.found.policy, self.whole)

        def judged(name: str, kind: Any, decisions: Booleans, policy: Policy | None = None) -> Model:
            gain, validation = judge.gain(decisions, over=sentence), contest.validation.get(name)
            return Model(name, kind, *judge.values(decisions), gain, decisions, validation, policy)

        with stage("Judging the models"):
            everyone = np.ones(len(self.whole), bool)
            entries = [
                judged(SENTENCE, "sentence", sentence, self.found.policy),
                *(judged(name, "black box", it) for name, it in contest.decisions.items()),
                *([judged(TREE, "tree", decide(tree, self.whole), tree)] if tree else []),
                judged(BLANKET, "blanket", everyone),
                judged(NO_ONE, "blanket", ~everyone),
            ]
            models = {it.name: it for it in sorted(entries, key=lambda it: -it.gain_over_sentence.estimate)}
            best = models[contest.best]
            lengths = self._lengths(self.training, self.found.policy, best)
        ex_post = None
        if self.request.project:
            with contest.attempt("The projection"):
                ex_post = self._ex_post(contest, best, sentence)
        cost, exposure = judge.cost(sentence, best), self.request.exposure
        return Comparison(
            search=self.found,
            models=models,
            failures=contest.failures,
            cost_of_explanation=cost,
            overlap=judge.overlap(sentence, best.decisions),
            lengths=lengths,
            ex_post=ex_post,
            compliance=None if exposure is None else exposure.weigh(cost),
            notes=(*self._notes(contest, entries), *self.found.notes),
            options=self.request.given,
            libraries=("scikit-learn", *self.request.lineup.libraries),
        )

    def _lengths(self, training: Training, chosen: Policy, best: Model) -> tuple[Length, ...]:
        """One beam's sentences of one to ten clauses, with the chosen one at its own length."""
        greedy = self.options.method == "greedy"
        path = training.optimizer.path(
            training.gains, LONGEST_SENTENCE, self.operators, training.limits, greedy=greedy
        )
        policies = {most: training.policy(plan) for most, plan in enumerate(path) if plan} | {
            chosen.clauses: chosen
        }
        return tuple(
            self.judge.length(most, it, decide(it, self.whole), best)
            for most, it in sorted(policies.items())
            if most
        )

    def _halves(self, best: Model) -> tuple[Booleans, Experiment]:
        """One half of the training rows fits the black box again. Gives its decisions for the other half."""
        rows, fits = self.training.rows, self.request.lineup.fits
        first = assign_folds(rows, 2, self.options.seed) == 0
        teaching, learning = rows.take(first), rows.take(~first)
        for half in (teaching, learning):
            half.require_enough("rows in half of the training rows", "Collect more rows.")
        task = self._task(teaching)
        predicted = fits[best.name](task).predict(task.inputs_of(rows))
        limits = limits_of(self.options, teaching, self.whole, task.scores, self.training.allowed[first])
        return predicted[~first] > cutoff(predicted[first], limits), learning

    def _ex_post(self, contest: Contest, best: Model, direct: Booleans) -> ExPost:
        """The sentence imitates decisions that were made without the rows that it learns from.

        The folds give those for every training row. The paper's halves weaken both the black box and the
        sentence, but its bounds need one model that is independent of all the sentence's rows.
        """
        halved = best.name in self.request.lineup.fits and (
            self.options.preset == "paper" or bool(self.options.bootstrap)
        )
        imitated, learning = (
            self._halves(best) if halved else (contest.validated[best.name], self.training.rows)
        )
        clauses = self.options.clauses or self.found.clauses or None
        options = replace(self.options, clauses=clauses, operators=self.operators)
        found = projection.project(imitated, learning, self.whole, options, self.announce)
        decisions = decide(found.policy, self.whole)
        chosen = self.judge.length(clauses or found.policy.clauses, found.policy, decisions, best)
        lengths = self._lengths(found.training, found.policy, best)
        share = float(np.average(imitated, weights=learning.weights))
        gain, overlap = self.judge.gain(decisions, over=direct), self.judge.overlap(decisions, best.decisions)
        return ExPost(found, chosen, gain, lengths, share, halved, overlap.agreement)

    def _notes(self, contest: Contest, entries: list[Model]) -> Iterator[str]:
        for name, cause in contest.failures.items():
            yield f"{name} failed and is left out. {cause}"
        boxes = {it.name: it.gain_over_sentence.estimate for it in entries if it.kind == "black box"}
        if boxes[luckiest := max(boxes, key=boxes.__getitem__)] > boxes[contest.best]:
            yield (
                f"{luckiest} did better on the holdout than {contest.best}, which did best on validation "
                "rows. Choosing by the holdout would count luck as skill."
            )
        if self.given:
            yield "If a column of decisions was fitted to this experiment's rows, they flatter it."
        if self.training.limits or not self.allowed.all():
            yield f"Limits and Never rules bind every model but {BLANKET} and {NO_ONE}."
        if self.options.given is not None:
            yield "The sentences of other lengths come from a free search."
