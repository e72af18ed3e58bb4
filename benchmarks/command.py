"""The whole `search` command at the size of the paper's data, beside EconML's DRPolicyTree.

    python benchmarks/command.py [--rows 176961] [--columns 150] [--times 10]
    python benchmarks/command.py --large

Each run is a new process that reads a Parquet file. A cold run has to compile its kernels.
"""

import argparse
import contextlib
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

STUDY = {"treatment": "mailed", "outcome": "sales", "margin": 0.45, "cost": 0.37}


def search(path):
    """Run the command, and give the seconds spent in each outermost progress stage."""
    from stages import time_stages

    import targetif.cli

    seconds = time_stages()
    with contextlib.redirect_stdout(sys.stderr):
        status = targetif.cli.execute(["search", path, *(f"--{key}={it}" for key, it in STUDY.items())])
    assert status == 0
    return seconds


def peer(path):
    """Fit the tree to the rows that the search trains on. Only the fit counts toward the ratio."""
    import econml.policy  # noqa: F401
    import pandas as pd
    from peers import dr_policy_tree

    from targetif.experiment import Experiment, split

    table = pd.read_parquet(path)
    training, _ = split(Experiment(table, **STUDY))
    table, start = table.iloc[training.source_rows], time.perf_counter()
    dr_policy_tree(training, table)
    return {"Fitting": time.perf_counter() - start}


def simulate(path, rows, columns):
    import pyarrow as pa
    import pyarrow.parquet

    from targetif.experiment.retailer import simulate_retailer

    pyarrow.parquet.write_table(pa.table(simulate_retailer(int(rows), int(columns)).table), path)
    return {}


def simulate_large(path, rows):
    """The retailer with 50 columns of doubles that never repeat, the most that a number can cost."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet

    from targetif.experiment.retailer import simulate_retailer

    def million(seed):
        table, random = simulate_retailer(1_000_000, 51, seed).table, np.random.default_rng(seed)
        numbers = [
            name for name, cells in table.items() if cells.dtype.kind in "if" and name not in STUDY.values()
        ]
        jittered = {name: table[name] + random.random(1_000_000) for name in numbers[:48]}
        return pa.table(jittered | {name: table[name] for name in ("mailed", "sales")})

    first = million(0)
    with pyarrow.parquet.ParquetWriter(path, first.schema, use_dictionary=False) as writer:
        for seed in range(int(rows) // 1_000_000):
            writer.write_table(million(seed) if seed else first)
    return {}


def large(folder):
    path = Path(folder, "experiment.parquet")
    measure(None, "simulate", path, 5000, 10, cache=folder)
    measure(None, "search", path, cache=folder)
    for rows in (1_000_000, 3_000_000, 10_000_000):
        measure(None, "simulate_large", path, rows, cache=folder)
        measure(f"{rows:,} x 50", "search", path, cache=folder)


def measure(label, job, *arguments, cache):
    """Run one job in a process of its own, and print its time, peak memory and stages."""
    command, start = [sys.executable, __file__, "--job", job, *map(str, arguments)], time.perf_counter()
    done = subprocess.run(
        command, env=os.environ | {"NUMBA_CACHE_DIR": cache}, capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(done.stderr)
    wall, (stages, peak) = time.perf_counter() - start, json.loads(done.stdout)
    if label:
        print(f"{label}: {wall:.1f} s, {peak / 1e9:.2f} GB")
        for name, seconds in (*stages.items(), ("Imports and the rest", wall - sum(stages.values()))):
            print(f"  {seconds:6.2f}  {name}", flush=True)
    return wall, stages


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=176_961)
    parser.add_argument("--columns", type=int, default=150)
    parser.add_argument("--times", type=int, default=10, help="also run on this many times the rows; 0 skips")
    parser.add_argument("--large", action="store_true", help="instead, 1 to 10 million rows of 50 columns")
    parser.add_argument("--job", nargs="+", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.job:
        stages = {it.__name__: it for it in (search, peer, simulate, simulate_large)}[options.job[0]](
            *options.job[1:]
        )
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        print(json.dumps([stages, peak]))
        return
    with tempfile.TemporaryDirectory() as folder:
        if options.large:
            large(folder)
            return
        path = Path(folder, "experiment.parquet")
        measure(None, "simulate", path, options.rows, options.columns, cache=folder)
        measure("targetif, cold", "search", path, cache=folder)
        ours, _ = measure("targetif, warm", "search", path, cache=folder)
        _, theirs = measure("DRPolicyTree", "peer", path, cache=folder)
        print(
            f"The whole warm command takes {ours / theirs['Fitting']:.2f}x the time of the peer's fit alone."
        )
        if options.times:
            measure(None, "simulate", path, options.times * options.rows, options.columns, cache=folder)
            larger, _ = measure(f"targetif, {options.times}x the rows", "search", path, cache=folder)
            print(f"{options.times}x the rows take {larger / ours:.1f}x the time.")


if __name__ == "__main__":
    main()
