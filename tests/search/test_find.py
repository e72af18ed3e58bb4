import json
from datetime import date

import numpy as np
import pytest

from targetif import TargetifError, find_policy, parse
from targetif.analysis.lint.linter import lint_document
from targetif.experiment import score, split
from targetif.experiment.inference.splits import holdout_mask
from targetif.grammar.nodes import Document
from targetif.search.candidates.pool import build_pool
from targetif.search.optimizer.bits import unpack
from tests.search.worlds import customers, experiment, planted, with_effect


def search(table, study=None, **options):
    return find_policy(experiment(table, **study or {}), **options)


def helping(table, helped, **options):
    return with_effect(table, np.where(helped, 1.0, -1.0), **options)


@pytest.fixture(scope="module")
def found():
    table, helped = planted()
    return table, helped, search(table)


def test_a_planted_sentence_is_found_at_its_own_length_and_proven(found):
    table, helped, result = found
    assert np.mean(result.policy.mask(table) == helped) > 0.97
    assert (result.clauses, result.proven_optimal) == (3, True)
    assert "up to 3 clauses joined by and/or (also in a checklist)," in result.searched
    assert "denoised gains of 2,400 training rows" in result.searched
    gain = result.holdout.gain_over_nobody
    assert gain.low < helped.mean() < gain.high
    assert result.average_gain.low < 2 * helped.mean() - 1 < result.average_gain.high
    assert parse(result.policy.to_english()) == result.policy


def test_the_path_rises_to_the_chosen_sentence(found):
    path = found[2].path
    assert [point.policy.clauses for point in path[:4]] == [0, 1, 2, 3]
    assert [point.policy for point in path if point.chosen] == [found[2].policy]
    assert path[0].holdout.gain_over_nobody.high < path[3].holdout.gain_over_nobody.low
    assert path[3].holdout == found[2].holdout


def test_each_alternative_does_without_a_column(found):
    alternatives = found[2].alternatives
    assert {it.without for it in alternatives} == {"age", "member", "spend"}
    assert all(it.without not in it.policy.columns and 0 < it.kept < 1 for it in alternatives)


def test_a_stand_in_column_makes_the_best_alternative():
    table = customers()
    table["income"] = table["spend"] + np.random.default_rng(5).normal(0, 8, 3000)
    best = search(helping(table, table["spend"] > 100)).alternatives[0]
    assert best.policy.columns == ("income",)
    assert best.kept > 0.85


def test_the_result_is_plain_data(found):
    document = json.loads(json.dumps(found[2].to_dict(), allow_nan=False))
    assert document["sentence"] in str(found[2])
    assert set(document["holdout"]["gain_over_everyone"]) == {"estimate", "low", "high"}


def test_the_holdout_never_changes_the_policy(found):
    table, _, result = found
    held = holdout_mask(experiment(table), 0.2, 0)
    changed = search(table | {"y": np.where(held, 10 - table["y"], table["y"])}, {"before": "*"})
    assert (changed.policy, changed.objective) == (result.policy, result.objective)
    assert changed.holdout.gain_over_nobody.high < 0
    assert "worse" in changed.holdout.verdict


def test_no_holdout_claims_nothing():
    result = search(planted(600)[0], holdout=0)
    assert result.to_dict()["holdout"] is None
    assert all(it.holdout is None for it in (*result.path, *result.alternatives))
    assert "no profit is claimed" in str(result)


@pytest.mark.parametrize("scores", ["auto", "dr", "ipw"])
@pytest.mark.parametrize("clauses", [0, 1, 2])
def test_clauses_is_a_limit(scores, clauses):
    assert search(planted(noise=0.3)[0], scores=scores, clauses=clauses).clauses == clauses


def literals(rows, bins):
    pool = build_pool(rows, rows, bins, Document(()))
    masks = unpack(pool.bits, pool.rows)
    return np.vstack([masks, ~masks])


@pytest.mark.parametrize("scores", ["dr", "ipw"])
def test_named_scores_are_searched_as_they_are(scores):
    table = planted(500)[0]
    table["y"] = table["y"] * np.random.default_rng(0).pareto(1.2, 500)
    rows = experiment(table, before="*")
    gains, masks = score(rows, scores).gains, literals(rows, "auto")
    best = max(
        (join(masks, mask) @ gains).max()
        for mask in masks
        for join in (np.logical_and, np.logical_or, np.logical_xor)
    )
    result = find_policy(rows, scores=scores, clauses=2, holdout=0)
    assert result.proven_optimal
    assert gains @ result.policy.mask(table) == pytest.approx(best)
    assert result.objective == pytest.approx(best / 500)


def test_the_preset_is_the_papers_greedy_search():
    table = planted(800, noise=3)[0]
    rows = split(experiment(table, margin=2, cost=0.1))[0]
    sales, treated = 2 * rows.outcome, rows.treated
    gains = np.where(treated, (sales - 0.1) / rows.propensity, -sales / (1 - rows.propensity))
    masks = options = literals(rows, "paper")
    for _ in range(3):
        mask = options[np.argmax(options @ gains)]
        options = np.vstack([mask & masks, mask | masks, mask ^ masks])
    result = search(table, {"margin": 2, "cost": 0.1}, preset="paper")
    assert (result.policy.mask(rows.table) == mask).all()
    assert (result.method, result.proven_optimal) == ("greedy", False)


def test_unbiased_gains_get_their_length_from_cross_validation():
    table = customers()
    result = search(helping(table, table["member"] == 1), scores="dr")
    assert result.sentence == "Target a customer if member is true."
    assert "cross-validation" in str(result)


def test_xor_appears_only_where_it_pays():
    table = customers()
    table = helping(table, (table["member"] == 1) ^ (table["spend"] > 100))
    result = search(table, clauses=3)
    assert (result.clauses, "but not both" in result.sentence) == (2, True)
    assert "but not both" not in search(table, operators="and,or").sentence


def test_a_range_and_a_group_of_categories_are_one_clause_each():
    table = customers(5000)
    helped = (table["spend"] > 40) & (table["spend"] <= 160) & np.isin(table["region"], list("BCF"))
    result = search(helping(table, helped))
    assert result.clauses == 2
    assert 'one of "B", "C", "F"' in result.sentence
    assert np.mean(result.policy.mask(table) == helped) > 0.99


def test_missing_codes_travel_with_the_policy():
    table = customers()
    unknown = np.arange(3000) % 5 == 0
    table["age"] = np.where(unknown, -999, table["age"])
    helped = unknown | (table["age"] >= 60)
    policy = search(helping(table, helped), {"missing": -999}).policy
    assert "Treat -999 as missing." in policy.to_english()
    assert "age is missing or" in policy.sentence
    assert np.mean(parse(policy.to_english()).mask(table) == helped) > 0.98
    assert lint_document(policy.document, data=table).ok


def test_a_date_clause_counts_back_from_the_day_of_the_experiment():
    ages = np.arange(3000) % 300
    table = helping({"bought": np.datetime64("2024-06-30") - ages}, ages <= 90)
    policy = search(table, {"as_of": date(2024, 6, 30)}).policy
    assert policy.sentence == "Target a customer if bought is within the last 90 days."
    with pytest.raises(TargetifError, match="as_of='2024-06-30'"):
        search(table)


def test_a_vocabulary_gives_the_words_and_the_exclusions(tmp_path):
    path = tmp_path / "shop.vocabulary"
    path.write_text(
        'Define "spends freely" as spend is above 133.\nNever target anyone if age is below 30.\n'
    )
    table = customers()
    young = table["age"] < 30
    result = search(helping(table, young | (table["spend"] > 133)), vocabulary=path)
    assert "spends freely" in result.sentence
    assert result.clauses == 1
    assert (result.policy.mask(table) == (table["spend"] > 133) & ~young).all()


def test_weights_decide_whose_gain_counts():
    table = customers()
    table = helping(table, table["member"] == 1) | {
        "up": 1 + 9 * table["member"],
        "down": 10 - 9 * table["member"],
    }
    sentences = [search(table, {"weight": it, "features": "age"}).sentence for it in ("up", "down")]
    assert sentences == ["Target everyone.", "Target no one."]


def test_a_protected_column_is_never_used_and_its_groups_are_reported():
    table = planted()[0]
    result = search(table, {"protected": "member"})
    assert all("member" not in it.policy.columns for it in (*result.path, *result.alternatives))
    rates = [result.policy.mask(table)[table["member"] == group].mean() for group in (0, 1)]
    assert [rate.share for rate in result.protected] == pytest.approx(rates)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"clauses": 11}, "from 0 to 10"),
        ({"bins": 1}, "bins= must"),
        ({"scores": "raw"}, "scores= must"),
        ({"preset": "fast"}, "preset"),
        ({"operators": "nand"}, "operators"),
        ({"bootstrap": 5}, "bootstrap= must"),
        ({"stability": -1}, "stability= must"),
        ({"holdout": 1}, "holdout= must"),
    ],
)
def test_bad_options_are_named(options, cause):
    with pytest.raises(TargetifError, match=cause):
        search(planted(200)[0], **options)
