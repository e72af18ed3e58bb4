"""Regret in worlds that other people designed, beside that of two trees and two black boxes.

    python benchmarks/regret.py [--seeds 4] [--cache FOLDER] [--only targetif] [tuning | untuned | WORLD ...]

Every method learns from the same 80% of a world's rows, and is judged on new customers by their true gains.
Regret is 0 for perfect targeting, and 1 for the best blanket policy. The word `blanket` among the worlds
counts the blanket answers where no targeting can help. With no words, everything runs.
"""

import argparse
import json
from contextlib import suppress
from pathlib import Path

import numpy as np
import peers
import worlds
from published_worlds import SIGNALS, WORLDS

from targetif import find_policy
from targetif.experiment import DesignError, split

FIRST_REPORTED_SEED = 1000
TREES = {"optimal tree": peers.optimal_tree, "DRPolicyTree": peers.dr_policy_tree}
BLACK_BOXES = {"boosted learner": peers.boosted_learner, "causal forest": peers.causal_forest}
FLAT_WORLDS = [
    worlds.WORLDS["same_effect"],
    worlds.WORLDS["no_effect"],
    worlds.World("The same effect for all, continuous", 20_000, lambda c: c.continuous(0.6, 0.4, noise=5)),
    worlds.World("No effect, continuous", 20_000, lambda c: c.continuous(0, 0.2, noise=5)),
]


def actions(policy, table):
    """The number of the offer that a policy gives each row. A world's arms are named by their numbers."""
    return np.array([int(decision or 0) for decision in policy.decide(table).tolist()])


def sentence(training, table):
    policy = find_policy(training, holdout=0).policy
    return lambda new: actions(policy, new)


METHODS = {"targetif": sentence, **TREES, **BLACK_BOXES}
GROUPS = {"targetif": ["targetif"], "trees": list(TREES), "peers": [*TREES, *BLACK_BOXES]}


def training_rows(sample):
    """The 80% that every method learns from, as an experiment and as a table."""
    training, _ = split(sample.experiment())
    # A chance imbalance must not end a run of a world whose columns are all known to come first.
    training.before = training.features
    return training, {column: cells[training.source_rows] for column, cells in sample.table.items()}


def regrets(name, signal, seed, methods, cache=None):
    """One run of each method. With a `cache`, the peers' results are kept there."""
    path = cache and cache / f"{name}-{signal}-{seed}.json"
    found = json.loads(path.read_text()) if path and path.exists() else {}
    if waiting := [method for method in methods if method not in found]:
        trial = WORLDS[name].sample(seed, signal)
        training, table = training_rows(trial.sample)
        found |= {
            method: trial.regret(METHODS[method](training, table)(trial.new.table)) for method in waiting
        }
        if path and waiting != ["targetif"]:
            path.write_text(json.dumps({method: it for method, it in found.items() if method != "targetif"}))
    return [found[method] for method in methods]


def row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def heading(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


class Runs:
    """Regrets, as (seeds, worlds, signals, methods), with standard errors from resampling the seeds."""

    def __init__(self, values, methods):
        self.values, self.methods = values, methods

    def figure(self, statistic, worlds=slice(None), signals=slice(None), digits=3):
        """A statistic of each method's mean regrets, which it gets by name as (worlds, signals)."""
        values = self.values[:, worlds][:, :, signals]
        seeds, count = values.shape[:2]

        def of(runs):
            return statistic(dict(zip(self.methods, np.moveaxis(runs.mean(axis=0), 2, 0), strict=True)))

        if seeds == 1:
            return f"{of(values):.{digits}f}"
        draws = np.random.default_rng(0).integers(seeds, size=(1000, seeds, count))
        spread = np.std([of(values[draw, np.arange(count)]) for draw in draws]) * (seeds / (seeds - 1)) ** 0.5
        return f"{of(values):.{digits}f} ± {spread:.{digits}f}"

    def line(self, label, worlds, signal):
        """The mean regret of each method, and the geometric mean of ours over the better tree's."""
        part = worlds, [list(SIGNALS).index(signal)]
        cells = [self.figure(lambda means, name=name: means[name].mean(), *part) for name in self.methods]
        row(label, signal, *cells, self.figure(typical_ratio, *part, digits=2) if self.has(TREES) else "")

    def has(self, rivals):
        return {"targetif", *rivals} <= set(self.methods)


def ratios(means):
    """Each world's regret over its better tree's, both as the mean over signals.

    A regret below 0.01 counts as that, since a ratio near zero would decide a geometric mean.
    """
    tree = np.min([means[name] for name in TREES], axis=0)
    return means["targetif"].mean(axis=1).clip(min=0.01) / tree.mean(axis=1).clip(min=0.01)


def typical_ratio(means):
    return np.exp(np.log(ratios(means)).mean())


def report(runs, names):
    heading("World", "Signal", *runs.methods, "÷ better tree")
    for at, name in enumerate(names):
        for signal in SIGNALS:
            runs.line(WORLDS[name].about + " †" * (not WORLDS[name].tuning), [at], signal)
    halves = {
        label: half
        for label, tuning in (("Used in tuning", True), ("† Not used in tuning", False))
        if (half := [at for at, name in enumerate(names) if WORLDS[name].tuning == tuning])
    }
    for label, half in halves.items():
        for signal in SIGNALS:
            runs.line(f"**{label}**", half, signal)
    if runs.has(TREES):
        summarize(runs, halves)
    print(f"\nEach figure is from {len(runs.values)} seeds; ± is one standard error.")


def summarize(runs, halves):
    def line(label, statistic, **options):
        row(label, *(runs.figure(statistic, half, **options) for half in halves.values()))

    heading("targetif's regret", *halves)
    line("÷ the better tree's, geometric mean over worlds", typical_ratio, digits=2)
    line("÷ the better tree's, in the worst world", lambda means: ratios(means).max(), digits=2)
    for box in BLACK_BOXES if runs.has(BLACK_BOXES) else ():
        for at, signal in enumerate(SIGNALS):
            label = f"Less the {box}'s, {signal} signal"
            line(label, lambda means, box=box: np.mean(means["targetif"] - means[box]), signals=[at])


def report_blankets(seeds):
    heading("Where no targeting can help", "Runs", "Blanket answers, %")
    for world in FLAT_WORLDS:
        lengths = []
        for seed in seeds:
            with suppress(DesignError):  # The examination stops a sound experiment now and then.
                lengths.append(find_policy(training_rows(world.sample(seed))[0], holdout=0).clauses)
        share = np.mean(np.equal(lengths, 0))
        error = (share * (1 - share) / len(lengths)) ** 0.5
        row(world.about, str(len(lengths)), f"{100 * share:.0f} ± {100 * error:.0f}")


def chosen_worlds(words):
    for name, world in WORLDS.items():
        if name in words or ("tuning" if world.tuning else "untuned") in words:
            if world.absent:
                print(f"Skipping {name}: {world.absent}")
            else:
                yield name


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("worlds", nargs="*", default=(everything := ["tuning", "untuned", "blanket"]))
    parser.add_argument("--seeds", type=int, default=4)
    parser.add_argument("--blanket-seeds", type=int, default=40)
    parser.add_argument("--first-seed", type=int, default=FIRST_REPORTED_SEED)
    parser.add_argument("--cache", type=Path, help="a folder that keeps the peers' results between runs")
    parser.add_argument("--only", choices=GROUPS, action="append", help="run these methods alone; repeatable")
    arguments = parser.parse_args()
    if unknown := set(arguments.worlds) - {*everything, *WORLDS}:
        parser.error(f"no such world: {', '.join(sorted(unknown))}")
    if cache := arguments.cache:
        cache.mkdir(parents=True, exist_ok=True)
    methods = [name for name in METHODS if any(name in GROUPS[group] for group in arguments.only or GROUPS)]
    first = arguments.first_seed
    if names := list(chosen_worlds(arguments.worlds)):
        values = [
            [[regrets(name, signal, seed, methods, cache) for signal in SIGNALS] for name in names]
            for seed in range(first, first + arguments.seeds)
        ]
        report(Runs(np.array(values), methods), names)
    if "blanket" in arguments.worlds and "targetif" in methods:
        report_blankets(range(first, first + arguments.blanket_seeds))


if __name__ == "__main__":
    main()
