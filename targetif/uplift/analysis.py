"""The uplift analysis: fitting a model, judging it on held-out rows, and explaining it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone

from targetif.arguments import checks_arguments
from targetif.blackbox.estimators import fit_in_parallel
from targetif.blackbox.target_encoding import usable_codes
from targetif.errors import ExperimentError, UsageError
from targetif.experiment import Experiment, assign_folds, policy_value, split, targeting_rates
from targetif.experiment.arrays import best_arms
from targetif.numeric import Floats
from targetif.progress import stage
from targetif.search.find import search
from targetif.search.options import SearchOptions
from targetif.search.wording.caveats import filled_in_notes
from targetif.uplift import groups
from targetif.uplift.base_estimators import make_base
from targetif.uplift.curves import gain_curve
from targetif.uplift.decisions import ProfitModel
from targetif.uplift.dependence import dependences
from targetif.uplift.grid import Grid
from targetif.uplift.learner_comparison import learner_results
from targetif.uplift.learners import LEARNERS, OF_OUTCOMES, fit_learner
from targetif.uplift.model import UpliftModel
from targetif.uplift.options import Learner, UpliftOptions
from targetif.uplift.result import UpliftResult
from targetif.uplift.sample import Sample, is_yes_no
from targetif.uplift.shap.explanations import EVERYONE, compare_routes, explain_customers, importances
from targetif.uplift.shap.shapley import shapley_values
from targetif.uplift.to_sentence import SentenceComparison, project_gains
from targetif.uplift.tuning import measure_fit, tune
from targetif.words import listed

_BACKGROUND_STREAM = 5
# Refits are most of the work on a large table. Half as many give bands that are as valid, and a little wider.
_REFITS, _FEW_REFITS, _MANY_CELLS = 20, 10, 5_000_000


@checks_arguments
def model_uplift(experiment: Experiment, **keywords: Any) -> UpliftResult:
    """Fit an uplift model to the training rows; judge and explain it on the holdout.

    The keywords are the fields of `UpliftOptions`.

    >>> age, mailed = np.arange(400) // 2 % 4, np.arange(400) % 2
    >>> table = {"age": age, "mailed": mailed, "sales": mailed * (age - 1.5) + np.arange(400) % 7 / 7}
    >>> experiment = targetif.Experiment(table, treatment="mailed", outcome="sales")
    >>> result = targetif.model_uplift(experiment, base="linear", top=0)
    >>> result.model.uplift({"age": [0, 3]}).round(1).tolist()
    [-1.5, 1.4]
    """
    options = UpliftOptions(**keywords)
    experiment.require_no_gaps("An uplift model")
    seed = options.seed
    # No proof is claimed for the projected sentence, so none is worth waiting for.
    beam = SearchOptions(clauses=options.clauses, method="beam", holdout=options.holdout, seed=seed)
    asked = _row_positions(experiment, options)
    if not experiment.features:
        raise ExperimentError(" ".join(["no column is left to model the uplift with.", *experiment.notes]))
    rows, holdout = split(experiment, options.holdout, seed)
    assert holdout is not None

    def base_of(learner: Learner) -> Any:
        classify = is_yes_no(experiment) and learner in OF_OUTCOMES
        return make_base(options.base, options.settings, classify=classify, rows=len(rows), seed=seed)

    base = base_of(options.learner)
    rivals = {learner: base_of(learner) for learner in LEARNERS} if options.compare_learners else {}
    # The search comes first, since it examines the experiment.
    direct = search(experiment, replace(beam, method="auto"), every_column=True).result.policy

    training, settings = Sample.of(rows, seed, codes := usable_codes(experiment)), dict(options.settings)
    if options.refits is None:
        options = replace(options, refits=_FEW_REFITS if training.matrix.size > _MANY_CELLS else _REFITS)
    ladders = None if isinstance(options.tune, bool) else options.tune
    trials = () if options.tune is False else tune(options.learner, base, training, ladders, seed)
    if trials:
        tuned = max(trials, key=lambda trial: trial.valid_gain).settings
        base, settings = clone(base).set_params(**tuned), settings | tuned
    with stage("Fitting the uplift model"):
        model = fit_learner(options.learner, base, training, seed)
        decider = ProfitModel.of(model, training, seed)
    projected, priced = project_gains(decider.gains(training.matrix, rows.payoff), rows, experiment, beam)
    threshold = groups.default_threshold(rows) if options.threshold is None else options.threshold

    # Nothing below may change the model or a sentence.
    with stage("Judging the model"):
        held = training.on(holdout)
        effects, gains = model.effects(held.matrix), decider.gains(held.matrix, holdout.payoff)
        uplift, choices = effects.max(axis=0), best_arms(gains)
        measurer, priced = groups.HoldoutEffects(effects, held.scores), priced.on(holdout)
        curve = gain_curve(effects, holdout, seed=seed)
        training_curve = gain_curve(model.effects(training.matrix), rows, seed=seed)

    random = np.random.default_rng([seed, _BACKGROUND_STREAM])
    size = min(options.background, len(rows))
    weighted = bool(np.ptp(rows.weights))
    typical = rows.table.take(random.choice(len(rows), size, weighted, rows.weights / rows.weights.sum()))
    background, coded = model.encode(typical), model.encoding.codes
    predicted = measurer.groups(groups.Grouping(threshold))
    grouping = groups.Grouping(threshold).confirmed_by(predicted)
    shapley = shapley_values(model, held.matrix, background, seed=seed)
    places, confirmed = grouping.places(uplift), measurer.groups(grouping)
    members = {EVERYONE: places >= 0} | {groups.GROUPS[at]: places == at for at in range(groups.UNCONFIRMED)}
    by_group = {name: importances(shapley, holdout, mask, coded) for name, mask in members.items()}

    extremes = {"Highest uplift": uplift.argmax(), "Lowest uplift": uplift.argmin()}
    customers = [("Customer", experiment.take([row])) for row in asked]
    customers = customers or [(title, holdout.take([row])) for title, row in extremes.items()]
    routes, routes_exact = compare_routes(model, held.matrix, background, seed)
    leading = [rank.column for rank in by_group[EVERYONE][: options.top] if rank.size]
    grids = []
    for name in leading:
        values = shapley.direct[:, shapley.columns.index(name)]
        grid = Grid.of(holdout.table.column(name), is_code=name in coded, stakes=values * np.abs(values))
        if len(grid.labels) > 1:
            grids.append(grid)

    def rival(learner: Learner) -> UpliftModel:
        return model if learner == options.learner else fit_learner(learner, rivals[learner], training, seed)

    refits = _refits(options, base, training) if grids else iter(())
    shares = np.bincount(choices, holdout.weights, len(model.arms)) / holdout.weights.sum()
    return UpliftResult(
        experiment=experiment,
        options=options,
        decider=decider,
        holdout=holdout,
        uplift=uplift,
        fit=measure_fit("Final model", settings, model, training, held),
        trials=trials,
        learners=tuple(learner_results(rival, decider, training, held, priced)) if rivals else (),
        curve=curve,
        training_curve=training_curve,
        grouping=grouping,
        groups=confirmed[: groups.UNCONFIRMED],
        unconfirmed=confirmed[groups.UNCONFIRMED],
        predicted_dogs=predicted[groups.DOGS],
        deciles=measurer.deciles(),
        profit=groups.profit_curve(gains.max(axis=0), gains.argmax(axis=0) + 1, priced),
        value=policy_value(choices, priced),
        arm_shares=dict(zip(model.arms, shares.tolist(), strict=True)),
        protected=targeting_rates(choices > 0, holdout),
        bridge=SentenceComparison.judge(projected, direct, choices, holdout, priced),
        shapley=shapley,
        importances={name: ranks for name, ranks in by_group.items() if ranks},
        customers=explain_customers(model, customers, background, seed),
        routes=routes,
        routes_exact=routes_exact,
        dependence=dependences(model, refits, grids, holdout.table, typical, shapley, measurer, seed),
        notes=(
            *_notes(experiment, uplift, codes),
            *filled_in_notes([projected.document, direct.document], experiment),
            experiment.design.comparison,
            *experiment.notes,
        ),
    )


def _row_positions(experiment: Experiment, options: UpliftOptions) -> list[int]:
    """Turn the table row numbers in `options.rows`, counted from 1, into indices in the experiment."""
    kept, numbers = experiment.source_rows + 1, options.rows
    if absent := [number for number in numbers if number not in kept]:
        raise UsageError(
            f"Row {absent[0]}, in {options.named('rows')}, is not one of the experiment's {len(kept):,} "
            f"rows, which lie between {kept.min():,} and {kept.max():,}. Name one that was not left out."
        )
    return [int((kept == number).argmax()) for number in numbers]


def _refits(options: UpliftOptions, base: Any, training: Sample) -> Iterator[UpliftModel]:
    """Refit the model to random halves. A bootstrap's repeated rows would leak into early stopping."""

    def refit(seed: int) -> UpliftModel:
        half = training.take(assign_folds(training.rows, 2, seed) == 0)
        return fit_learner(options.learner, base, half, seed, effects_only=True)

    assert options.refits is not None
    seeds = range(options.seed + 1, options.seed + 1 + options.refits)
    with stage("Refitting the model for bands", options.refits) as advance:
        for model in fit_in_parallel(refit, seeds, training.matrix.nbytes // 2):
            yield model
            advance(1)


def _notes(experiment: Experiment, uplift: Floats, codes: Sequence[str]) -> Iterator[str]:
    if codes:
        yield f"The model also reads {listed(codes)}, as categories."
    if np.ptp(uplift) <= 1e-12 * np.abs(uplift).max():
        yield "The model predicts the same uplift for everyone, so there is nothing to explain."
    if experiment.goal == "minimize":
        yield f"Uplift is the drop in {experiment.outcome_name}, so more is better."
    if experiment.offers > 1:
        yield (
            "A customer's uplift is that of their best treatment. Curves and groups compare the customers "
            "who happened to get their best treatment with the control arm."
        )
