"""Simulated effects on the real, pre-treatment columns of three public experiments.

The columns are those of Kevin Hillstrom's MineThatData e-mail challenge (2008), of the voters of Gerber,
Green and Larimer (2008), and of the donors of Karlan and List (2007). TARGETIF_DATA names their folder. Rows
are resampled, and each baseline reads other columns than its effect does.
"""

import os
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

DATA = Path(os.environ.get("TARGETIF_DATA", "../shared/data"))
MAIL, VOTES, GIFTS = "hillstrom.csv.gz", "social_pressure.csv.gz", "karlan_list.csv.gz"
COLUMNS = {
    MAIL: "recency history_segment history mens womens zip_code newbie channel",
    VOTES: "sex age primary_00 general_00 primary_02 general_02 primary_04 hh_size neighbors",
    GIFTS: "hpa freq years mrm2 female couple statecnt redcty pwhite pblack page18_39 ave_hh_sz "
    "median_hhincome powner psch_atlstba pop_propurban",
}


@cache
def _read(file):
    frame = pd.read_csv(DATA / file, usecols=COLUMNS[file].split(), na_values=[-999])
    if file == GIFTS:
        # This copy names no state, but each has its own share of the mailing.
        frame["state"] = [f"State {code:02}" for code in pd.factorize(frame.pop("statecnt"))[0]]
    return {name: cells.to_numpy(None if cells.dtype.kind in "if" else str) for name, cells in frame.items()}


def resampled(file, random, rows):
    table = _read(file)
    drawn = random.integers(len(next(iter(table.values()))), size=rows)
    return {name: cells[drawn] for name, cells in table.items()}


def mail_offers(random, rows):
    """Three offers move one group, and the strongest moves a second group too."""
    t = resampled(MAIL, random, rows)
    group = (t["recency"] <= 5) & (t["zip_code"] != "Urban")
    effects = [0.6 * group, group, 1.2 * group + 0.8 * (t["channel"] == "Phone") * ~group]
    return t, t["womens"] - t["newbie"] + 0.5 * t["mens"], effects


def mail_pairs(random, rows):
    t = resampled(MAIL, random, rows)
    group = ((t["newbie"] == 1) & (t["channel"] == "Web")) | ((t["history"] > 260) & (t["mens"] == 1))
    return t, 2 * (t["zip_code"] == "Rural") - t["recency"] / 4, group


def voter_codes(random, rows):
    """Age bands become codes in a seeded order, and three of the eight respond."""
    t = resampled(VOTES, random, rows)
    age = t.pop("age")
    band = np.digitize(age, np.quantile(age, np.arange(1, 8) / 8))
    t["age_code"] = random.permutation(8)[band] + 1
    return t, t["primary_04"] + 0.7 * t["primary_02"], np.isin(t["age_code"], [2, 5, 7])


def voter_offers(random, rows):
    """Two offers share a group, and the third has its own."""
    t = resampled(VOTES, random, rows)
    first, second = (t["age"] < 47) & (t["hh_size"] >= 2), (t["sex"] == "Female") & (t["age"] >= 56)
    return t, t["primary_04"] + 0.5 * t["primary_00"], [first, 0.6 * first, 1.2 * second]


def donor_rule(random, rows):
    t = resampled(GIFTS, random, rows)
    either = (t["median_hhincome"] > 72_000) | (t["pblack"] > 0.15) | (t["freq"] >= 14)
    return t, np.log1p(t["hpa"]) + 0.5 * (t["couple"] == 1), either & (t["mrm2"] <= 17)


def donor_states(random, rows):
    """Seeded states, common and rare, that hold about a third of the donors."""
    t = resampled(GIFTS, random, rows)
    states, counts = np.unique(t["state"], return_counts=True)
    order = random.permutation(len(states))
    keen = states[order][counts[order].cumsum() - counts[order] / 2 < rows / 3]
    return t, np.log1p(t["hpa"]) + np.log1p(t["freq"]) / 2, np.isin(t["state"], keen)
