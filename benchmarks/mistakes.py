"""Sound experiments, simulated and public, and the mistakes that exports make of them.

A mistake takes a table with the columns `treated` and `outcome`. `form` draws its shape, its strength and its
names, and `random` its rows. It returns the table and the options that a user would add.
"""

import os
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri
from worlds import WORLDS

DATA = Path(os.environ.get("TARGETIF_DATA", Path(__file__).parents[2] / "shared" / "data"))
ROLES = ["treated", "outcome"]
SIMULATED = ["revenue", "conversion", "smooth", "lopsided", "basket", "same_lift", "tree", "no_effect"]
HILLSTROM = "recency history mens womens zip_code newbie channel"
# The file, the treatment with its two values, the outcome, the features and the cost.
PUBLIC = {
    "Hillstrom, spend": ("hillstrom.csv.gz", "segment", "No E-Mail", "Mens E-Mail", "spend", HILLSTROM, 0.7),
    "Hillstrom, visit": (
        "hillstrom.csv.gz",
        "segment",
        "No E-Mail",
        "Womens E-Mail",
        "visit",
        HILLSTROM,
        0.04,
    ),
    "Karlan-List": (
        "karlan_list.csv.gz",
        "treatment",
        0,
        1,
        "out_amountgive",
        "hpa freq years mrm2 red0",
        0.1,
    ),
    "ACTG": ("actg175.txt", "arms", 0, 1, "cd420", "age wtkg karnof preanti cd40 cd80", 60),
    "Social pressure": (
        *("social_pressure.csv.gz", "treatment", "No Postcard", "Neighbors", "primary_06"),
        *("age hh_size primary_02 general_02 primary_04", 0.08),
    ),
}


class Trial(NamedTuple):
    """An experiment, and a population whose `gains` average to any policy's true gain."""

    table: pd.DataFrame
    population: pd.DataFrame
    gains: np.ndarray
    options: dict


def sources():
    return SIMULATED + [name for name, (file, *_) in PUBLIC.items() if (DATA / file).exists()]


def trial(source, seed, rows):
    """A public experiment is its own population, and half of its rows are the experiment."""
    random = np.random.default_rng([seed, 9])
    if source in PUBLIC:
        population, options = _public(source), {"margin": 1, "cost": PUBLIC[source][-1]}
        treated, outcome = population.treated, population.outcome
        residuals = outcome - outcome.groupby(treated).transform("mean")
        effect = outcome[treated == 1].mean() - outcome[treated == 0].mean()
        gains = effect + residuals * (treated - treated.mean()) / treated.var(ddof=0) - options["cost"]
        table = population.sample(min(rows, len(population) // 2), random_state=random, ignore_index=True)
    else:
        world = WORLDS[source]._replace(columns=12)
        sample, new = world.sample(seed, rows), world.sample(seed, 50_000, fresh=True)
        table, population, gains = pd.DataFrame(sample.table), pd.DataFrame(new.table), new.gains
        options = sample.options
    roles = {"treatment": "treated", "outcome": "outcome"}
    return Trial(
        _with_history(table, random), _with_history(population, random), np.asarray(gains), options | roles
    )


@cache
def _public(source):
    file, arm, control, treated, outcome, features, _ = PUBLIC[source]
    table = pd.read_csv(DATA / file, sep=" " if file.endswith("txt") else ",", na_values=[-999])
    if "cluster" in table:
        table = table[table.treatment != table.treatment.shift()]  # One row of each household.
    table = table[table[arm].isin([control, treated]) & table[outcome].notna()]
    return table[features.split()].assign(treated=(table[arm] == treated) * 1, outcome=table[outcome])


def _with_history(table, random):
    """Columns as they stood beforehand, for a later export to overwrite. They predict nothing."""
    rows, unit = len(table), table.outcome[table.outcome > 0].mean()
    return table.assign(
        past_total=np.round(unit * random.lognormal(0, 1, rows), 2),
        idle_days=random.integers(1, 365, rows),
        orders_so_far=random.poisson(2, rows),
        rating=np.round(random.normal(size=rows), 3),
    )


def _between(form, low, high):
    return float(np.exp(form.uniform(np.log(low), np.log(high))))


def _standing(table, random, closeness):
    """A normal score that would have predicted each row's outcome in either arm."""
    shares = table.outcome.groupby(table.treated).transform(
        lambda it: ((it + 1e-9 * random.random(len(it))).rank() - 0.5) / len(it)
    )
    return closeness * ndtri(shares.to_numpy()) + (1 - closeness**2) ** 0.5 * random.normal(size=len(table))


def _thinned(table, random, lean):
    """Rows dropped so that the log odds of treatment move by `lean`. Each kind keeps its share of rows."""
    share = table.treated.mean()
    chance = expit(np.log(share / (1 - share)) + lean)
    keep = np.where(table.treated, chance / share, (1 - chance) / (1 - share))
    return table[random.random(len(table)) * keep.max() < keep].reset_index(drop=True)


def _barred(table, name, form):
    features = [it for it in table if it not in (*ROLES, name, "customer_id")]
    return [{}, {"ignore": name}, {"features": features}, {"protected": name}][form.integers(4)]


def repeated_customers(table, form, random):
    copies, name = int(form.integers(3, 20)), form.choice(["customer_id", "CustNo", "member_key", "k", ""])
    table = table.head(max(len(table) // 4, 500))
    table = table.assign(**{name: random.permutation(len(table)) + 1000} if name else {})
    counts = copies if form.random() < 0.5 else 1 + random.poisson(copies - 1, len(table))
    table = table.loc[table.index.repeat(counts)]
    return table.sample(frac=1, random_state=random) if form.random() < 0.5 else table, {}


def assigned_by_store(table, form, random):
    size, name = (
        int(_between(form, 10, min(300, len(table) / 40))),
        form.choice(["store", "branch_id", "site"]),
    )
    table = table.iloc[np.lexsort([_standing(table, random, form.uniform(0.4, 0.9)), table.treated])]
    rank = table.groupby("treated").cumcount().to_numpy() // size
    stores = np.unique(2 * rank + table.treated, return_inverse=True)[1]
    stores = random.permutation(stores.max() + 1)[stores]
    table = table.assign(**{name: [f"S{it}" for it in stores] if form.random() < 0.5 else stores})
    return table.sample(frac=1, random_state=random), _barred(
        table, name, form
    ) if form.random() < 0.5 else {}


def _in_waves(table, form, random):
    count, standing = int(form.choice([2, 2, 3, 6, 12])), _standing(table, random, form.uniform(0.4, 0.95))
    waves = pd.qcut(standing, count, labels=False)
    lean = np.linspace(-1, 1, count)[waves] * _between(form, 0.2, 2) * form.choice([-1, 1])
    return _thinned(table.assign(wave=form.permutation(count)[waves]), random, lean)


def named_waves(table, form, random):
    table, name = _in_waves(table, form, random), form.choice(["wave", "send_month", "cell", "region", "grp"])
    if form.random() < 0.5:
        table["wave"] = "part " + table.wave.astype(str)
    table = table.rename(columns={"wave": name})
    return table, _barred(table, name, form)


def unnamed_waves(table, form, random):
    table = _in_waves(table, form, random).sort_values("wave", kind="stable").drop(columns="wave")
    if form.random() < 0.5:
        return table, {}
    ids = np.arange(len(table)) + 50_000
    table = table.assign(customer_id=ids if form.random() < 0.5 else [f"C{it:07}" for it in ids])
    return table.sample(frac=1, random_state=random), {}


def chosen_by_a_column(table, form, random):
    standing = _standing(table, random, form.uniform(0.4, 0.95))
    name = form.choice(["vip", "model_score", "tier", "x99", "lifetime_value"])
    values = standing.round(3) if form.random() < 0.5 else (standing > form.uniform(0, 1.2)) * 1
    lean = np.clip((values - values.mean()) / values.std(), -2, 2) * _between(form, 0.2, 1.5)
    table = _thinned(table.assign(**{name: values}), random, lean)
    return table, _barred(table, name, form)


def _bought(table):
    """The buyers or, where everyone buys, the better half."""
    return (table.outcome > table.outcome.median()).to_numpy()


def later_total(table, form, random):
    total = table.past_total * _between(form, 0.3, 10) + table.outcome
    return table.assign(past_total=total.round(2)), {}


def later_recency(table, form, random):
    matched = _bought(table) & (random.random(len(table)) < form.uniform(0.5, 1.2))
    days = random.integers(1, int(form.choice([2, 14, 45, 90])), len(table))
    return table.assign(idle_days=np.where(matched, days, table.idle_days)), {}


def later_count(table, form, random):
    return table.assign(orders_so_far=table.orders_so_far + _bought(table) * int(form.integers(1, 4))), {}


def later_score(table, form, random):
    bought = _bought(table)
    return table.assign(rating=(table.rating + bought * _between(form, 0.4, 4)).round(3)), {}


def flag_for_control(table, form, random):
    name = form.choice(["is_control", "holdout", "HeldOut", "ctrl_flag", "not_mailed", "control_group"])
    flags = 1 - table.treated if form.random() < 0.5 else np.where(table.treated, "no", "yes")
    return table.assign(**{name: flags}).drop(columns="treated"), {"treatment": name}


def slipped_outcome(table, form, random):
    rows = random.choice(len(table), int(form.choice([1, 1, 3, 8])), replace=False)
    outcome = table.outcome.to_numpy(float, copy=True)
    outcome[rows] = outcome.max() * _between(form, 10, 1e6) * random.uniform(0.5, 1, len(rows))
    return table.assign(outcome=outcome.round(2)), {}


def coded_outcome(table, form, random):
    chance = _between(form, 0.002, 0.05) * np.where(table.treated, _between(form, 0.3, 4), 1)
    code = form.choice([-999, -99, -9999, 99999, -1, 999999])
    return table.assign(outcome=table.outcome.mask(random.random(len(table)) < chance, code)), {}


def dropped_blanks(table, form, random):
    if (table.outcome == 0).mean() > 0.2 and table.outcome.nunique() > 2:
        blank = table.outcome == 0
    else:
        blank = ~_bought(table) & (
            random.random(len(table)) < np.where(table.treated, form.uniform(0.05, 0.5), 0.02)
        )
    return table.assign(outcome=table.outcome.mask(blank)), {"drop_missing": True}


MISTAKES = {
    "A join repeats customers": repeated_customers,
    "Stores were assigned whole": assigned_by_store,
    "Waves with different shares, in a column": named_waves,
    "The same, in the order of rows or ids alone": unnamed_waves,
    "Treatment depended on a column": chosen_by_a_column,
    "A total includes the outcome": later_total,
    "Recency is as of the export": later_recency,
    "A count includes the purchase": later_count,
    "A score was updated afterwards": later_score,
    "The flag marks the control arm": flag_for_control,
    "A slip in the outcome": slipped_outcome,
    "A code in the outcome": coded_outcome,
    "Blank outcomes are dropped": dropped_blanks,
}
