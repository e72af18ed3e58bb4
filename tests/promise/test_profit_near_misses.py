"""Exports that come close to a harmless one, and sound ones that come close to a fault."""

import numpy as np
import pandas as pd
import pytest

import targetif
from tests.promise import exports as x
from tests.promise.exports import ROLES, agrees, commands, result, searched


def problems(table, **options):
    return targetif.check(targetif.Experiment(table, **ROLES | options)).problems


def confounded(name, low, high, values=(0, 1)):
    table, random = x.customers(6000)
    group = random.integers(0, 2, 6000)
    table["mailed"] = random.binomial(1, np.where(group, high, low))
    return x.selling(table, random, level=20 * group).assign(**{name: np.take(values, group)})


@pytest.mark.parametrize(
    "table",
    [
        confounded("churn_risk", 0.25, 0.75),
        confounded("orders", 0.4, 0.6, (1, 4)),
        confounded("vip", 0.005, 0.995),
    ],
    ids=["churn_risk", "orders", "vip"],
)
def test_first_remedy_is_safe(cli, tmp_path, table):
    run = cli(*commands(searched(cli, tmp_path, table))[0])
    assert run.status == 2 or agrees(result(run)["average_gain"], -1), result(run)["average_gain"]


def test_ignoring_a_mild_cause_stops():
    assert problems(confounded("region", 0.4, 0.6, ("S", "N")), ignore="region")


def test_waves_each_sorted_by_arm_stop():
    table = x.in_waves().assign(w=np.arange(3000) >= 1500).sort_values(["w", "mailed"])
    assert problems(table.drop(columns=["w", "customer_id"]))


def test_second_outcome_with_a_large_effect_does_not_stop():
    table, random = x.customers()
    table = x.selling(table, random, 4)
    table["revenue"] = (table.sales / 2 + random.normal(0, 2, 3000)).round(2)
    assert problems(table, features="tenure,balance", ignore="revenue") == ()


def test_two_codes_stop():
    table = x.sound()
    assert problems(
        table.assign(sales=table.sales.mask(table.index % 30 == 3, -999).mask(table.index % 30 == 4, -998))
    )


def test_cap_does_not_hide_a_low_outlier():
    table = x.sound()
    assert problems(table.assign(sales=table.sales.mask(table.index == 5, -1e7)), cap=60)


def test_a_block_in_cents_stops():
    table = x.sound()
    assert problems(
        table.assign(sales=table.sales.mask((table.index < 100) & (table.mailed == 1), table.sales * 100))
    )


def test_bands_are_no_phone_numbers():
    table = x.sound().assign(
        income=np.take(["10000-24999", "25000-49999", "50000-99999"], np.arange(3000) % 3)
    )
    assert "income" in targetif.Experiment(table, features="income,tenure", **ROLES).features


@pytest.mark.parametrize("name", ["account", "contact", "lead"])
def test_a_category_is_no_customer_id(name):
    assert problems(x.sound().assign(**{name: [f"kind {it % 25}" for it in range(3000)]}), ignore=name) == ()


def test_a_member_flag_is_no_customer_id():
    assert "repeats" not in "".join(problems(x.in_waves("member", (0, 1))))


def test_a_leak_is_not_also_called_a_join():
    table, random = x.customers(1500)
    flags = {f"f{it}": random.integers(0, 2, 1500) for it in range(6)}
    table = x.selling(table, random).drop(columns=["tenure", "balance"]).assign(**flags, sent=table.mailed)
    assert "join" not in "".join(problems(table))


def test_doubtful_allows_for_repeated_rows():
    assert "tenure" in "".join(problems(x.with_three_faults())[1:2])


def test_blank_outcome_comes_with_the_other_findings(cli, tmp_path):
    table = x.with_three_faults()
    assert "repeats" in searched(cli, tmp_path, table.assign(sales=table.sales.mask(table.index == 3))).err


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (x.sound().assign(n=3), {"weight": "n", "weight_kind": "counts"}),
    ],
)
def test_batches_agree_on_weights(tmp_path, table, options):
    batched = targetif.check(x.in_batches(table, tmp_path, **options)).problems
    assert len(batched) == len(problems(table, **options))


NOISE = x.idle().assign(sales=lambda it: it.sales + it.mailed)


@pytest.fixture(scope="module")
def found():
    return targetif.find_policy(targetif.Experiment(NOISE, **ROLES), clauses=3, scores="dr").policy


@pytest.mark.parametrize(
    "table",
    [NOISE.assign(tenure=NOISE.tenure + 1), NOISE.assign(balance=NOISE.balance.round())],
    ids=["a month later", "rounded"],
)
def test_training_rows_are_known(found, table):
    with pytest.raises(targetif.TargetifError, match="found on"):
        targetif.evaluate(found, table, **ROLES)


def test_training_rows_of_flags_are_known():
    random = np.random.default_rng(9)
    table = (
        x.idle(1500)
        .drop(columns=["tenure", "balance"])
        .assign(**{f"f{it}": random.integers(0, 2, 1500) for it in range(12)})
    )
    table["sales"] += table.mailed
    policy = targetif.find_policy(targetif.Experiment(table, **ROLES), clauses=4, scores="dr").policy
    with pytest.raises(targetif.TargetifError, match="found on"):
        targetif.evaluate(policy, table.drop(index=5), **ROLES)


@pytest.mark.parametrize(
    "damage",
    [
        lambda it: it.replace('columns = ["balance", "tenure"]', "columns = 5"),
        lambda it: it.replace("seed = 0", "seed = 0.5"),
        lambda it: it.replace("[fingerprint]", "[fingerprnt]"),
        lambda it: "\n".join(it.splitlines()[:-3] + it.splitlines()[-2:]),
    ],
    ids=["columns", "seed", "heading", "sketch line"],
)
def test_damage_is_told(found, damage):
    with pytest.raises(targetif.TargetifError, match="damaged"):
        targetif.evaluate(targetif.parse(damage(found.to_english())), NOISE, **ROLES)


def test_record_holds_no_folder(tmp_path):
    (path := tmp_path / "old.policy").write_text("Target a customer if balance is above 300.\n")
    assert (
        str(tmp_path)
        not in targetif.find_policy(targetif.Experiment(x.sound(), **ROLES), start=str(path)).policy.record
    )


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("model_score", lambda it: it.mailed + it.balance / 1001),
        ("store_id", lambda it: 101 + 2 * it.mailed + it.tenure % 2),
        ("loyalty_tier", lambda it: np.where(it.mailed, "gold", "none")),
        ("bounced", lambda it: (it.mailed == 0) & (it.tenure < 15)),
        ("sample_weight", lambda it: 1 + 3 * it.mailed * (it.tenure < 60)),
    ],
)
def test_leaving_out_what_decided_the_arm_stops_again(name, cells):
    table = x.in_waves("wave", (0, 1)).drop(columns="wave")
    if name == "bounced":
        table = table.assign(tenure=np.where(table.sales < table.sales.quantile(0.15), 1, 50))
    table = table.assign(**{name: cells(table)})
    assert name in "".join(problems(table, features="balance", ignore=[name, "tenure"]))


@pytest.mark.parametrize(("name", "control"), [("catalog", None), ("variant", "A"), ("discount", "none")])
def test_a_copy_of_the_arm_may_be_left_out(name, control):
    table = x.sound()
    assert problems(table.assign(**{name: np.where(table.mailed, "B", control)}), ignore=name) == ()


def test_buyers_repeated_without_an_id_stop():
    table = x.buyers()[["months_idle", "tenure", "mailed", "sales"]]
    assert problems(table) == ()
    assert "repeat" in "".join(
        problems(pd.concat([table, table[table.sales * table.mailed > 0]]).sample(frac=1, random_state=0))
    )


def test_a_second_control_arm_is_no_offer():
    table = x.sound().assign(mailed=np.resize(["Control", "Holdout", "Letter"], 3000))
    with pytest.raises(targetif.TargetifError, match="second control arm"):
        targetif.Experiment(table, control="Control", **ROLES)


def test_a_chance_that_follows_two_columns_jointly_stops_until_its_strata_are_named():
    table, random = x.customers(6000)
    older, richer = table.tenure > 60, table.balance > 500
    table["mailed"] = random.binomial(1, np.where(older == richer, 0.75, 0.25))
    table = x.selling(table, random, level=10 * (older == richer))
    (problem,) = problems(table)
    assert "`tenure` and `balance` together" in problem
    table["cell"] = 2 * older + richer
    checked = targetif.check(targetif.Experiment(table, strata="cell", **ROLES))
    assert checked.sound
    assert agrees(checked.average_gain, -1)
