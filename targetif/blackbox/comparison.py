"""Comparing a sentence with black-box models: Sections 5 to 7 of "Optimal Comprehensible Targeting"."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from targetif.arguments import checks_arguments
from targetif.blackbox import model_selection
from targetif.blackbox.compliance import Compliance
from targetif.blackbox.model_list import BLANKET, FOREST, FOREST_TREE, NO_ONE, SENTENCE, TREE
from targetif.blackbox.model_selection import ModelSelection, OfferTasks, best_actions, select_model
from targetif.blackbox.models.tree import policy_tree
from targetif.blackbox.options import ComparisonOptions, Exposure
from targetif.blackbox.projection import project
from targetif.blackbox.result import Comparison, Cost, ExPost, Length, Model, Overlap
from targetif.blackbox.target_encoding import usable_codes
from targetif.errors import UsageError
from targetif.experiment import Estimate, Experiment, PolicyValue, Scores, actions_taken, assign_folds, score
from targetif.experiment.inference.policy_value import gain_over, policy_value
from targetif.experiment.inference.splits import holdout_mask
from targetif.grammar import nodes, walk
from targetif.grammar.rewording import reword
from targetif.numeric import Booleans, Integers
from targetif.option_names import option
from targetif.policy import Policy
from targetif.progress import stage
from targetif.search.find import search
from targetif.search.limits import limits_of
from targetif.search.optimizer.request import LONGEST_SENTENCE
from targetif.search.options import SearchOptions
from targetif.search.partitions import Partitions
from targetif.search.selection import default_operators
from targetif.search.training import Training, allowed_rows, with_vocabulary
from targetif.search.wording.caveats import filled_in_notes
from targetif.words import listed

Announce: TypeAlias = Callable[[str], None]


@checks_arguments
def compare(
    experiment: Experiment, *, announce: Announce = lambda message: None, **keywords: Any
) -> Comparison:
    """Find the sentence that `find_policy` would, fit the black boxes, and judge all on the same holdout.

    The keywords are the fields of `ComparisonOptions`. `models` picks among the built-in black boxes,
    `add_model` maps names to your own, and `decisions` names columns of decisions made elsewhere.

    >>> age, mailed = np.arange(400) // 2 % 4, np.arange(400) % 2
    >>> table = {"age": age, "mailed": mailed, "sales": mailed * (age - 1.5) + np.arange(400) % 7 / 7}
    >>> experiment = targetif.Experiment(table, treatment="mailed", outcome="sales")
    >>> targetif.compare(experiment, models="lasso").verdict
    'The sentence costs nothing: it targets the same held-out customers as the best black box (Lasso).'
    """
    return run_comparison(experiment, ComparisonOptions(**keywords), announce)


def run_comparison(experiment: Experiment, request: ComparisonOptions, announce: Announce) -> Comparison:
    """Find the best sentence and judge it against black-box models, under options already checked."""
    experiment.require_no_gaps("A comparison with black boxes")
    if experiment.design.roles.guardrails or request.max_gap is not None:
        raise UsageError(
            f"A black box cannot be held to a {option('guardrail')} or {option('max_gap')}, so the "
            "comparison would be unfair to the sentence. Leave that out here, and give any second outcome "
            f"as {option('ignore')}."
        )
    if request.keywords(Exposure) and request.customers is None:
        if (customers := experiment.design.roles.options.customers) is None:
            raise UsageError(f"The compliance calculation also needs {option('customers')}.")
        request = replace(request, customers=customers)
    if request.keywords(Exposure) and not experiment.payoff.is_profit:
        raise UsageError(
            f"the compliance calculation weighs lost profit against a fine, so it needs {option('margin')}, "
            "the money that one unit of outcome is worth."
        )
    return _Comparer(request, with_vocabulary(experiment, request.search), announce).comparison()


@dataclass(frozen=True)
class _HoldoutScorer:
    """Estimates the value of decisions, given for all the experiment's rows; `held_out` marks the holdout."""

    held_out: Booleans
    training: Scores
    holdout: Scores
    barred: tuple[str, ...]

    def values(self, decisions: Integers) -> tuple[PolicyValue, PolicyValue]:
        """The value of these decisions on the holdout, and on the training rows."""
        return (
            replace(policy_value(decisions[self.held_out], self.holdout), barred=self.barred),
            policy_value(decisions[~self.held_out], self.training),
        )

    def gain(self, decisions: Integers, over: Integers) -> Estimate:
        """The paired gain of `decisions` over others, on the holdout. Rows that agree add no error."""
        return gain_over(decisions[self.held_out], over[self.held_out], self.holdout)

    def cost(self, decisions: Integers, best: Model) -> Cost:
        return Cost.of(self.gain(best.decisions, over=decisions), best.name, best.holdout)

    def length(self, most_clauses: int, policy: Policy, decisions: Integers, best: Model) -> Length:
        holdout, training = self.values(decisions)
        training_cost = best.training.gain_over_nobody.estimate - training.gain_over_nobody.estimate
        return Length(most_clauses, policy, training, holdout, training_cost, self.cost(decisions, best))

    def overlap(self, sentence: Integers, black_box: Integers) -> Overlap:
        sentence, black_box = sentence[self.held_out], black_box[self.held_out]
        cells = 2 * (sentence == 0) + (black_box == 0)
        both, only_sentence, only_black_box, neither = np.bincount(cells, minlength=4).tolist()
        other_offer = int(((cells == 0) & (sentence != black_box)).sum())
        return Overlap(both, only_sentence, only_black_box, neither, other_offer)


class _Comparer:
    """Compares a sentence with black boxes. `__init__` finds it, fixing the split and scores for all."""

    def __init__(self, request: ComparisonOptions, experiment: Experiment, announce: Announce) -> None:
        self.request, self.fits, self.announce = request, request.model_list.fits, announce
        self.whole, self.given = request.model_list.read_decisions(experiment)
        searched = search(self.whole, request.search, announce, keep_screened=True, every_column=True)
        self.found, self.training = searched
        self.options = options = request.search.with_preset()
        # Other lengths, and the ex post sentence, get the connectives that the sentence was allowed.
        conditions = walk.conditions(self.found.policy.document.sentence)
        xor = any(isinstance(node, nodes.Xor) for root in conditions for node in walk.descend(root))
        self.operators = options.operators or default_operators(self.whole.offers, xor=xor)

        held_out = holdout_mask(self.whole, options.holdout, options.seed)
        self.allowed = allowed_rows(self.training.vocabulary, self.whole)
        self.codes = usable_codes(self.whole)
        scores, barred = self.training.scores, self.found.holdout.barred if self.found.holdout else ()
        self.scorer = _HoldoutScorer(held_out, scores, scores.on(self.whole.take(held_out)), barred)

    def comparison(self) -> Comparison:
        selection, trees = self._fit_models()
        request, scorer, sentence = self.request, self.scorer, self._actions(self.found.policy)

        def judged(name: str, kind: Any, actions: Integers, policy: Policy | None = None) -> Model:
            gain, validation = scorer.gain(actions, over=sentence), selection.validation.get(name)
            decisions = actions > 0 if self.whole.offers == 1 else actions
            return Model(name, kind, *scorer.values(actions), gain, decisions, validation, policy)

        with stage("Judging the models"):
            everyone = np.full(len(self.whole), scorer.training.best_offer)
            models = [
                judged(SENTENCE, "sentence", sentence, self.found.policy),
                *(judged(name, "black box", actions) for name, actions in selection.decisions.items()),
                *(judged(name, "tree", self._actions(tree), tree) for name, tree in trees.items()),
                judged(BLANKET, "blanket", everyone),
                judged(NO_ONE, "blanket", 0 * everyone),
            ]
            models.sort(key=lambda model: -model.gain_over_sentence.estimate)
            best = next(model for model in models if model.name == selection.best)
            lengths = self._lengths(self.training, self.found.policy, best)
        ex_post = None
        if request.project:
            with selection.attempt("The projection"):
                ex_post = self._ex_post(selection, best, sentence)
        cost, firm = scorer.cost(sentence, best), request.keywords(Exposure)
        asked = {"models": [*self.fits], "decisions": request.model_list.columns, "project": request.project}
        said = [*trees.values(), *([ex_post.policy] if ex_post else [])]
        filled_in = filled_in_notes((policy.document for policy in said), self.whole)
        return Comparison(
            search=self.found,
            models={model.name: model for model in models},
            failures=selection.failures,
            cost_of_explanation=cost,
            overlap=scorer.overlap(sentence, best.decisions),
            lengths=lengths,
            ex_post=ex_post,
            compliance=Compliance.of(Exposure(**firm), cost) if firm else None,
            notes=tuple(
                dict.fromkeys([*self._notes(selection, models, best), *filled_in, *self.found.notes])
            ),
            options=asked | firm | {name: getattr(request, name) for name in SearchOptions.declared()},
            libraries=("scikit-learn", *request.model_list.libraries),
        )

    def _actions(self, policy: Policy) -> Integers:
        return actions_taken(policy.document, self.whole)

    def _tasks(self, rows: Experiment, scores: Scores | None) -> OfferTasks:
        paper, device = self.options.preset == "paper", self.request.device
        return OfferTasks(rows, scores, seed=self.options.seed, codes=self.codes, paper=paper, device=device)

    def _fit_models(self) -> tuple[ModelSelection, dict[str, Policy]]:
        """Fit the black boxes and the policy trees to the training rows."""
        training, rows, limits = self.training, ~self.scorer.held_out, self.training.limits
        with stage("Preparing the black boxes' inputs"):
            tasks = self._tasks(training.rows, training.scores if training.scores.method == "dr" else None)
        selection = select_model(tasks, self.fits, self.given, self.whole, rows, self.allowed, limits)
        trees, offers = {}, training.rows.actions[1:]
        for name, gains in ((TREE, tasks.gains), (FOREST_TREE, selection.estimates.get(FOREST))):
            if gains is not None:
                with selection.attempt(name):
                    weighted = gains * training.rows.weights * training.allowed
                    plain = training.wording.sentence(policy_tree(training.whole_pool, weighted, offers))
                    tree = Policy(reword(nodes.Document((plain,)), training.vocabulary))
                    model_selection.require_within(self._actions(tree)[rows], limits)
                    trees[name] = tree
        return selection, trees

    def _lengths(self, training: Training, chosen: Policy, best: Model) -> tuple[Length, ...]:
        """Find and value a sentence of each length from one to ten clauses, with `chosen` at its own."""
        gains, limits, greedy = training.gains, training.limits, self.options.method == "greedy"
        path = training.optimizer.path(gains, LONGEST_SENTENCE, self.operators, limits, greedy=greedy)
        policies = {most: training.policy(plan) for most, plan in enumerate(path) if plan}
        policies[chosen.clauses] = chosen
        kept = ((most, policy) for most, policy in sorted(policies.items()) if most)
        return tuple(self.scorer.length(most, policy, self._actions(policy), best) for most, policy in kept)

    def _refit_to_half(self, best: Model) -> tuple[Integers, Experiment]:
        """Fit the black box to half of the training rows; return its decisions for the rest, and the rest."""
        rows = self.training.rows
        first = assign_folds(rows, 2, self.options.seed) == 0
        teaching, learning = rows.take(first), rows.take(~first)
        for half in (teaching, learning):
            half.require_enough("rows in half of the training rows", "Collect more rows.")
        tasks = self._tasks(teaching, scores := score(teaching, "dr", seed=self.options.seed))
        predicted = tasks.fit(self.fits[best.name], tasks.inputs_of(rows), first)[0]
        limits = limits_of(self.options, Partitions(teaching), self.whole, scores, self.training.share[first])
        return best_actions(predicted[:, ~first], predicted[:, first], limits), learning

    def _ex_post(self, selection: ModelSelection, best: Model, direct: Integers) -> ExPost:
        """Find and value the sentence that best imitates the best black box's out-of-sample decisions.

        They are its out-of-fold ones. The "paper" preset instead refits to half of the rows, which weakens
        both models, but its loss bounds need one independent model. `direct` has the main sentence's actions.
        """
        scorer, imitated, rows = self.scorer, selection.validated[best.name], self.training.rows
        if halved := best.name in self.fits and self.options.preset == "paper":
            imitated, rows = self._refit_to_half(best)
        clauses = self.options.clauses or self.found.clauses or None
        options = replace(self.options, clauses=clauses, operators=self.operators)
        independent = halved or best.name not in self.fits
        found = project(imitated, rows, self.whole, options, self.announce, independent=independent)
        decisions = self._actions(found.policy)
        chosen = scorer.length(clauses or found.policy.clauses, found.policy, decisions, best)
        lengths = self._lengths(found.training, found.policy, best)
        share = float(np.average(imitated > 0, weights=rows.weights))
        gain, overlap = scorer.gain(decisions, over=direct), scorer.overlap(decisions, best.decisions)
        return ExPost(found, chosen, gain, lengths, share, halved, overlap.agreement)

    def _notes(self, selection: ModelSelection, ranked: list[Model], best: Model) -> Iterator[str]:
        for name, cause in selection.failures.items():
            yield f"{name} is left out. {cause}"
        luckiest = next(model for model in ranked if model.kind == "black box")
        if luckiest.gain_over_sentence.estimate > best.gain_over_sentence.estimate:
            yield (
                f"{luckiest.name} did better on the holdout than {best.name}, which did best on validation "
                "rows. Choosing by the holdout would count luck as skill."
            )
        if self.codes:
            yield f"The black boxes also read {listed(self.codes)}, as categories."
        if self.given:
            yield "If a column of decisions was fitted to this experiment's rows, they flatter it."
        if self.training.limits or not self.allowed.all():
            yield f"Limits and Never rules bind every model but {BLANKET} and {NO_ONE}."
        if self.options.template is not None or self.options.start is not None:
            yield "The sentences of other lengths come from a free search."
