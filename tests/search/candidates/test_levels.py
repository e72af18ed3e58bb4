"""Codes, rare levels and groups of levels, found in planted experiments."""

import numpy as np
import pytest

from targetif import find_policy
from targetif.search.options import SearchOptions
from targetif.search.training import train
from tests.search.worlds import customers, experiment, with_effect


def found(table, effect, **options):
    return find_policy(experiment(with_effect(table, effect)), **options)


def picked(table, effect, **options):
    """The clauses that the outcomes added to the candidates."""
    rows = experiment(with_effect(table, effect))
    return [candidate.holds for candidate in train(rows, rows, SearchOptions(**options)).pool.rivals]


def shops(levels, rows):
    """A table whose shops are ever rarer, and the shop of each row."""
    shares = 1 / np.arange(levels // 2, levels // 2 + levels)
    shop = np.random.default_rng(5).choice(levels, rows, p=shares / shares.sum())
    return customers(rows) | {"shop": np.char.add("Shop ", shop.astype(str))}, shop


@pytest.mark.parametrize("scores", ["auto", "dr"])
def test_a_column_of_a_few_whole_numbers_is_a_set_of_categories(scores):
    table = customers(6000) | {"plan": np.random.default_rng(2).integers(1, 9, 6000)}
    helped = np.isin(table["plan"], [2, 4, 7]) & (table["age"] < 53)
    policy = found(table, np.where(helped, 2, -1), scores=scores, clauses=2).policy
    assert "plan is one of 2, 4, 7" in policy.sentence
    assert (policy.mask(table) == helped).all()


@pytest.mark.parametrize("scores", ["auto", "dr"])
def test_the_rarest_of_many_levels_is_found(scores):
    table, shop = shops(60, 6000)
    result = found(table, np.where(shop == 59, 6, -0.3), scores=scores, clauses=1)
    assert result.sentence == 'Target a customer if shop is "Shop 59".'
    assert not any("commonest" in note for note in result.notes)


def test_one_code_among_hundreds_is_found_beside_a_trend():
    table, shop = shops(300, 32_000)
    table["shop"] = shop + 10_000
    policy = found(table, np.where(shop == 211, 8, (100 - shop) / 100), clauses=2).policy
    assert "shop is 10211" in policy.sentence
    assert policy.mask(table)[shop < 80].all()


@pytest.mark.slow
def test_a_group_is_found_among_thousands_of_levels():
    table, shop = shops(3000, 200_000)
    policy = found(table, np.where(np.isin(shop, [900, 2000, 2999]), 4, -0.2)).policy
    assert policy.sentence == 'Target a customer if shop is one of "Shop 2000", "Shop 2999", "Shop 900".'


@pytest.mark.parametrize("kind", ["rare", "named twice", "among few", "a flag"])
def test_a_rare_level_keeps_an_effect_that_makes_its_outcomes_extreme(kind):
    table, shop = shops(100, 8000)
    table |= {
        "named twice": {"shop_code": shop},
        "among few": {"shop": np.where(shop == 90, "vip", (shop % 4).astype(str))},
        "a flag": {"shop": shop == 90},
    }.get(kind, {})
    rows = experiment(with_effect(table, np.where(shop == 90, 50, 0.1)))
    gains = train(rows, rows, SearchOptions()).gains
    assert gains[shop == 90].mean() == pytest.approx(50, rel=0.3)
    assert gains[shop != 90].mean() == pytest.approx(0.1, abs=0.08)


@pytest.mark.parametrize("code", [0, 199])
def test_the_least_or_the_greatest_of_many_codes_is_found(code):
    table = customers(16_000) | {"plan": np.random.default_rng(2).integers(200, size=16_000)}
    policy = found(table, np.where(table["plan"] == code, 3, -0.3)).policy
    assert (policy.mask(table) == (table["plan"] == code)).all()


def test_noise_among_many_levels_makes_no_sentence():
    assert found(shops(300, 20_000)[0], -0.1).sentence == "Target no one."


def test_one_big_spender_does_not_pick_her_level():
    table, shop = shops(100, 8000)
    table = with_effect(table, 0)
    table["y"][np.flatnonzero((shop == 90) & table["w"])[0]] += 60
    rows = experiment(table)
    pool = train(rows, rows, SearchOptions(scores="dr")).pool
    assert ("Shop 90",) not in [getattr(candidate.holds, "values", ()) for candidate in pool.rivals]


def test_a_trend_in_a_count_is_left_to_the_cuts():
    table = customers(6000) | {"visits": np.random.default_rng(2).integers(0, 10, 6000)}
    assert not [test for test in picked(table, table["visits"] - 4.5) if test.operand.name == "visits"]


def test_the_papers_bins_take_no_level_from_the_outcomes():
    table, shop = shops(60, 6000)
    assert picked(table, np.where(shop == 59, 6, 0), scores="dr")
    assert not picked(table, np.where(shop == 59, 6, 0), scores="dr", bins="paper")


def test_skewed_noise_picks_no_list_of_a_quantitys_values():
    random = np.random.default_rng(0)
    table = {f"days{index}": random.integers(1, 120, 6000) for index in range(20)}
    table |= {
        "w": random.random(6000) < 0.5,
        "y": (random.random(6000) < 0.08) * random.lognormal(4, 1, 6000),
    }
    rows = experiment(table)
    rivals = train(rows, rows, SearchOptions()).pool.rivals
    assert not [candidate for candidate in rivals if hasattr(candidate.holds, "values")]


@pytest.mark.parametrize(("levels", "good"), [(50, 25), (100, 20), (100, 40)])
def test_many_levels_that_respond_are_all_listed_up_to_a_stated_limit(levels, good):
    shop = np.random.default_rng(1).integers(levels, size=12_000)
    table = customers(12_000) | {"shop": np.char.add("Shop ", shop.astype(str))}
    result = found(table, np.where(shop < good, 2, -2), clauses=1)
    targeted = set(shop[result.policy.mask(table)].tolist())
    assert (len(targeted), max(targeted) < good) == (min(good, 30), True)
    assert any("at most 30 values" in note for note in result.notes) == (good > 30)


def test_copies_of_a_row_in_one_cluster_pick_no_level():
    table = with_effect(shops(40, 400)[0] | {"home": np.arange(400)}, 0)
    rows = experiment({name: np.repeat(cells, 9) for name, cells in table.items()}, cluster="home")
    assert len(train(rows, rows, SearchOptions(scores="dr")).pool.rivals) < 2
