"""Whether the held-out fifth can honestly teach the sentence that ships, or its interval be narrowed.

    python benchmarks/all_rows.py [--runs 300] [WORLD ...]

Each run finds one sentence on the training rows and one on all rows. Every method ships one of the two, with
95% intervals for its gains over no one and over everyone, which are checked against that sentence's true
gains. A blanket policy's gain over itself is not counted. All worlds are simulated.
"""

import argparse
from typing import NamedTuple

import numpy as np
from worlds import World, revenue

from targetif import find_policy
from targetif.experiment import Estimate, gain_over, score, split

FIRST_SEED, NEW_CUSTOMERS = 20_000, 30_000


def planted(size):
    """An effect of `size` in about a third of the customers, and a cost near its mean."""
    return lambda c: c.continuous(size * c.sentence(), cost=size / 3, noise=4)


WORLDS = {
    "below": World("One effect, just below the cost", 3000, lambda c: c.continuous(0.25, 0.5, noise=4), 10),
    "weak": World("A weak signal", 3000, planted(1.2), 10),
    "strong": World("A strong signal", 3000, planted(3.5), 10),
    "revenue": World("Rare, skewed revenue", 6000, revenue, 10),
}


class Decisions(NamedTuple):
    """Whom a policy targets among the training rows, the holdout and new customers."""

    training: np.ndarray
    holdout: np.ndarray
    new: np.ndarray


def combined(*terms):
    """A weighted sum of independent estimates. Their reaches add in quadrature, which keeps any skew."""
    middle = sum(weight * it.estimate for weight, it in terms)
    reaches = np.sort([[weight * (end - it.estimate) for end in (it.low, it.high)] for weight, it in terms])
    down, up = np.linalg.norm(reaches, axis=0)
    return Estimate(middle, middle - down, middle + up)


class Run:
    """One experiment, with the sentence found on its training rows (`first`) and on all rows (`refitted`).

    Each method gives the interval for a gain over the blanket policy `rival`.
    """

    def __init__(self, world, seed):
        experiment, new = world.sample(seed).experiment(), world.sample(seed, NEW_CUSTOMERS, fresh=True)
        # A chance imbalance must not end a run of a world whose columns are all known to come first.
        experiment.before = experiment.features
        training, holdout = split(experiment)
        tables, self.gains = (training.table, holdout.table, new.table), new.gains
        policies = (find_policy(rows, holdout=0).policy for rows in (training, experiment))
        self.first, self.refitted = (Decisions(*map(policy.mask, tables)) for policy in policies)
        self.nobody, self.everyone = (
            Decisions(*(np.full(len(rows), choice) for rows in self.first)) for choice in (False, True)
        )
        self.training_scores = score(training)
        self.holdout_scores = self.training_scores.on(holdout)

    def on_holdout(self, policy, other):
        return gain_over(policy.holdout, other.holdout, self.holdout_scores)

    def on_training(self, policy, other):
        return gain_over(policy.training, other.training, self.training_scores)

    def held_out(self, rival):
        return self.on_holdout(self.first, rival)

    def revalued(self, rival):
        return self.on_holdout(self.refitted, rival)

    def narrowed(self, rival):
        """The holdout's gain, less a share of what its average effect exceeds the training rows' by."""
        opposite = self.everyone if rival is self.nobody else self.nobody
        squares, rows = self.training_scores.gains**2, len(self.training_scores)
        slope = squares[self.first.training != rival.training].sum() / squares.sum()
        slope *= rows / (rows + len(self.holdout_scores))
        return combined(
            (1 - slope, self.held_out(rival)),
            (-slope, self.on_holdout(opposite, self.first)),
            (slope, self.on_training(opposite, rival)),
        )

    def widened(self, interval):
        """The first sentence's interval, with room for what refitting could change unseen by all the rows."""
        change = self.on_training(self.refitted, self.first)
        reach = (change.high - change.low) / 2
        return combined((1, interval), (1, Estimate(0, -reach, reach)))


METHODS = {
    "Holdout": ("first", Run.held_out),
    "Holdout, narrowed by the average effect": ("first", Run.narrowed),
    "Refit, with the first sentence's interval": ("refitted", Run.held_out),
    "Refit, valued on the holdout": ("refitted", Run.revalued),
    "Refit, first interval widened": ("refitted", lambda run, rival: run.widened(run.held_out(rival))),
    "Refit, narrowed and widened": ("refitted", lambda run, rival: run.widened(run.narrowed(rival))),
}


def judge(run, shipped, method):
    """For each rival: whether the truth is covered, whether it is below, the width, and the regret."""
    decisions = getattr(run, shipped).new
    regret = np.mean(np.maximum(run.gains, 0) - run.gains * decisions)
    for rival in (run.nobody, run.everyone):
        gain, truth = method(run, rival), np.mean(run.gains * decisions - run.gains * rival.new)
        found = gain.low <= truth <= gain.high, truth < gain.low, gain.high - gain.low
        yield *(found if (decisions != rival.new).any() else [np.nan] * 3), regret


def report(about, results):
    """One row for each method, from results shaped (runs, methods, rivals, figures)."""
    regrets = 100 * results[:, :, 0, 3]
    for at, label in enumerate(METHODS):
        covered, below, widths, _ = np.moveaxis(results[:, at], 2, 0)
        change = regrets[:, at] - regrets[:, 0]
        cells = [
            f"{np.isfinite(covered).sum():,}",
            *(f"{100 * np.nanmean(rates):.1f}" for rates in (covered, *covered.T, below)),
            f"{np.nanmedian(widths):.2f}",
            f"{regrets[:, at].mean():.1f}",
            f"{change.mean():+.1f} ± {change.std(ddof=1) / len(change) ** 0.5:.1f}" if change.any() else "",
        ]
        print(f"| {about * (at == 0)} | {label} | {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("worlds", nargs="*", default=list(WORLDS))
    parser.add_argument("--runs", type=int, default=300)
    arguments = parser.parse_args()
    rates = "Covered, % | Over no one | Over everyone | Overstated, %"
    print(f"| World | Method | Intervals | {rates} | Width | Regret | Change |\n" + "|---" * 10 + "|")
    for name in arguments.worlds:
        runs = (Run(WORLDS[name], FIRST_SEED + index) for index in range(arguments.runs))
        results = [[list(judge(run, *method)) for method in METHODS.values()] for run in runs]
        report(WORLDS[name].about, np.array(results, np.float64))
    print("\nWidth is the median, in dollars a customer. Regret is in cents; ± is one standard error.")


if __name__ == "__main__":
    main()
