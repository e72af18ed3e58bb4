"""Intervals use the design. Each is held against the textbook interval for that design."""

import numpy as np
import pytest
from scipy import stats

import targetif
from tests.promise import exports
from tests.promise.exports import ROLES

EVERYONE = targetif.parse("Target everyone.")
WAYS = ["check", "dr", "ipw", "check in batches", "dr in batches", "ipw in batches"]


def average_gain(way, table, folder, **options):
    method, _, batched = way.partition(" ")
    rows = (
        exports.in_batches(table, folder, **options)
        if batched
        else targetif.Experiment(table, **ROLES, **options)
    )
    if method == "check":
        return targetif.check(rows).average_gain
    return targetif.evaluate(EVERYONE, rows, scores=method).gain_over_nobody


def assert_like(gain, effect, half_width):
    assert gain.estimate == pytest.approx(effect - ROLES["cost"], abs=half_width / 2)
    assert 0.9 <= (gain.high - gain.low) / 2 / half_width <= 1.2


def welch(table):
    treated, control = (table.sales[table.mailed == arm] for arm in (1, 0))
    low, high = stats.ttest_ind(treated, control, equal_var=False).confidence_interval()
    return (low + high) / 2, (high - low) / 2


@pytest.mark.parametrize("way", WAYS)
def test_strata_give_the_blocked_interval(tmp_path, way):
    table = exports.in_stores(150, 20)
    cells = table.groupby(["mailed", "store"]).sales
    effect = (cells.mean()[1] - cells.mean()[0]).mean()
    half_width = 1.96 * np.sqrt((cells.var() / cells.size()).sum()) / 150
    assert welch(table)[1] > 3 * half_width
    assert_like(average_gain(way, table, tmp_path, strata="store"), effect, half_width)


@pytest.mark.parametrize("way", WAYS)
def test_pairs_give_the_paired_interval(tmp_path, way):
    table = exports.shuffled(exports.in_stores(1500, 2))
    pairs = table.pivot(index="store", columns="mailed", values="sales")
    low, high = stats.ttest_rel(pairs[1], pairs[0]).confidence_interval()
    assert_like(average_gain(way, table, tmp_path, strata="store"), (low + high) / 2, (high - low) / 2)


@pytest.mark.parametrize("way", WAYS)
def test_counts_give_the_interval_of_their_rows(tmp_path, way):
    rows = exports.responses()
    gain = average_gain(way, exports.collapsed(rows), tmp_path, weight="customers", weight_kind="counts")
    assert_like(gain, *welch(rows))


@pytest.mark.parametrize("way", ["ipw", "ipw in batches"])
@pytest.mark.parametrize("level", [0, 5000])
def test_ipw_with_the_observed_share_gives_welchs_interval_whatever_the_mean(tmp_path, way, level):
    table, random = exports.customers()
    table = exports.selling(table.assign(mailed=random.binomial(1, 0.3, len(table))), random, 2, level)
    assert_like(average_gain(way, table, tmp_path), *welch(table))


@pytest.mark.parametrize("size", [20, 2], ids=["strata", "pairs"])
def test_the_interval_of_a_sentence_covers_its_gain(size):
    policy, covered = targetif.parse("Target a customer if balance is above 500."), []
    for seed in range(40):
        table = exports.in_stores(600 // size, size, seed)
        gain = targetif.evaluate(policy, table, scores="ipw", features="balance", strata="store", **ROLES)
        covered.append(gain.gain_over_nobody.low < 0.5 < gain.gain_over_nobody.high)
    assert sum(covered) >= 34
