import json
from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from targetif import compare, find_policy
from targetif.blackbox.result import Cost
from targetif.errors import ExperimentError, UsageError
from targetif.experiment import Estimate, score, split
from targetif.experiment.inference.splits import holdout_mask
from tests.blackbox.worlds import captured, experiment, planted

TABLE, GAINS = planted(2000)
HELD = holdout_mask(experiment(TABLE), 0.2, 0)
SENTENCE = "Comprehensible Policy"
BLACK_BOXES = {"Policy DNN", "Causal DNN", "Causal Forest", "Lasso", "Boosted DR Learner"}


@pytest.fixture(scope="module")
def full():
    return compare(experiment(TABLE), project=True, device="cpu")


def test_every_row_of_the_table_is_there_and_beats_blanket(full):
    assert set(full.models) == BLACK_BOXES | {
        SENTENCE,
        "Policy Tree",
        "Forest's Policy Tree",
        "Blanket",
        "No one",
    }
    assert full.failures == {}
    for name in (*BLACK_BOXES, SENTENCE, *full.trees):
        assert full.models[name].holdout.gain_over_everyone.low > 0
        assert captured(full.models[name].decisions, GAINS) > 0.75
    assert json.loads(json.dumps(full.to_dict(), allow_nan=False))["ex_post"]["sentence"]


def test_the_sentence_and_its_value_are_those_of_search(full):
    found = find_policy(experiment(TABLE))
    assert (full.policy, full.models[SENTENCE].holdout) == (found.policy, found.holdout)


def test_both_sentences_are_shown_at_every_length(full):
    for lengths in (full.lengths, full.ex_post.lengths):
        assert [it.most_clauses for it in lengths] == list(range(1, 11))
        assert all(it.policy.clauses <= it.most_clauses for it in lengths)
    assert full.lengths[full.policy.clauses - 1].cost == full.cost_of_explanation
    assert captured(full.ex_post.policy.mask(TABLE), GAINS) > 0.75


def test_the_ex_post_sentence_never_imitates_a_fit_to_its_own_rows():
    def memory(matrix, treated, reward):
        """Targets where `a` is positive, unless it has seen the row."""
        seen = {row.tobytes() for row in matrix}
        return lambda new: (new[:, 0] > 0) ^ np.array([row.tobytes() in seen for row in new])

    for options, rows in (
        ({}, 1600),
        ({"bootstrap": 20}, 1600),
        ({"preset": "paper", "bins": 20, "clauses": 1}, 800),
    ):
        result = compare(experiment(TABLE), models="none", add_model={"M": memory}, project=True, **options)
        assert np.mean(result.ex_post.policy.mask(TABLE) == (TABLE["a"] > 0)) > 0.97
        assert (len(result.ex_post.projection.training.rows), result.ex_post.halved) == (rows, rows == 800)


def test_the_gain_kept_is_over_the_better_blanket_policy():
    """At this cost mailing everyone loses so much that any model seems to keep most of the gain."""
    rows = experiment(TABLE | {"best": GAINS > 0}, cost=1.7)
    result = compare(rows, models="none", decisions="best", clauses=0)
    assert result.policy.sentence == "Target no one."
    assert result.cost_of_explanation.kept == pytest.approx(0)
    assert "over targeting no one" in result.retention


@pytest.mark.parametrize("kept, words", [(-0.14, "none"), (0.5, "50%"), (1.01, "all")])
def test_the_gain_kept_is_said_plainly(full, kept, words):
    result = replace(full, cost_of_explanation=replace(full.cost_of_explanation, kept=kept))
    assert f"keeps {words} of the black box's gain" in result.retention


def test_a_tiny_negative_cost_has_no_minus_zero(full):
    cost = Cost.of(Estimate(-1e-6, -0.1, 0.1), full.best.name, full.best.holdout)
    assert cost.percent_figures()[0] == "0.0%"


def test_holdout_outcomes_change_no_model_and_no_choice(full):
    upturned = np.where(HELD, 20 - 2 * TABLE["y"], TABLE["y"])
    other = compare(experiment(TABLE | {"y": upturned}), project=True, device="cpu")
    for name, model in full.models.items():
        assert np.array_equal(other.models[name].decisions, model.decisions), name
        assert other.models[name].validation == model.validation
        assert other.models[name].holdout != model.holdout
    assert (other.best.name, other.ex_post.policy) == (full.best.name, full.ex_post.policy)
    assert [it.policy for it in other.lengths] == [it.policy for it in full.lengths]


def test_the_cost_against_a_calculation_by_hand():
    theirs = TABLE["a"] > -0.3
    result = compare(experiment(TABLE | {"theirs": theirs}), models="none", decisions="theirs", scores="dr")
    assert "theirs" not in result.policy.columns
    training, holdout = split(experiment(TABLE))
    scores, ours = score(training).on(holdout), result.policy.mask(TABLE)[HELD]
    theirs, cost = theirs[HELD], result.cost_of_explanation
    differences = scores.gains * (1.0 * theirs - ours)
    value = np.where(theirs, scores.treated, scores.untreated).mean()
    assert cost.estimate == pytest.approx(differences.mean())
    assert cost.high - cost.low == pytest.approx(2 * 1.96 * differences.std() / 20, rel=0.2)
    assert cost.percent.estimate == pytest.approx(100 * differences.mean() / value)
    assert cost.kept == pytest.approx((scores.gains @ ~ours) / (scores.gains @ ~theirs))
    counts = [(ours & theirs), (ours & ~theirs), (~ours & theirs), (~ours & ~theirs)]
    assert list(vars(result.overlap).values()) == [*(it.sum() for it in counts), 0]


def test_the_best_is_chosen_on_validation_rows_and_the_cost_may_be_negative():
    columns = {"early": (GAINS > 0) ^ HELD, "late": (GAINS > 0) ^ ~HELD}
    result = compare(experiment(TABLE | columns), models="none", decisions=list(columns))
    assert result.best.name == "Column early"
    assert result.cost_of_explanation.high < 0
    assert "The cost is negative" in result.verdict
    assert any("Column late did better on the holdout" in note for note in result.notes)


def test_a_column_of_decisions_is_projected_as_it_stands():
    result = compare(experiment(TABLE | {"d": TABLE["z"] > 0}), models="none", decisions="d", project=True)
    assert np.mean(result.ex_post.policy.mask(TABLE) == (TABLE["z"] > 0)) > 0.98
    assert result.ex_post.gain_over_direct.high < 0


def two_models(matrix, treated, reward):
    arms = [Ridge().fit(matrix[rows], reward[rows]) for rows in (~treated, treated)]
    return lambda new: arms[1].predict(new) > arms[0].predict(new)


def broken(matrix, treated, reward):
    raise MemoryError("out of room")


def test_own_models_and_failures():
    own = {
        "Ridge": Ridge(),
        "Two models": two_models,
        "Broken": broken,
        "Blank": lambda *_: lambda new: np.full(len(new), np.nan),
        "Short": lambda *_: lambda new: [1, 0],
    }
    result = compare(experiment(TABLE), models="none", add_model=own)
    assert all(captured(result.models[name].decisions, GAINS) > 0.75 for name in ("Ridge", "Two models"))
    assert list(result.failures) == ["Broken", "Blank", "Short"]
    assert "Broken is left out. MemoryError: out of room" in str(result)
    with pytest.raises(ExperimentError, match="no black box could be fitted:\n  Broken: MemoryError"):
        compare(experiment(TABLE), models="none", add_model={"Broken": broken})


def test_never_rules_bind_the_black_boxes(tmp_path):
    (vocabulary := tmp_path / "rules.vocabulary").write_text("Never target anyone if z is above 1.\n")
    result = compare(experiment(TABLE), models="lasso", vocabulary=vocabulary, project=True)
    barred = TABLE["z"] > 1
    assert [name for name, it in result.models.items() if it.decisions[barred].any()] == ["Blanket"]
    assert not result.ex_post.policy.mask(TABLE)[barred].any()


@pytest.mark.parametrize(
    "limit, low, high",
    [({"max_share": 0.2}, 0.16, 0.2), ({"budget": 400}, 0.21, 0.25), ({"min_share": 0.7}, 0.7, 0.72)],
)
def test_limits_bind_the_black_boxes(limit, low, high):
    table = TABLE | {"best": GAINS > 0}
    result = compare(experiment(table, before=["b"]), models="lasso", decisions="best", project=True, **limit)
    decisions = result.models["Lasso"].decisions
    assert low <= decisions[~HELD].mean() <= high
    assert GAINS[decisions].mean() > GAINS[~decisions].mean() + 0.8
    assert set(result.failures) == {"Column best", "Policy Tree"}
    assert f"It breaks {next(iter(limit))}" in result.failures["Column best"].replace("--", "").replace(
        "-", "_"
    )
    share = result.ex_post.chosen.training.share
    assert low <= share < 0.9 if "min_share" in limit else 0.1 < share <= high


def test_a_template_steers_only_the_sentence():
    template = "Target a customer if ..., and z is above 0."
    result = compare(experiment(TABLE), models="lasso", template=template)
    assert "z is above 0" in result.policy.sentence
    assert result.cost_of_explanation.low > 0
    with pytest.raises(UsageError, match="two free searches"):
        compare(experiment(TABLE), models="lasso", template=template, project=True)


def test_minimizing_mirrors_maximizing():
    plain = {"margin": None, "cost": None}
    table = TABLE | {"y": TABLE["y"] - 0.8 * TABLE["w"]}
    most = compare(experiment(table, **plain), models="lasso")
    least = compare(experiment(table | {"y": -table["y"]}, goal="minimize", **plain), models="lasso")
    assert least.cost_of_explanation == most.cost_of_explanation
    assert least.best.holdout.value == -most.best.holdout.value


@pytest.mark.parametrize(
    "options, words",
    [
        ({"holdout": 0}, "holdout= must be above 0"),
        ({"models": "laso"}, "Did you mean lasso"),
        ({"models": "none"}, "no black box to compare with"),
        ({"customers": 5}, "also needs enforcement_rate="),
        ({"decisions": "a"}, "must hold yes/no.*row 1 holds"),
        ({"decisions": "w"}, "the treatment or the outcome"),
        ({"decisions": "after"}, "without the experiment's results"),
        ({"decisions": "absent"}, "decisions='absent' cannot be used. There is no column"),
        ({"add_model": "no_such_module:model"}, "cannot load the model"),
        ({"add_model": {"Lasso": Ridge()}}, "built-in name"),
        ({"add_model": {"Mine": 3}}, "regressor or a function"),
    ],
)
def test_refusals(options, words):
    table = TABLE | {"after": TABLE["w"] & (TABLE["a"] > 0)}
    with pytest.raises(UsageError, match=words):
        compare(experiment(table, ignore="after"), **{"models": "lasso", **options})


def test_compliance_needs_money():
    with pytest.raises(UsageError, match="needs margin="):
        compare(experiment(TABLE, margin=None, cost=None), models="lasso", customers=1, enforcement_rate=0.1)
