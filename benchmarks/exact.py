"""Exact search beside pystreed, the fastest exact peer that we know of, on the same input in one run.

Usage: python benchmarks/exact.py [three] [four] [five] [limits] [--sparse] [--no-peer] [--pause]

Each measurement has a process to itself, for its peak memory, which includes the input. Our time is the
median of `best_sentence` on a bare Boolean matrix with compiled kernels. The peer has one thread, and its
time is the processor time of `fit`, which a busy machine cannot inflate much.
"""

import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from itertools import product

import numpy as np
from clauses import PAPER_COLUMNS, PAPER_ROWS, clause_matrix, gains

PAPER = (PAPER_ROWS, PAPER_COLUMNS)
BOTH = ("sparse", "dense")
# Rows and columns (three clauses each), kinds of clause, our clauses, and the peer's nodes.
JOBS = {
    "three": [(PAPER, BOTH, 3, 3)],
    "four": [((50_000, 30), ("sparse",), 4, 4), (PAPER, ("sparse",), 4, 3)],
    "five": [((64_000, 20), ("sparse",), 5, 4)],
}


def problem(size, kind, gain_kind):
    clauses = clause_matrix(kind, *size)
    return clauses, gains(gain_kind, clauses)


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def timed(work):
    """The result, and the median seconds of up to seven runs or about five seconds."""
    seconds = []
    while len(seconds) < 7 and sum(seconds) < 5:
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return result, float(np.median(seconds))


def ours(case, length):
    from targetif.search import best_sentence

    clauses, row_gains = problem(*case)
    best_sentence(clauses[:999, :9], row_gains[:999], length, "exact", device="cpu")
    found, seconds = timed(lambda: best_sentence(clauses, row_gains, length, "exact", device="cpu"))
    alone, one_thread = timed(
        lambda: best_sentence(clauses, row_gains, length, "exact", device="cpu", threads=1)
    )
    if not found.proven_optimal or alone != found:
        sys.exit(f"{case}: one thread found {alone}, and all threads found {found}")
    return seconds, one_thread, peak_megabytes()


def and_or_optimum(case, length):
    from targetif.search import best_sentence

    return best_sentence(*problem(*case), length, "exact", ("and", "or"), device="cpu").value


def peer(case, nodes):
    from pystreed import STreeDInstanceCostSensitiveClassifier

    clauses, row_gains = problem(*case)
    features, costs = clauses.astype(np.int32), np.c_[np.maximum(row_gains, 0), np.maximum(-row_gains, 0)]
    tree = STreeDInstanceCostSensitiveClassifier(max_depth=nodes, max_num_nodes=nodes, time_limit=7200)
    start = time.process_time()
    tree.fit(features, costs)
    seconds = time.process_time() - start
    if not tree.fit_result.is_optimal():
        sys.exit(f"{case}: the peer did not finish")
    return seconds, peak_megabytes(), float(row_gains @ tree.predict(features))


@cache
def isolated(work, *arguments):
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def against_the_peer(jobs, with_peer):
    runs = [
        ((size, kind, gain_kind), length, nodes)
        for job in jobs
        for size, kinds, length, nodes in JOBS[job]
        for kind, gain_kind in product(kinds, ("ipw", "distinct"))
        if kind == "sparse" or "--sparse" not in sys.argv
    ]
    for case, _, nodes in runs if with_peer else ():
        print(f"{case}, peer with {nodes} nodes: {isolated(peer, case, nodes)[0]:.0f} s", file=sys.stderr)
    if "--pause" in sys.argv:
        input("The peer is done. Press Enter when the machine is idle.\n")
    for case, length, _ in runs:
        print(f"{case}, {length} clauses: {isolated(ours, case, length)[0]:.3f} s", file=sys.stderr)
    if not with_peer:
        return
    print(
        "| Input | Clauses | Seconds | One thread | MB | Peer's nodes | Seconds | MB | Ratio | One thread |"
    )
    print("|---" * 10 + "|")
    for case, length, nodes in runs:
        ((rows, columns), kind, gain_kind), (seconds, alone, memory) = case, isolated(ours, case, length)
        their_seconds, their_memory, tree_value = isolated(peer, case, nodes)
        # A tree of so many nodes holds every and/or sentence of that length.
        if isolated(and_or_optimum, case, nodes) > tree_value * (1 + 1e-9):
            sys.exit(f"{case}: an and/or sentence beats the optimal tree")
        print(
            f"| {rows:,} x {3 * columns}, {kind}, {gain_kind} | {length} | {seconds:.3g} | {alone:.3g} | "
            f"{memory:,.0f} | {nodes} | {their_seconds:.0f} | {their_memory:,.0f} | "
            f"{their_seconds / seconds:,.1f}x | {their_seconds / alone:,.1f}x |",
            flush=True,
        )


def cost_of_a_limit():
    from targetif.search import Limit, best_sentence

    print("| Input | Clauses | Seconds | At most 5% treated | At least 80% treated |\n" + "|---" * 5 + "|")
    shapes = [
        (PAPER, "sparse", 3),
        (PAPER, "dense", 3),
        ((50_000, 30), "sparse", 4),
        ((64_000, 20), "sparse", 5),
    ]
    for (size, kind, length), gain_kind in product(shapes, ("ipw", "distinct")):
        clauses, row_gains = problem(size, kind, gain_kind)
        limits = [[], [Limit("most", high=0.05 * size[0])], [Limit("least", low=0.8 * size[0])]]
        free, *limited = (
            timed(lambda it=it, a=(clauses, row_gains, length): best_sentence(*a, "exact", limits=it))[1]
            for it in limits
        )
        ratios = " | ".join(f"{seconds / free:.1f}x" for seconds in limited)
        print(
            f"| {size[0]:,} x {3 * size[1]}, {kind}, {gain_kind} | {length} | {free:.3g} | {ratios} |",
            flush=True,
        )


if __name__ == "__main__":
    wanted = [word for word in sys.argv[1:] if not word.startswith("--")] or [*JOBS, "limits"]
    # A child starts with its parent's peak memory, so the parent stays small.
    if "limits" in wanted:
        isolated(cost_of_a_limit)
    if jobs := [job for job in wanted if job in JOBS]:
        against_the_peer(jobs, "--no-peer" not in sys.argv)
