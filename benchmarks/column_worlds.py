"""Simulated experiments whose effects rest on awkward columns. Those of `tuning=False` shaped no default."""

import numpy as np
from scipy.special import expit
from worlds import WORLDS, World

AS_OF = "2025-06-30"
CODES = ("plan", "store_id", "zip")


def _levels(c, count, skew=0.0):
    """Each row's level, with shares that go as (k + 2) ** -skew, and a normal draw for each level."""
    shares = (2.0 + np.arange(count)) ** -skew
    return c.random.choice(count, c.rows, p=shares / shares.sum()), c.design.normal(size=count)


def _named(c, prefix, levels, count):
    return np.array([f"{prefix} {it}" for it in c.design.permutation(count)])[levels]


def _days(c):
    ago = c.random.integers(0, 1500, c.rows)
    return ago, np.datetime64(AS_OF) - ago


def stores(c):
    store, lift = _levels(c, 200)
    c.table["store"] = _named(c, "Store", store, 200)
    return c.continuous(1 + lift[store] + 0.4 * c.z[0], cost=1, noise=4)


def rare_levels(c):
    state, _ = _levels(c, 60, skew=1)
    c.table["state"] = _named(c, "State", state, 60)
    return c.continuous(8.0 * np.isin(state, c.design.choice(np.arange(30, 60), 3)), cost=0.5, noise=4)


def codes(c):
    plan, lift = _levels(c, 40, skew=0.5)
    c.table["plan"] = 100 + 7 * c.design.permutation(40)[plan]
    before = c.chance(0.12)
    return c.conversion(before, before + 0.08 * (lift[plan] > 0.3), cost=1.3)


def blanks(c):
    blank = c.random.random((2, c.rows)) < [[0.015], [0.3]]
    c.table["income"] = np.where(blank[0], np.nan, np.round(np.exp(10 + 0.5 * c.z[1])))
    c.table["score"] = np.where(blank[1], np.nan, (score := c.random.normal(size=c.rows)).round(2))
    return c.continuous(6 * blank[0] + 1.2 * (~blank[1] & (score > 0.8)), cost=0.6, noise=4)


def dates(c):
    ago, c.table["joined"] = _days(c)
    month = c.table["joined"].astype("datetime64[M]").astype(int) % 12
    return c.continuous(1.6 * (month >= 10) + 1.2 * (ago < 200), cost=0.6, noise=4)


def skewed(c):
    c.table["wealth"] = np.round(wealth := np.exp(2.2 * c.random.normal(size=c.rows)), 2)
    return c.continuous(np.minimum(wealth / 40, 12) + 0.1 * c.z[0], cost=1, noise=4)


def postcodes(c):
    area, lift = _levels(c, 1500, skew=0.8)
    c.table["zip"] = 10_000 + c.design.choice(80_000, 1500, replace=False)[area]
    before = expit(-1.6 + 0.5 * c.design.normal(size=1500)[area] + 0.4 * c.z[5])
    return c.conversion(before, np.clip(before + 0.03 + 0.07 * lift[area], 0, 1), cost=1.2)


def crossed(c):
    store, lift = _levels(c, 80)
    c.table["store_id"] = 1000 + store
    baseline, effect = 6 * c.design.normal(size=80)[store], 2.5 * ((lift[store] > 0) & c.top(0, 0.5))
    sample = c.continuous(effect, cost=0.8, noise=4)
    sample.table["outcome"] += baseline
    return sample


def two_kinds(c):
    (brand, first), (city, second) = _levels(c, 25, skew=0.7), _levels(c, 120, skew=1)
    c.table["brand"] = _named(c, "Brand", brand, 25)
    c.table["city"] = np.where(c.random.random(c.rows) < 0.1, "", _named(c, "City", city, 120))
    before, lift = c.chance(0.12), 0.2 + 0.3 * first[brand] + 0.3 * second[city] * (c.table["city"] != "")
    return c.revenue(before, expit(np.log(before / (1 - before)) + lift), cost=1, spread=0.6)


def weekends(c):
    _, c.table["ordered"] = _days(c)
    weekend, blank = (c.table["ordered"].astype(int) + 3) % 7 >= 5, c.random.random(c.rows) < 0.2
    c.table["ordered"] = np.where(blank, np.datetime64("NaT"), c.table["ordered"])
    before = c.chance(0.15)
    return c.conversion(before, before + np.where(blank, 0.05, 0.07 * weekend), cost=1.2)


def _world(about, build, tuning=True):
    return World(about, 30_000, build, columns=12, tuning=tuning)


COLUMN_WORLDS = {
    "stores": _world("200 stores", stores),
    "rare_levels": _world("Three rare levels of 60", rare_levels),
    "codes": _world("40 codes stored as numbers", codes),
    "blanks": _world("Blanks, one kind rare", blanks),
    "dates": _world("A date's season and age", dates),
    "skewed": _world("The tail of a skewed amount", skewed),
    "smooth": _world("Plain numbers", WORLDS["smooth"].build),
    "postcodes": _world("1,500 postcodes as numbers", postcodes, False),
    "crossed": _world("Store ids crossed with a number", crossed, False),
    "two_kinds": _world("Brands and cities, on revenue", two_kinds, False),
    "weekends": _world("Weekdays and blank dates", weekends, False),
    "tree": _world("A depth-2 tree", WORLDS["tree"].build, False),
}
