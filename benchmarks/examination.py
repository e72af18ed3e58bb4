"""How often the examination stops a mistake, how often it stops a sound experiment, and what it costs.

python benchmarks/examination.py mistakes [--forms 20] [--seed 100000] [--only WORDS ...]
python benchmarks/examination.py sound [--scale 1]
python benchmarks/examination.py time
"""

import argparse
import time
from collections import Counter
from contextlib import contextmanager

import numpy as np
import pandas as pd
from mistakes import MISTAKES, ROLES, sources, trial

import targetif
from targetif.experiment import DesignError, Experiment, policy_value, split, stop_on_leaks
from targetif.experiment.retailer import simulate_retailer
from targetif.progress import listening
from targetif.search.options import SearchOptions
from targetif.search.selection import choose, fit
from targetif.search.training import decide, train

RUNS, CLAUSES = 5, 2


def unexamined(table, options):
    """The sentence and holdout of a search that trusts the table, and takes 0 or no for the control."""
    barred = [options.get(name) for name in ("ignore", "protected", "treatment", "outcome")]
    named = options.get("features") or [it for it in table if it not in barred and it != "customer_id"]
    trusting = {"features": named, "ignore": [it for it in table if it not in named], "protected": None}
    rows = Experiment(table, **options | trusting, control=0)
    training, holdout = split(rows)
    learned = train(training, rows, steering := SearchOptions(clauses=CLAUSES))
    policy = learned.policy(fit(learned, choose(learned, steering), steering).sentence)
    return policy, policy_value(decide(policy, holdout), learned.scores.on(holdout))


def error(found, sound, policy, value):
    """How far the reported gain is from the truth, as a share of the way to its interval's end."""
    extra = {name: np.resize(found[name].to_numpy(), len(sound.population)) for name in policy.columns}
    # A column that the mistake added tells nothing of the effect, so any rows of it will do.
    targeted = (
        policy.mask(extra | {name: it for name, it in sound.population.items() if name in extra})
        if extra
        else (np.full(len(sound.population), value.share > 0))
    )
    gain, rival = (value.gain_over_nobody, 0) if value.share else (value.gain_over_everyone, 1)
    truth = np.mean(sound.gains * (targeted - np.float64(rival)))
    return (truth - gain.estimate) / max(
        abs((gain.high if truth > gain.estimate else gain.low) - gain.estimate), 1e-12
    )


def one_form(mistake, seed):
    """Whether this form matters, and for each run whether it was stopped, right or wrong."""
    draw, errors, runs = np.random.default_rng([seed, 0]), [], []
    source, rows = draw.choice(sources()), int(draw.choice([8000, 20_000, 60_000]))
    for run in range(RUNS):
        sound = trial(source, seed * RUNS + run, rows)
        table, options = mistake(
            sound.table, np.random.default_rng([seed, 1]), np.random.default_rng([seed, 2, run])
        )
        runs.append((table, sound.options | options, sound))
        try:
            errors.append(error(table, sound, *unexamined(*runs[-1][:2])))
        except targetif.TargetifError:
            return None
    if np.sqrt(np.mean(np.square(errors))) <= 1:
        return None
    outcomes = Counter()
    for table, options, sound in runs:
        try:
            result = targetif.find_policy(Experiment(table, **options), clauses=CLAUSES)
            outcomes[
                "right" if abs(error(table, sound, result.policy, result.holdout)) <= 1 else "wrong"
            ] += 1
        except targetif.TargetifError:
            outcomes["stopped"] += 1
    return (
        outcomes,
        f"{seed} {source} {len(table)} {[it for it in table if it not in sound.table]} {list(options)[4:]}",
    )


def mistakes(given):
    print("| Mistake | Forms that matter | Runs | Stopped | Right | Either, % |\n" + "|---" * 6 + "|")
    total, mattering = Counter(), 0

    def row(name, forms, tried, counts):
        either = f"{100 * (1 - counts['wrong'] / counts.total()):.0f}" if counts else ""
        cells = f"{forms} of {tried} | {counts.total()} | {counts['stopped']} | {counts['right']} | {either}"
        print(f"| {name} | {cells} |", flush=True)

    chosen = {name: it for name, it in MISTAKES.items() if any(word in name for word in given.words or [""])}
    for name, mistake in chosen.items():
        first = given.seed + 100 * list(MISTAKES).index(name)
        forms = list(filter(None, (one_form(mistake, seed) for seed in range(first, first + given.forms))))
        counts = sum((outcomes for outcomes, _ in forms), Counter())
        row(name, len(forms), given.forms, counts)
        for outcomes, about in forms if given.words else ():
            if outcomes["wrong"]:
                print("   ", about, dict(outcomes))
        total, mattering = total + counts, mattering + len(forms)
    row("**All**", mattering, given.forms * len(chosen), total)


def sound_table(seed, rows, columns):
    """Awkward columns that all came first, an id, a second outcome, and any of four designs and outcomes."""
    random = np.random.default_rng(seed)
    design, share = (
        random.choice(["plain", "strata", "cluster", "sorted"]),
        random.choice([0.5, 0.5, 0.7, 0.8]),
    )
    unit = random.integers(rows // 4, size=rows) if design == "cluster" else np.arange(rows)
    activity, region = random.normal(size=rows).astype(np.float32), random.integers(4, size=rows)
    makers = [
        lambda z: z.round(2),
        lambda z: z > random.uniform(1.5, 3),
        lambda z: (z > 1) * np.exp(2 * z).round(2),
        lambda z: pd.Categorical.from_codes(random.zipf(1.6, rows) % 40, [f"kind {it}" for it in range(40)]),
        lambda z: np.where(random.random(rows) < 0.3, np.nan, np.floor(np.exp(z))),
    ]
    features = {
        f"x{at}": makers[at % 5](0.5 * activity + 0.87 * random.standard_normal(rows, np.float32))
        for at in range(columns)
    }
    treated = random.random(rows)[unit] < (np.where(region < 2, share, 0.3) if design == "strata" else share)
    lift = treated * random.choice([0, 0.2, 0.5]) * (activity > random.choice([-9, 0]))
    visit = random.logistic(size=rows) < activity + lift + 0.2 * region - 1
    bought = visit & (random.random(rows) < 0.3)
    outcome = [
        bought * 1,
        (bought * random.lognormal(4, random.uniform(0.5, 1.6), rows)).round(2),
        (50 + 3 * activity + 2 * lift + 4 * random.standard_t(5, rows)).round(2),
        random.poisson(np.exp(0.5 * activity + 0.3 * lift)),
    ][random.integers(4)]
    others = {"customer_id": np.arange(rows), "treated": treated, "outcome": outcome, "visit": visit}
    table = pd.DataFrame(
        features | others | {"strata": {"region": region}, "cluster": {"home": unit}}.get(design, {})
    )
    if design == "sorted":
        table = table.sort_values(random.choice([*ROLES, "visit", "x0"]))
    options = {"strata": {"strata": "region"}, "cluster": {"cluster": "home"}}.get(design, {})
    return table, options | {"treatment": "treated", "outcome": "outcome"}, list(features)


def stops(job):
    try:
        job()
    except DesignError as stop:
        return stop.findings[0].problem[:60]
    return None


def sound(given):
    print("| Sound experiments, features named | Runs | Stopped |\n|---|---|---|")
    shapes = [
        (500, 5, 1500),
        (500, 500, 200),
        (5000, 50, 800),
        (2000, 5000, 40),
        (100_000, 20, 120),
        (5_000_000, 5, 4),
    ]
    causes, total = Counter(), 0
    for rows, columns, runs in shapes:
        found = Counter()
        for seed in range(given.seed, given.seed + (runs := max(int(runs * given.scale), 1))):
            table, options, features = sound_table([seed, rows, columns], rows, columns)
            found[stops(lambda: stop_on_leaks(Experiment(table, features=features, **options)))] += 1  # noqa: B023
        print(f"| {rows:,} rows, {columns:,} columns | {runs:,} | {runs - found.pop(None, 0)} |", flush=True)
        causes, total = causes + found, total + runs
    print(f"| **All** | {total:,} | {causes.total()} ({causes.total() / total:.2%}) |\n")
    print(*(f"{count} {cause}" for cause, count in causes.most_common()), sep="\n")

    print("\n| Whole searches | Runs | Stopped, features named | Stopped, unnamed |\n" + "|---" * 4 + "|")
    for source in sources():
        counts = Counter()
        for seed in range(given.seed, given.seed + (runs := max(int(10 * given.scale), 1))):
            table, _, _, options = trial(source, seed, 20_000)
            for named in (True, False):
                rows = Experiment(
                    table, features=[it for it in table if it not in ROLES] if named else None, **options
                )
                counts[named] += bool(stops(lambda: targetif.find_policy(rows, clauses=CLAUSES)))  # noqa: B023
        print(f"| {source} | {runs} | {counts[True]} | {counts[False]} |", flush=True)


def cost(given):
    print("| Rows | Columns | Search without it, s | Examination, s | Added, % |\n" + "|---" * 5 + "|")
    for rows, columns in [(2000, 10), (8000, 20), (60_000, 12), (176_961, 150), (1_000_000, 30)]:
        retailer, times = simulate_retailer(rows, columns, given.seed), []
        for _ in range(4):
            rows_, seconds = retailer.experiment(), Counter()
            start = time.perf_counter()
            with listening(timing(seconds)):
                targetif.find_policy(rows_)
            examining = seconds["Examining the experiment"]
            times.append((time.perf_counter() - start - examining, examining))
        search, examining = np.min(times, axis=0)
        print(
            f"| {rows:,} | {columns} | {search:.2f} | {examining:.3f} | {100 * examining / search:.0f} |",
            flush=True,
        )


def timing(seconds):
    @contextmanager
    def timed(name, total):
        start = time.perf_counter()
        yield lambda steps: None
        seconds[name] += time.perf_counter() - start

    return timed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["mistakes", "sound", "time"])
    parser.add_argument(
        "--only", dest="words", nargs="*", help="only the mistakes with these words, and their wrong runs"
    )
    parser.add_argument("--forms", type=int, default=20)
    parser.add_argument("--seed", type=int, default=100_000)
    parser.add_argument("--scale", type=float, default=1)
    given = parser.parse_args()
    {"mistakes": mistakes, "sound": sound, "time": cost}[given.part](given)


if __name__ == "__main__":
    main()
