"""Rows that are not independent customers with one chance of treatment give the true gain, or a stop."""

import json

import numpy as np
import pytest

import targetif
from tests.promise import exports
from tests.promise.exports import FLAGS, ROLES, agrees, command_with, commands, result, searched, written


def test_a_repeated_id_stops_and_clustering_gives_the_answer_of_the_customers(cli, tmp_path):
    table = exports.idle(700)
    stop = searched(cli, tmp_path, exports.joined(table))
    assert "`customer_id` repeats" in stop.err and "join" in stop.err
    (command,) = commands(stop)
    assert command[-2:] == ["--cluster", "customer_id"]
    once = targetif.check(targetif.Experiment(table, **ROLES)).average_gain
    assert result(cli(*command))["average_gain"] == pytest.approx(once.to_dict(), abs=0.02)


@pytest.mark.parametrize("dropped", [[], ["customer_id"]])
@pytest.mark.parametrize("option", ["--before", "--features"])
def test_vouching_for_the_columns_does_not_let_repeated_customers_through(cli, tmp_path, option, dropped):
    table = exports.joined(exports.idle(700)).drop(columns=dropped)
    stop = searched(cli, tmp_path, table, option, "tenure,balance")
    assert stop.status == 2 and "join" in stop.err


def test_clustering_is_no_remedy_where_the_join_repeated_one_arm_more(cli, tmp_path):
    table = exports.idle(700)
    table = table.loc[table.index.repeat(2 + 3 * table.mailed)]
    for options in ([], ["--cluster", "customer_id"]):
        stop = searched(cli, tmp_path, table, *options)
        assert "one row for each customer" in stop.err and not commands(stop)


def test_rows_that_are_alike_by_chance_are_sound():
    table = exports.responses()
    assert table.duplicated().mean() > 0.9
    assert targetif.check(targetif.Experiment(table, **ROLES)).problems == ()


@pytest.mark.parametrize(("name", "values"), [("wave", ("spring", "autumn")), ("tier", (0, 1))])
def test_every_remedy_for_unequal_shares_gives_the_truth_or_stops_again(cli, tmp_path, name, values):
    stop = searched(cli, tmp_path, exports.in_waves(name, values))
    assert "measured after treatment" in stop.err and "not fully random" in stop.err
    waiting, mended = commands(stop), set()
    while waiting:
        command = waiting.pop()
        assert len(command) < 25, "the remedies never end"
        if (run := cli(*command)).status:
            waiting += commands(run)
        else:
            assert agrees(result(run)["average_gain"], -1), command
            assert result(run)["sentence"] == "Target no one."
            mended.add(command[-2])
    assert mended == {"--strata", "--before", "--adjust"}


@pytest.mark.parametrize("options", [["--ignore", "tier"], ["--features", "tenure,balance"]])
def test_barring_a_column_does_not_hide_that_assignment_followed_it(cli, tmp_path, options):
    table = exports.in_waves("tier", (0, 1))
    assert "tier" in command_with(searched(cli, tmp_path, table, *options), "--adjust")
    assert not json.loads(cli("check", written(table, tmp_path), *FLAGS, *options, "--json").out)["sound"]


@pytest.mark.parametrize("name", ["tier", "gender"])
def test_a_protected_column_that_assignment_followed_is_adjusted_for(cli, tmp_path, name):
    options = ["--protected", name] if name == "tier" else []
    found = result(searched(cli, tmp_path, exports.in_waves(name, (0, 1)), *options))
    assert agrees(found["average_gain"], -1) and found["sentence"] == "Target no one."


@pytest.mark.parametrize(
    ("export", "sign"),
    [
        (lambda table: table.drop(columns="customer_id"), "down the table"),
        (exports.shuffled, "with `customer_id`"),
        (lambda it: exports.shuffled(it.assign(customer_id="C" + it.customer_id.astype(str))), "customer_id"),
    ],
    ids=["order", "numbered ids", "text ids"],
)
def test_waves_that_no_column_names_stop(cli, tmp_path, export, sign):
    stop = searched(cli, tmp_path, export(exports.in_waves()))
    assert stop.status == 2 and sign in stop.err and "--strata" in stop.err


@pytest.mark.parametrize("order", [["mailed"], ["sales"], ["mailed", "sales"], ["balance"]], ids="+".join)
def test_a_file_that_is_merely_sorted_is_sound(order):
    table, random = exports.customers()
    table = exports.selling(table, random, effect=5).sort_values(order)
    assert targetif.check(targetif.Experiment(table, **ROLES)).problems == ()


def test_a_second_outcome_does_not_stop_a_search_that_names_its_features(cli, tmp_path):
    table = exports.buyers()
    browsed = np.random.default_rng(1).random(len(table)) < 0.1 + 0.08 * table.mailed
    table["visit"] = (browsed | (table.sales > 0)).astype(int)
    assert "visit" in searched(cli, tmp_path, table).err
    found = result(searched(cli, tmp_path, table, "--features", "tenure,balance"))
    assert agrees(found["average_gain"], 0.015 * 90 - 1)


OFFERS, CHANCES = exports.offers()


def test_a_mix_of_offers_that_follows_a_column_stops_though_the_treated_share_does_not(cli, tmp_path):
    stop = searched(cli, tmp_path, OFFERS, "--control", "none", "--propensity", 0.75)
    assert "loyal" in command_with(stop, "--before")


@pytest.mark.parametrize(
    "options",
    [
        {"propensity": 0.75, "before": "loyal"},
        {"strata": "loyal"},
        {"propensity": CHANCES},
        {"propensity": ["coupon=to_coupon", "gift=to_gift"]},
    ],
    ids=["modelled", "strata", "arrays", "columns"],
)
def test_each_arm_has_its_own_chance(options):
    chances = {f"to_{arm}": it for arm, it in CHANCES.items() if isinstance(options.get("propensity"), list)}
    experiment = targetif.Experiment(OFFERS.assign(**chances), control="none", **ROLES, **options)
    soundness = targetif.check(experiment)
    assert soundness.problems == ()
    assert soundness.arms[1].mean - soundness.arms[0].mean > 1
    assert [agrees(arm.effect, 0) for arm in soundness.arms[1:]] == [True, True]
    policy = targetif.parse('Send "coupon" if loyal is 1; otherwise send "gift".')
    assert agrees(targetif.evaluate(policy, experiment, scores="ipw").gain_over_nobody, -1)


@pytest.mark.parametrize(
    ("propensity", "message"),
    [
        ({"coupon": 0.6, "gift": 0.15}, 'got "coupon"'),
        ({"coupon": 0.375}, "no chance for gift"),
        ({"coupon": 0.375, "gift": 0.375, "voucher": 0.1}, 'names the arm "voucher"'),
        ({"coupon": 0.6, "gift": 0.6}, "add up to 1.2"),
        (np.full(10, 0.75), "has 10 numbers"),
    ],
)
def test_chances_that_do_not_fit_the_arms_are_refused(propensity, message):
    with pytest.raises(targetif.TargetifError, match=message):
        targetif.Experiment(OFFERS, control="none", propensity=propensity, **ROLES)


def test_an_array_of_propensities_follows_its_rows_past_those_left_out():
    table = exports.in_waves().drop(columns="customer_id")
    table["sales"] = table.sales.mask(table.index % 100 == 0)
    chance = np.where(table.index >= 1500, 0.75, 0.25)
    soundness = targetif.check(targetif.Experiment(table, propensity=chance, drop_missing=True, **ROLES))
    assert soundness.sound and agrees(soundness.average_gain, -1)


def test_whole_weights_stop_and_the_remedy_gives_the_answer_of_the_rows(cli, tmp_path):
    rows, roles = exports.responses(), ["--treatment", "mailed", "--outcome", "sales", "--json"]
    stop = cli("search", written(exports.collapsed(rows), tmp_path), *roles, "--weight", "customers")
    counted = result(cli(*command_with(stop, "--weight-kind")))
    listed = result(cli("search", written(rows, tmp_path), *roles))
    assert counted["sentence"] == listed["sentence"] == "Target a customer if tenure is above 10."
    assert counted["average_gain"] == pytest.approx(listed["average_gain"])
    assert counted["training_rows"] + counted["holdout"]["rows"] == len(rows)
    assert agrees(counted["holdout"]["gain_over_nobody"], 0.1)


def test_sampling_weights_that_are_called_counts_stop(cli, tmp_path):
    table = exports.idle(1000).assign(stands_for=20)
    stop = searched(cli, tmp_path, table, "--weight", "stands_for", "--weight-kind", "counts")
    (command,) = (it for it in commands(stop) if "sampling" in it)
    gain = result(cli(*command))["average_gain"]
    assert agrees(gain, -1) and gain["high"] - gain["low"] == pytest.approx(4 * 8 / 1000**0.5, rel=0.15)


def test_a_declared_propensity_is_checked_against_the_counts():
    rows = exports.responses()
    counts = exports.collapsed(rows[(rows.mailed == 1) | (rows.index % 4 == 0)])
    assert counts.mailed.mean() == pytest.approx(0.5, abs=0.02)
    options = ROLES | {"weight": "customers", "weight_kind": "counts"}
    assert targetif.check(targetif.Experiment(counts, propensity=0.8, **options)).sound
    with pytest.raises(targetif.TargetifError, match="observed share"):
        targetif.Experiment(counts, propensity=0.5, **options)
