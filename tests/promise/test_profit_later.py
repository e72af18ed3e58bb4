"""No sentence reads a column that was measured after treatment, unless the user has said that it was not."""

import numpy as np
import pandas as pd
import pytest

import targetif
from targetif.experiment import LeakError
from tests.promise import exports
from tests.promise.exports import ROLES, agrees, command_with, commands, result, searched

BUYERS = exports.buyers()
BOUGHT = BUYERS.sales > 0
LATER = {
    "months_idle": BUYERS.months_idle.mask(BOUGHT, 1),
    "total": (BUYERS.total + BUYERS.sales).round(2),
    "baskets": BOUGHT + np.random.default_rng(1).poisson(0.2, len(BUYERS)),
}


def columns_of(found):
    return set(targetif.parse(found["policy"]).columns)


def test_the_table_as_it_stood_beforehand_is_sound():
    assert targetif.check(targetif.Experiment(BUYERS, **ROLES)).problems == ()


@pytest.mark.parametrize("name", LATER)
def test_a_column_that_includes_the_outcome_stops_even_if_features_names_it(name):
    experiment = targetif.Experiment(BUYERS.assign(**{name: LATER[name]}), features=[name, "tenure"], **ROLES)
    with pytest.raises(LeakError, match="gives the outcome away") as stop:
        targetif.find_policy(experiment)
    assert stop.value.columns == (name,)


@pytest.mark.parametrize("names", [["months_idle"], ["total"], ["baskets"], list(LATER)], ids="+".join)
def test_the_first_remedy_lists_the_columns_that_may_stay_and_gives_the_true_gain(cli, tmp_path, names):
    table = BUYERS.assign(**{name: LATER[name] for name in names})
    first = commands(searched(cli, tmp_path, table, "--clauses", 1))[0]
    kept = set(first[first.index("--features") + 1].split(","))
    assert kept >= {"tenure", "balance"} and kept.isdisjoint(names)
    found = result(cli(*first))
    assert columns_of(found) <= kept
    assert agrees(found["holdout"]["gain_over_nobody"], found["holdout"]["share"] * (0.015 * 90 - 1))


def foretold():
    """`balance` came first, and both foretells the outcome and shapes the effect."""
    table, random = exports.customers()
    return exports.selling(table, random, np.where(table.balance > 500, 6, -3), table.balance / 20)


def test_a_chosen_column_that_knows_the_outcome_is_asked_about_before_anything_is_saved(cli, tmp_path):
    stop = searched(cli, tmp_path, foretold(), "--out", saved := tmp_path / "mail.policy")
    assert "`balance`" in stop.err and "computed as of the day" in stop.err
    assert not stop.out and not saved.exists()
    assert "balance" not in columns_of(result(cli(*command_with(stop, "--features"))))
    found = result(cli(*command_with(stop, "--before")))
    assert columns_of(found) == {"balance"}
    assert agrees(found["holdout"]["gain_over_nobody"], exports.SOUND_GAIN)


@pytest.mark.parametrize(("features", "status"), [("balance,tenure", 0), ("bal*,tenure", 2)])
def test_only_a_name_in_full_answers_the_question(cli, tmp_path, features, status):
    assert searched(cli, tmp_path, foretold(), "--features", features).status == status


def test_a_column_that_only_shapes_the_effect_is_not_asked_about(cli, tmp_path):
    found = result(searched(cli, tmp_path, exports.sound()))
    assert columns_of(found) == {"balance"}
    assert agrees(found["holdout"]["gain_over_nobody"], exports.SOUND_GAIN)


@pytest.mark.parametrize("rows", [600, 3000])
def test_a_later_column_does_not_hide_the_effect_through_the_outcome_model(rows):
    table, random = exports.customers(rows)
    table = exports.selling(table, random, effect=20 / rows**0.5)
    table["tally"] = table.sales + random.normal(0, 1, rows)
    plain = table.groupby("mailed").sales.mean().diff()[1] - 1
    gain = targetif.evaluate(targetif.parse("Target everyone."), table, **ROLES).gain_over_nobody
    assert gain.estimate == pytest.approx(plain, abs=(gain.high - gain.low) / 4)


def followed(cli, *command):
    """The result of running the first remedy of each stop."""
    for _ in range(4):
        if (run := cli(*command)).status == 0:
            break
        command = commands(run)[0]
    return result(run), command


@pytest.mark.parametrize(
    "options",
    [[], ["--ignore", "treat,cens,days"], ["--ignore", "treat,cens,days", "--before", "cd40"]],
    ids=["bare", "some ignored", "baseline vouched for"],
)
def test_actg_ends_in_a_sentence_without_a_later_column(cli, public_data, options):
    roles = ["--treatment", "arms", "--control", 0, "--treated", 1, "--outcome", "cd420"]
    prices = ["--margin", 1, "--cost", 60]
    found, _ = followed(cli, "search", public_data / "actg175.txt", *roles, *prices, *options, "--json")
    assert columns_of(found).isdisjoint({"treat", "offtrt", "cd496", "r", "cd820", "cens", "days"})
    assert found["average_gain"]["estimate"] == pytest.approx(403.17 - 336.14 - 60, abs=0.02)


def test_karlan_list_ends_in_a_search_without_a_later_column(cli, public_data):
    roles = ["--treatment", "treatment", "--outcome", "out_amountgive", "--clauses", 2, "--json"]
    found, command = followed(cli, "search", public_data / "karlan_list.csv.gz", *roles)
    offered = {*command[command.index("--features") + 1].split(","), *columns_of(found)}
    assert [name for name in offered if name.startswith(("treat", "out_", "stateresponse"))] == []
    assert found["average_gain"]["estimate"] == pytest.approx(0.96517 - 0.81327, abs=1e-4)


HILLSTROM = {"treatment": "segment", "control": "No E-Mail", "outcome": "spend", "margin": 0.3, "cost": 0.25}


@pytest.fixture(scope="module")
def hillstrom(public_data):
    table = pd.read_csv(public_data / "hillstrom.csv.gz")
    return table[table.segment != "Womens E-Mail"]


def test_hillstrom_with_its_identical_rows_and_other_outcomes_is_sound(hillstrom):
    features = ["recency", "history", "mens", "womens", "newbie", "channel"]
    assert targetif.check(targetif.Experiment(hillstrom, features=features, **HILLSTROM)).problems == ()


@pytest.mark.parametrize("names", [("history",), ("history", "recency")], ids="+".join)
def test_hillstrom_exported_after_the_campaign_stops(hillstrom, names):
    later = {
        "history": hillstrom.history + hillstrom.spend,
        "recency": hillstrom.recency.mask(hillstrom.spend > 0, 1),
    }
    table = hillstrom.assign(**{name: later[name] for name in names})
    with pytest.raises(LeakError) as stop:
        targetif.find_policy(targetif.Experiment(table, features="recency,history,mens", **HILLSTROM))
    assert set(stop.value.columns) == set(names)
