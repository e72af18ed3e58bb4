"""How often the holdout's 95% intervals cover the true gain of the sentence that a search ships.

python benchmarks/intervals.py [--runs 400] [WORLD ...]
"""

import argparse
from functools import partial

import numpy as np
import pandas as pd
from worlds import WORLDS, Sample, World

from targetif.experiment import policy_value, split
from targetif.search.options import SearchOptions
from targetif.search.selection import choose, fit
from targetif.search.training import decide, train

FIRST_SEED = 10_000
MOST_ROWS, MOST_COLUMNS, NEW_CUSTOMERS = 10_000, 12, 30_000
ROLES = {"treatment": "treated", "outcome": "outcome"}
OPTIONS = SearchOptions(clauses=2)


def rare_and_lopsided(c):
    before = c.chance(0.03)
    return c.revenue(before, before * np.where(c.sentence(), 1.8, 1.0), cost=0.45, share=0.9)


def in_blocks(size, c):
    """Half of each block is treated, and the blocks' levels differ by far more than the effect."""
    block, effect = np.arange(c.rows) // size, np.where(c.sentence(), 1.6, 0.1)
    treated = c.random.permuted(np.resize(np.arange(size) % 2, (c.rows // size, size)), axis=1).ravel()
    outcome = c.level() + c.random.normal(0, 12, block[-1] + 1)[block] + treated * effect
    table = c.table | {"block": block, "treated": treated, "outcome": outcome + c.random.normal(0, 4, c.rows)}
    return Sample(table, effect - 0.6, ROLES | {"margin": 1, "cost": 0.6, "strata": "block"})


def counted(c):
    """Three coarse columns, so that a table of counts is short. `run` collapses it."""
    c.table = {f"x{at}": np.digitize(c.z[at], [-0.8, 0, 0.8]) for at in range(3)}
    before = 0.06 + 0.02 * c.table["x2"]
    return c.conversion(before, before + 0.06 * ((c.table["x0"] > 1) & (c.table["x1"] < 3)), cost=0.8)


def collapsed(sample):
    counts = pd.DataFrame(sample.table).value_counts().reset_index()
    return Sample(counts, None, sample.options | {"weight": "count", "weight_kind": "counts"})


# With so few columns, the wide world would only repeat the conversion world.
CASES = {name: world for name, world in WORLDS.items() if name != "wide"}
CASES["rare_and_lopsided"] = World("Rare, skewed revenue, 90% treated", MOST_ROWS, rare_and_lopsided)
CASES["strata"] = World("500 strata of 20", MOST_ROWS, partial(in_blocks, 20))
CASES["pairs"] = World("Matched pairs", MOST_ROWS, partial(in_blocks, 2))
CASES["counts"] = World("A table of counts", MOST_ROWS, counted)


def run(world, seed):
    """For the gains over no one and over everyone: covered or not, and the width over a normal interval's.

    These are the steps of `find_policy` that decide its headline. A blanket policy's gain over itself is
    exactly zero, which any interval covers, so that is left out as NaN.
    """
    world = world._replace(rows=min(world.rows, MOST_ROWS), columns=min(world.columns, MOST_COLUMNS))
    sample, new = world.sample(seed), world.sample(seed, NEW_CUSTOMERS, fresh=True)
    experiment = (collapsed(sample) if world.build is counted else sample).experiment()
    rows, holdout = split(experiment)
    training = train(rows, experiment, OPTIONS)
    policy = training.policy(fit(training, choose(training, OPTIONS), OPTIONS).sentence)
    scores, decisions, later = training.scores.on(holdout), decide(policy, holdout), policy.mask(new.table)
    value, results = policy_value(decisions, scores), []
    for gain, rival in ((value.gain_over_nobody, 0), (value.gain_over_everyone, 1)):
        terms = scores.gains * (decisions - rival)
        truth, width = np.mean(new.gains * (later - rival)), gain.high - gain.low
        normal_width = 2 * 1.96 * terms.std(ddof=1) / len(terms) ** 0.5
        found = (
            gain.low <= truth <= gain.high,
            abs(gain.estimate - truth) <= normal_width / 2,
            width,
            normal_width,
        )
        results.append(found if (later != rival).any() else (np.nan,) * 4)
    return results


def summary(label, results):
    covered, plainly, widths, normal_widths = np.moveaxis(results, 2, 0)
    cells = [f"{100 * np.nanmean(it):.1f}" for it in (covered, *covered.T, plainly)]
    width = f"{np.nanmedian(widths):.2f} | {np.nanmedian(widths / normal_widths):.2f}"
    print(f"| {label} | {np.isfinite(covered).sum():,} | {' | '.join(cells)} | {width} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("worlds", nargs="*", default=list(CASES))
    parser.add_argument("--runs", type=int, default=400)
    arguments = parser.parse_args()
    print("| World | Intervals | Covered, % | Over no one | Over everyone | Normal, % | Width | ÷ normal |")
    print("|---" * 8 + "|")
    everything = []
    for name in arguments.worlds:
        results = [run(CASES[name], FIRST_SEED + index) for index in range(arguments.runs)]
        summary(CASES[name].about, np.array(results, np.float64))
        everything += results
    summary("**All**", np.array(everything, np.float64))


if __name__ == "__main__":
    main()
