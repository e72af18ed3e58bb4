"""Simulated experiments in which every customer's true gain is known.

A seed decides a world's columns and thresholds as well as its rows, so a method cannot be fitted to one
layout. Worlds marked `tuning=False` took no part in choosing the method or its constants.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtri

from targetif.experiment import Experiment
from targetif.experiment.retailer import simulate_retailer


class Sample(NamedTuple):
    table: dict
    gains: np.ndarray
    options: dict

    def experiment(self):
        """Every column is named as a feature, since all were known beforehand."""
        roles = [self.options.get(role) for role in ("treatment", "outcome", "strata", "weight")]
        features = [name for name in self.table if name not in (*roles, "customer_id")]
        return Experiment(self.table, **{"features": features} | self.options)


class Customers:
    """Correlated columns of four shapes. `z` holds the normal score behind each, in a seeded order."""

    def __init__(self, design, random, rows, columns):
        self.design, self.random, self.rows = design, random, rows
        self.activity = random.normal(size=rows)
        latent = 0.4 * self.activity + 0.84**0.5 * random.normal(size=(columns, rows))
        shapes = (
            lambda z: np.round(50 + 12 * z, 1),
            lambda z: np.round(np.exp(4 + 0.8 * z), 2),
            lambda z: np.floor(np.exp(2.5 + 0.7 * z)),
            lambda z: np.round(np.where(z > 0.5, 80 * (z - 0.5), 0), 2),
        )
        self.table = {f"x{index:03}": shapes[index % 4](z) for index, z in enumerate(latent)}
        # A zero-heavy column hides most of its score, so effects rest on the other three shapes.
        self.z = latent[design.permutation([index for index in range(columns) if index % 4 != 3])]

    def top(self, column, share):
        """About `share` of the customers; the exact threshold is no round number or decile."""
        return self.z[column] > ndtri(1 - share * self.design.uniform(0.8, 1.2))

    def bottom(self, column, share):
        return ~self.top(column, 1 - share)

    def sentence(self):
        """A three-clause rule that holds for about a third of the customers, in either shape."""
        if self.design.random() < 0.5:
            return (self.top(0, 0.45) & self.bottom(1, 0.55)) | self.top(2, 0.15)
        return (self.top(0, 0.3) | self.bottom(1, 0.3)) & self.top(2, 0.65)

    def chance(self, rate):
        """A chance of buying that depends on three columns, one of which also shapes the effect."""
        return expit(np.log(rate) + 0.45 * self.z[5] + 0.3 * self.z[6] + 0.2 * self.z[0] - 0.2)

    def level(self):
        return 20 + 2 * self.z[5] + 2 * (self.z[6] > 0.5) + np.abs(self.z[7]) + self.z[0]

    def _sample(self, draw, effect, margin, cost, share):
        treated = self.random.random(self.rows) < share
        table = self.table | {"treated": treated.astype(np.int8), "outcome": draw(treated)}
        options = {"treatment": "treated", "outcome": "outcome", "margin": margin, "cost": cost}
        return Sample(table, margin * effect - cost, options)

    def conversion(self, before, after, cost, share=0.5):
        def draw(treated):
            return (self.random.random(self.rows) < np.where(treated, after, before)).astype(np.int8)

        return self._sample(draw, after - before, 40, cost, share)

    def revenue(self, before, after, cost, share=0.5, basket=1.0, spread=1.0):
        size = 100 * np.exp(0.25 * self.z[7])

        def draw(treated):
            bought = self.random.random(self.rows) < np.where(treated, after, before)
            noise = self.random.lognormal(-(spread**2) / 2, spread, self.rows)
            return np.round(bought * size * np.where(treated, basket, 1) * noise, 2)

        return self._sample(draw, size * (after * basket - before), 0.45, cost, share)

    def continuous(self, effect, cost, noise, share=0.5):
        def draw(treated):
            return self.level() + treated * effect + noise * self.random.standard_t(8, self.rows)

        return self._sample(draw, effect + np.zeros(self.rows), 1, cost, share)


def revenue(c):
    before = c.chance(0.03)
    return c.revenue(before, before * np.where(c.sentence(), 1.8, 1.0), cost=0.45)


def conversion(c):
    before = c.chance(0.08)
    return c.conversion(before, before + np.where(c.sentence(), 0.035, 0.003), cost=0.6)


def smooth(c):
    effect = 0.5 + 0.35 * c.z[0] - 0.3 * c.z[1] + 0.3 * np.tanh(1.5 * c.z[2]) + 0.1 * c.z[3]
    return c.continuous(effect, cost=0.5, noise=5)


def lopsided(c):
    return c.continuous(np.where(c.sentence(), 1.3, 0.1), cost=0.55, noise=5, share=0.85)


def planted(c):
    rule = (c.top(0, 0.75) & ~c.top(0, 0.25)) & c.top(1, 0.7)
    return c.continuous(np.where(rule, 2.5, 0), cost=1, noise=3)


def no_sentence(c):
    votes = sum(c.top(column, 0.5).astype(int) for column in (0, 1, 2))
    return c.continuous(0.9 * (votes >= 2) + 0.3 * c.z[3] * c.z[4], cost=0.5, noise=4)


def wide(c):
    before = c.chance(0.15)
    return c.conversion(before, before + np.where(c.top(0, 0.5) & c.bottom(1, 0.6), 0.09, 0), cost=1.3)


def categories(c):
    shares = 1 / np.arange(3, 15)
    region = c.random.choice(12, c.rows, p=shares / shares.sum())
    blank = c.random.random((2, c.rows)) < 0.15
    c.table |= {
        "region": np.array([f"Region {letter}" for letter in "ABCDEFGHIJKL"])[region],
        "channel": c.random.choice(["Store", "Web", "Phone", ""], c.rows, p=[0.5, 0.3, 0.1, 0.1]),
        "income": np.where(blank[0], np.nan, np.round(np.exp(10.5 + 0.5 * c.random.normal(size=c.rows)))),
        "age": np.where(blank[1], np.nan, c.random.integers(18, 80, c.rows)),
    }
    keen = np.isin(region, c.design.choice(8, 3, replace=False))
    before = c.chance(0.12)
    return c.conversion(before, before + 0.05 * keen + 0.04 * ~(c.table["age"] > 35), cost=1.4)


def basket(c):
    chance = c.chance(0.12)
    return c.revenue(chance, chance, cost=0.8, basket=np.where(c.top(1, 0.4), 1.4, 1.0), spread=0.7)


def same_lift(c):
    """Everyone's chance rises by the same factor, so only likely buyers repay the cost."""
    before = c.chance(0.06)
    return c.conversion(before, np.minimum(1.35 * before, 1), cost=0.8)


def tree(c):
    rule = np.where(c.top(0, 0.5), c.top(1, 0.45), c.bottom(2, 0.35))
    before = c.chance(0.2)
    return c.conversion(before, np.clip(before + np.where(rule, 0.08, -0.01), 0, 1), cost=1.1)


def waves(c):
    before = c.chance(0.1)
    lift = 0.2 + 0.3 * np.sin(2 * c.z[1]) + 0.15 * (c.z[2] ** 2 - 1).clip(max=3) - 0.1 * c.z[3]
    return c.revenue(before, expit(np.log(before / (1 - before)) + lift), cost=0.8, spread=0.6)


def same_effect(c):
    before = c.chance(0.08)
    return c.conversion(before, before + 0.025, cost=0.6)


def no_effect(c):
    chance = c.chance(0.04)
    return c.revenue(chance, chance, cost=0.37)


class World(NamedTuple):
    about: str
    rows: int
    build: Callable | None
    columns: int = 20
    helps: bool = True
    """Whether any targeting beats both blanket policies."""
    tuning: bool = True

    def sample(self, seed, rows=None, *, fresh=False):
        """The experiment of one seed; with `fresh`, other customers of the same world."""
        rows = rows or self.rows
        if self.build is None:
            retailer = simulate_retailer(rows, self.columns, 2 * seed + fresh)
            return Sample(retailer.table, retailer.gains, retailer.options)
        design, random = np.random.default_rng([seed, 0]), np.random.default_rng([seed, 1 + fresh])
        return self.build(Customers(design, random, rows, self.columns))


WORLDS = {
    "revenue": World("Rare, skewed revenue", 40_000, revenue),
    "conversion": World("Conversion", 40_000, conversion),
    "smooth": World("A smooth effect", 40_000, smooth),
    "lopsided": World("85% treated", 40_000, lopsided),
    "planted": World("A planted sentence with a range", 2_000, planted),
    "no_sentence": World("A majority of three, plus a product", 20_000, no_sentence),
    "wide": World("100 columns, five of any use", 15_000, wide, columns=100),
    "categories": World("Categories and blanks", 20_000, categories, columns=12),
    "basket": World("Basket size only", 40_000, basket),
    "same_lift": World("The same relative lift for all", 30_000, same_lift, tuning=False),
    "tree": World("A planted depth-2 tree", 10_000, tree, tuning=False),
    "waves": World("Revenue that rises and falls", 80_000, waves, tuning=False),
    "retailer": World("The demo's retailer", 200_000, None, tuning=False),
    "same_effect": World("The same effect for all", 40_000, same_effect, helps=False),
    "no_effect": World("No effect", 20_000, no_effect, helps=False),
}
