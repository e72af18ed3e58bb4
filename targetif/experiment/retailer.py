"""A simulated retailer's mailing experiment, shaped like the one in "Optimal Comprehensible Targeting".

Purchase history is mostly zeros, few customers buy, and spend is skewed. A mailing makes the customers that
`PLANTED` describes more likely to buy and the others less, so the best policy is known.
"""

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from targetif.errors import UsageError
from targetif.experiment.experiment import Experiment

PLANTED = (
    "Target a customer if christmas_items_24m is at least 1 and spring_spend_24m is at most 0, "
    "or days_since_purchase is at most 30.\n"
)
DEMO_ROWS, DEMO_COLUMNS = 100_000, 20

_MARGIN, _COST = 0.45, 0.37
_GROUPS = (
    *("christmas", "spring", "school", "summer", "audio", "video", "computer", "camera", "phone", "games"),
    *("kitchen", "laundry", "music", "movies", "office", "warranty", "clearance"),
)
_MEASURES = ("items", "spend", "visits")
_MONTHS = (24, 12, 6)
_GENERAL = ("days_since_purchase", "years_as_customer", "channel")
_FEWEST_COLUMNS = len(_GENERAL) + 4  # The planted rule reads the fourth column of history.
_MOST_COLUMNS = len(_GENERAL) + len(_GROUPS) * len(_MEASURES) * len(_MONTHS)


@dataclass(frozen=True)
class Retailer:
    """The experiment's table, and the true profit that mailing adds for each customer."""

    table: dict[str, NDArray[Any]]
    gains: NDArray[np.float64]

    @property
    def options(self) -> dict[str, Any]:
        """The keywords of `Experiment` that describe the table."""
        return {"treatment": "mailed", "outcome": "sales", "margin": _MARGIN, "cost": _COST}

    def experiment(self) -> Experiment:
        return Experiment(self.table, **self.options)


def simulate_retailer(
    rows: int = DEMO_ROWS, columns: int = DEMO_COLUMNS, seed: int = 0, *, treated_share: float = 0.5
) -> Retailer:
    """Simulate `rows` customers with `columns` columns of history, plus `mailed` and `sales`."""
    if not _FEWEST_COLUMNS <= columns <= _MOST_COLUMNS:
        raise UsageError(f"The retailer has {_FEWEST_COLUMNS} to {_MOST_COLUMNS} columns, not {columns}")
    if rows < 1 or seed < 0:
        raise UsageError("The retailer needs at least one row, and a seed of 0 or more")
    random = np.random.default_rng(seed)
    loyalty = random.normal(size=rows)
    table = _history(random, loyalty, columns)

    planted = (table["christmas_items_24m"] >= 1) & (table["spring_spend_24m"] <= 0)
    planted |= table["days_since_purchase"] <= 30
    untreated_chance = np.minimum(0.027 * np.exp(0.45 * loyalty), 0.5)
    treated_chance = np.where(planted, untreated_chance + 0.055, 0.6 * untreated_chance)
    median_sale, spread = 150 * np.exp(0.1 * loyalty), 0.8

    mailed = random.random(rows) < treated_share
    bought = random.random(rows) < np.where(mailed, treated_chance, untreated_chance)
    table["mailed"] = mailed.astype(np.int8)
    table["sales"] = np.round(bought * median_sale * random.lognormal(0, spread, rows), 2)
    mean_sale = median_sale * np.exp(spread**2 / 2)
    return Retailer(table, _MARGIN * (treated_chance - untreated_chance) * mean_sale - _COST)


def _history(random: np.random.Generator, loyalty: NDArray[np.float64], columns: int) -> dict[str, Any]:
    rows = len(loyalty)
    table: dict[str, Any] = {
        "days_since_purchase": np.ceil(295 * np.exp(-0.3 * loyalty) * random.exponential(size=rows)),
        "years_as_customer": 1 + random.poisson(3 * np.exp(0.2 * loyalty)),
        "channel": random.choice(["Store", "Web", "Phone"], rows, p=[0.6, 0.3, 0.1]),
    }
    table["days_since_purchase"] = table["days_since_purchase"].astype(np.int32)

    # Items and spend over two years come first, so that a narrow table still spans many departments.
    order = [(group, measure, 24) for group, measure in product(_GROUPS, _MEASURES[:2])]
    order += [key for key in product(_GROUPS, _MEASURES, _MONTHS) if key not in order]
    wanted = order[: columns - len(_GENERAL)]
    purchases: dict[tuple[str, str, int], tuple[NDArray[Any], NDArray[Any]]] = {}
    for rank, group in enumerate(_GROUPS):
        if any(key[0] == group for key in wanted):
            taste = random.gamma(2, 0.5, rows) * np.exp(0.5 * loyalty)
            visits = random.poisson(0.45 / (1 + 0.15 * rank**1.4) * taste)
            buyers = np.flatnonzero(visits)
            visits, basket = visits[buyers], 1 + random.poisson(0.5, len(buyers))
            price = random.lognormal(4, 0.9, len(buyers))
            for months in _MONTHS:
                measures = {
                    "visits": visits,
                    "items": visits * basket,
                    "spend": np.round(visits * basket * price, 2),
                }
                purchases |= {(group, name, months): (buyers, values) for name, values in measures.items()}
                visits = random.binomial(visits, 0.5)
    for group, measure, months in wanted:
        buyers, values = purchases[group, measure, months]
        column = np.zeros(rows, np.float64 if measure == "spend" else np.int16)
        column[buyers] = values
        table[f"{group}_{measure}_{months}m"] = column
    return table
