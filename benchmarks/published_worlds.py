"""Simulated experiments from other people's designs: published simulations, and effects on real columns.

Each is run as a randomized experiment with equal arms and at most 20 columns, whatever its source did. The
formulas were checked against the code of the R packages grf and policytree, and those of Hahn, Powers and
Zhao against others' replications. Worlds marked `tuning=False` took no part in choosing the method.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import planted_effects as planted
from planted_effects import DATA, GIFTS, MAIL, VOTES
from scipy.linalg import cholesky, toeplitz
from scipy.special import expit
from worlds import Sample

ROWS, NEW_CUSTOMERS = 20_000, 50_000
SIGNALS = {"faint": 0.1, "clear": 0.4}
"""The effect's standard deviation, over that of the noise."""


class Trial(NamedTuple):
    """An experiment, and new customers of the same world. Both have true gains, as (offers, rows)."""

    sample: Sample
    new: Sample

    def regret(self, actions):
        """The loss of the new customers' actions (0 is none): 0 if perfect, 1 for the best blanket policy."""
        gains = np.vstack([np.zeros(NEW_CUSTOMERS), self.new.gains])
        best, earned = gains.max(axis=0).mean(), np.choose(np.asarray(actions, int), gains).mean()
        return float((best - earned) / (best - gains.mean(axis=1).max()))


class World(NamedTuple):
    """A design. `build(random, rows)` gives the columns, the baseline and each offer's effect, unscaled."""

    about: str
    build: Callable
    tuning: bool
    centred: bool = False
    """Whether the baseline is the mean of the two arms, and not the control's."""
    binary: bool = False
    file: str | None = None

    @property
    def absent(self):
        """Why this world cannot run, if it cannot."""
        if self.file and not (DATA / self.file).exists():
            return f"there is no {DATA / self.file}. Set TARGETIF_DATA to its folder."
        return None

    def sample(self, seed, signal):
        """The trial of one seed. The baseline varies as much as the noise, and a cost is the mean effect."""
        random, rows = np.random.default_rng(seed), ROWS + NEW_CUSTOMERS
        table, level, effects = self.build(random, rows)
        level = (level - level.mean()) / (level.std() or 1)
        level = 0.05 + 0.45 * expit(level) if self.binary else 10 + level
        noise = np.mean(level * (1 - level)) ** 0.5 if self.binary else 1
        effects = np.atleast_2d(effects).astype(float)
        effects *= SIGNALS[signal] * noise / effects.var(axis=1).mean() ** 0.5
        effects -= np.minimum(effects.mean(axis=1, keepdims=True), 0)  # No cost may be negative.
        means = level - self.centred * effects[0] / 2 + np.vstack([np.zeros(rows), effects])
        if self.binary and means.max() > 1:
            raise ValueError(f"{self.about}: a chance is above 1.")
        arm, costs = random.integers(len(means), size=rows), effects.mean(axis=1).clip(min=0)
        mean = np.choose(arm, means)
        outcome = (random.random(rows) < mean).astype(np.int8) if self.binary else random.normal(mean)
        table, gains = table | {"arm": arm, "outcome": outcome}, effects - costs[:, None]
        options = {"treatment": "arm", "outcome": "outcome", "control": 0, "margin": 1}
        options["cost"] = {str(offer): float(cost) for offer, cost in enumerate(costs, 1)}
        return Trial(
            *(
                Sample({name: cells[part] for name, cells in table.items()}, gains[:, part], options)
                for part in (slice(ROWS), slice(ROWS, None))
            )
        )


def numbered(columns):
    """The table of some columns, and the same columns by the numbers that papers give them, from 1."""
    x = dict(enumerate(columns, 1))
    return {f"x{number}": cells for number, cells in x.items()}, x


def positive(values):
    return np.maximum(values, 0)


def wager_athey(random, rows):
    """Wager and Athey 2018, equation 28."""
    table, x = numbered(random.random((10, rows)))
    return table, np.zeros(rows), (1 + expit(20 * (x[1] - 1 / 3))) * (1 + expit(20 * (x[2] - 1 / 3)))


def athey_wager(random, rows):
    """Athey and Wager 2021, "Policy Learning With Observational Data", equation 47."""
    table, x = numbered(random.normal(size=(10, rows)))
    return table, positive(x[3] + x[4]), np.sign(x[1] * x[2]) / 2


def athey_imbens(random, rows):
    """Athey and Imbens 2016, the second design."""
    table, x = numbered(random.normal(size=(10, rows)))
    return table, (x[1] + x[2]) / 2 + x[3] + x[4] + x[5] + x[6], positive(x[1]) + positive(x[2])


def nie_wager_a(random, rows):
    table, x = numbered(random.random((12, rows)))
    return table, np.sin(np.pi * x[1] * x[2]) + 2 * (x[3] - 0.5) ** 2 + x[4] + x[5] / 2, (x[1] + x[2]) / 2


def nie_wager_b(random, rows):
    table, x = numbered(random.normal(size=(12, rows)))
    level = positive(np.maximum(x[1] + x[2], x[3])) + positive(x[4] + x[5])
    return table, level, x[1] + np.logaddexp(0, x[2])


def nie_wager_d(random, rows):
    table, x = numbered(random.normal(size=(12, rows)))
    treated, control = positive(x[1] + x[2] + x[3]), positive(x[4] + x[5])
    return table, (treated + control) / 2, treated - control


def kunzel(random, rows):
    """Künzel and others, simulation 1, with grf's correlations."""
    slopes = random.uniform(-5, 5, 20)
    columns = cholesky(toeplitz(0.5 ** np.arange(20)), lower=True) @ random.normal(size=(20, rows))
    table, x = numbered(columns)
    return table, slopes @ columns + 5 * (x[1] > 0.5), 8 * (x[2] > 0.1)


def powers_columns(random, rows):
    """The columns of Powers and others 2018: the odd ones are normal, and the even ones 0 or 1."""
    return numbered(random.integers(2, size=rows) if at % 2 else random.normal(size=rows) for at in range(20))


def powers_5(random, rows):
    table, x = powers_columns(random, rows)
    return table, x[1], x[1] + x[3] + x[5] + x[7] + x[8] + x[9] - 2


def powers_6(random, rows):
    table, x = powers_columns(random, rows)
    effect = 4 * (x[1] > 1) * (x[3] > 0) + 4 * (x[5] > 1) * (x[7] > 0) + 2 * x[8] * x[9]
    return table, np.zeros(rows), effect


def hahn(random, rows):
    """Hahn, Murray and Carvalho 2020: the nonlinear baseline and the heterogeneous effect."""
    codes = random.integers(2, size=rows), random.integers(1, 4, rows)
    table, x = numbered([*random.normal(size=(3, rows)), *codes])
    return table, np.array([2, -1, -4])[x[5] - 1] + 6 * np.abs(x[3] - 1), 1 + 2 * x[2] * x[4]


def zhao_columns(random, rows):
    """The columns and baseline of Zhao, Zeng, Rush and Kosorok 2012, on outcome-weighted learning."""
    table, x = numbered(random.uniform(-1, 1, (20, rows)))
    return table, x, 2 * x[1] + x[2] + x[3] / 2


def zhao_3(random, rows):
    table, x, level = zhao_columns(random, rows)
    radius = x[1] ** 2 + x[2] ** 2
    return table, level, (0.5 - radius) * (radius - 0.3)


def zhao_4(random, rows):
    table, x, level = zhao_columns(random, rows)
    return table, level, 1 - x[1] ** 3 + np.exp(x[3] ** 2 + x[5]) + 0.6 * x[6] - (x[7] + x[8]) ** 2


def zhou(random, rows):
    """Zhou, Athey and Wager, "Offline Multi-Action Policy Learning", as policytree generates it."""
    table, x = numbered(random.random((10, rows)))
    corners = (np.hypot(x[5] / 0.6, x[7] / 0.35) < 1) | (np.hypot((1 - x[5]) / 0.4, (1 - x[7]) / 0.35) < 1)
    region = np.select([(x[5] < 0.6) & (x[7] > 0.35), corners], [0, 2], 1)
    rewards = np.array([[3, 2, 1], [1.5, 2, 1.5], [-1.5, 0, 1.5]])[region].T
    return table, rewards[0], rewards[1:] - rewards[0]


def grf_arms(random, rows):
    """The benchmark of grf's multi-arm causal forest."""
    table, x = numbered(random.normal(size=(10, rows)))
    return table, x[1], [positive(x[2]), -1.5 * np.abs(x[2])]


WORLDS = {
    "athey_wager": World("Athey and Wager: the sign of a product", athey_wager, True),
    "powers_5": World("Powers and others, f5: a sum of six columns", powers_5, True, centred=True),
    "wager_athey": World("Wager and Athey: two soft steps", wager_athey, True, centred=True),
    "nie_wager_b": World("Nie and Wager, setup B", nie_wager_b, True, centred=True),
    "hahn": World("Hahn, Murray and Carvalho", hahn, True),
    "zhao_3": World("Zhao and others, scenario 3", zhao_3, True, centred=True),
    "zhou": World("Zhou, Athey and Wager: two offers", zhou, True),
    "mail_offers": World(
        "Hillstrom's columns: three offers, one group", planted.mail_offers, True, file=MAIL
    ),
    "voter_codes": World(
        "Voters' columns: a code, yes or no", planted.voter_codes, True, binary=True, file=VOTES
    ),
    "donor_rule": World("Donors' columns: four clauses, with blanks", planted.donor_rule, True, file=GIFTS),
    "powers_6": World("Powers and others, f6: three products", powers_6, False, centred=True),
    "nie_wager_d": World("Nie and Wager, setup D", nie_wager_d, False, centred=True),
    "nie_wager_a": World("Nie and Wager, setup A", nie_wager_a, False, centred=True),
    "athey_imbens": World("Athey and Imbens, design 2", athey_imbens, False, centred=True),
    "kunzel": World("Künzel and others, simulation 1", kunzel, False),
    "zhao_4": World("Zhao and others, scenario 4", zhao_4, False, centred=True),
    "grf_arms": World("grf's benchmark: two offers", grf_arms, False),
    "voter_offers": World(
        "Voters' columns: three offers, two groups", planted.voter_offers, False, file=VOTES
    ),
    "mail_pairs": World(
        "Hillstrom's columns: two pairs, yes or no", planted.mail_pairs, False, binary=True, file=MAIL
    ),
    "donor_states": World("Donors' columns: some of many states", planted.donor_states, False, file=GIFTS),
}
