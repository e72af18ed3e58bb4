"""Cells and names that would quietly change the answer stop the run, and the remedy restores it."""

import numpy as np
import pandas as pd
import pytest

import targetif
from tests.promise import exports
from tests.promise.exports import FLAGS, ROLES, agrees, command_with, commands, result, searched, written

SOUND = exports.sound()


def assert_sound_answer(found):
    targeted = targetif.parse(found["policy"]).mask(SOUND)
    assert np.mean(targeted == (SOUND.balance > 500)) > 0.93
    assert agrees(found["holdout"]["gain_over_nobody"], exports.SOUND_GAIN)


def spoilt(column, rows, cell):
    return SOUND.assign(**{column: SOUND[column].astype(object).mask(rows, cell)})


@pytest.mark.parametrize("name", ["is_control", "Holdout", "heldOut", "not_mailed"])
def test_a_treatment_that_is_named_for_the_control_needs_control(cli, tmp_path, name):
    path = written(SOUND.assign(**{name: 1 - SOUND.mailed}).drop(columns="mailed"), tmp_path)
    stop = cli("search", path, "--treatment", name, *FLAGS[2:], "--json")
    found = result(cli(*command_with(stop, "--control")))
    assert_sound_answer(found)
    assert f'Treated: {name} is "0". Control: "1".' in found["notes"]


@pytest.mark.parametrize(
    ("table", "evidence", "flag"),
    [
        (spoilt("sales", SOUND.index == 41, 5e6), "5,000,000 in row 42", "--cap"),
        (spoilt("sales", SOUND.index == 41, -5e6), "-5,000,000 in row 42", "--missing"),
        (spoilt("sales", SOUND.index % 40 == 9, -999), "-999 in 75 rows, first in row 10", "--missing"),
        (spoilt("sales", SOUND.index % 40 == 9, 99999), "99999 in 75 rows, first in row 10", "--missing"),
        (spoilt("balance", SOUND.index == 2500, "pending"), '"pending" in row 2,501', "--missing"),
    ],
    ids=["outlier", "low outlier", "code", "high code", "stray word"],
)
def test_an_odd_cell_is_named_and_its_remedy_gives_the_clean_answer(cli, tmp_path, table, evidence, flag):
    stop = searched(cli, tmp_path, table)
    assert evidence in stop.err
    assert_sound_answer(result(cli(*command_with(stop, flag))))


def test_a_long_tail_is_no_outlier():
    table = SOUND.assign(sales=np.random.default_rng(1).lognormal(3, 1.5, len(SOUND)).round(2))
    assert targetif.check(targetif.Experiment(table, **ROLES)).problems == ()


def test_dropping_a_code_that_one_arm_has_more_of_stops_again(cli, tmp_path):
    table = spoilt("sales", SOUND.index % 100 < 1 + 15 * SOUND.mailed, -999)
    again = cli(*command_with(searched(cli, tmp_path, table), "--missing"))
    assert "no longer alike" in again.err and not commands(again)


def test_null_is_no_arm(cli, tmp_path):
    arms = np.where(SOUND.index % 30 == 0, "NULL", np.where(SOUND.mailed, "letter", "nothing"))
    table, control = SOUND.assign(mailed=arms), ["--control", "nothing"]
    stop = searched(cli, tmp_path, table, *control)
    assert "`mailed` is blank" in stop.err and "--drop-missing" in stop.err
    assert_sound_answer(result(searched(cli, tmp_path, table, *control, "--drop-missing")))


def test_null_is_no_category(cli, tmp_path):
    table, random = exports.customers()
    table["source"] = random.choice(["advert", "friend", "search", "fair", "NULL"], len(table))
    found = result(searched(cli, tmp_path, exports.selling(table, random, (table.source == "NULL") * 12 - 4)))
    assert found["sentence"] == "Target a customer if source is missing."


def left_joined():
    """The letter raises the chance of a sale of about 60 from 0.1 to 0.25. The others have a blank."""
    table, random = exports.customers()
    bought = random.random(len(table)) < 0.1 + 0.15 * table.mailed
    return table.assign(sales=np.where(bought, random.uniform(50, 70, len(table)).round(2), np.nan))


@pytest.mark.parametrize("options", [[], ["--drop-missing"]])
def test_blanks_for_those_who_bought_nothing_are_counted_as_zero_and_never_dropped(cli, tmp_path, options):
    table = left_joined()
    (command,) = commands(searched(cli, tmp_path, table, *options))
    assert command[-1] == "--blank-as-zero"
    means = table.sales.fillna(0).groupby(table.mailed).mean()
    assert result(cli(*command))["average_gain"]["estimate"] == pytest.approx(means[1] - means[0] - 1)


def test_a_few_lost_outcomes_may_be_dropped(cli, tmp_path):
    stop = searched(cli, tmp_path, spoilt("sales", SOUND.index % 100 == 0, None))
    assert_sound_answer(result(cli(*command_with(stop, "--drop-missing"))))


def test_a_code_for_an_unknown_outcome_is_not_counted_as_zero():
    table = left_joined()
    table.loc[:29, "sales"] = -999
    rows = targetif.Experiment(table, missing=-999, blank_as_zero=True, drop_missing=True, **ROLES)
    assert np.array_equal(rows.outcome, table.sales[30:].fillna(0))


def dated(effect):
    table, random = exports.customers()
    days = random.integers(0, 300, len(table))
    table["last_seen"] = np.datetime64("2023-06-30") - days
    return exports.selling(table, random, effect(table, days)), days


def test_a_date_that_matters_needs_as_of_and_then_counts_back_from_it(cli, tmp_path):
    table, days = dated(lambda table, days: np.where(days <= 90, 8, -3))
    command = command_with(searched(cli, tmp_path, table), "--as-of")
    assert command[-1] == "2023-06-30"
    policy = targetif.parse(result(cli(*command))["policy"])
    a_year_on = table.assign(last_seen=table.last_seen + pd.Timedelta(days=366))
    assert np.mean(policy.mask(a_year_on, as_of="2024-06-30") == (days <= 90)) > 0.95


def test_a_date_that_does_not_matter_neither_stops_nor_enters_a_sentence(cli, tmp_path):
    table, _ = dated(lambda table, days: np.where(table.balance > 500, 6, -3))
    found = result(searched(cli, tmp_path, table, "--clauses", 3, "--scores", "dr"))
    assert [point for point in found["path"] if "last_seen" in point["sentence"]] == []


def test_evaluate_stops_on_a_misspelt_value_as_apply_does(cli, tmp_path):
    path = written(SOUND.assign(source=np.where(SOUND.balance > 500, "Catalogue", "Friend")), tmp_path)
    (policy := tmp_path / "mail.policy").write_text('Target a customer if source is "Catalouge".\n')
    for run in (
        cli("evaluate", policy, path, *FLAGS),
        cli("apply", policy, path, "--out", tmp_path / "to.csv"),
    ):
        assert run.status == 2 and "Catalogue" in run.err
    assert cli("evaluate", policy, path, *FLAGS, "--allow-unseen").status == 0


def test_the_verdict_stands_in_the_box_with_a_sentence_that_the_holdout_does_not_confirm(cli, tmp_path):
    roles = ["--treatment", "mailed", "--outcome", "sales", "--clauses", 2, "--scores", "dr"]
    run = cli("search", written(exports.idle(), tmp_path), *roles, "--out", saved := tmp_path / "idle.policy")
    box = run.out.partition("╰")[0]
    assert "Target a customer if" in box and "no reliable gain" in box
    assert "no reliable gain" in saved.read_text()
