"""Uplift SHAP beside shap's KernelExplainer, the whole `uplift` command, and the chapter's overfitted row.

    python benchmarks/uplift.py [shap] [hillstrom] [wide] [table] [curve]

With no argument, all five run. TARGETIF_DATA names the folder that holds hillstrom.csv.gz.

Both explainers get the same model, rows and background, and play over the original columns. The error is the
root mean square distance from the exact values, as a share of those values' own size. The exact values come
from enumerating the model's own predictions on Hillstrom; on the wide table they are our leafwise values
(which the tests check against enumeration), or else 40 times as many sampled orders. XGBoost
predicts in single precision and we add its leaves in double, which alone makes a distance of about 1e-7.
"""

import contextlib
import io
import itertools
import os
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import shap
from stages import time_stages

import targetif.cli
from targetif.experiment import Experiment, split
from targetif.experiment.retailer import simulate_retailer
from targetif.uplift import Sample, fit_learner, gain_curve, make_base, shapley_values

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "examples"))
import hillstrom_uplift as chapter  # noqa: E402

HILLSTROM = Path(os.environ.get("TARGETIF_DATA", ROOT.parent / "shared" / "data"), "hillstrom.csv.gz")
BACKGROUND = 100


def timed(work, *arguments, **keywords):
    start = time.perf_counter()
    return work(*arguments, **keywords), time.perf_counter() - start


def kernel_explainer(model, rows, background):
    """shap sees one number for each column, which indexes the rows; its default Lasso would add error."""
    cells, sources = np.vstack([rows, background]), model.encoding.sources
    # Equal cells share an index, so that shap can skip a column that does not vary.
    indexes = np.empty((len(cells), len(model.encoding.columns)))
    for column in range(indexes.shape[1]):
        _, firsts, places = np.unique(cells[:, sources == column], True, True, axis=0)
        indexes[:, column] = firsts[places.ravel()]

    def uplift(hybrids):
        return model.effects(cells[hybrids.astype(np.intp)[:, sources], np.arange(len(sources))])[0]

    np.random.seed(0)
    explainer = shap.KernelExplainer(uplift, indexes[len(rows) :])
    return explainer.shap_values(indexes[: len(rows)], l1_reg=False, silent=True)


def race(name, experiment, learner, base, settings, compared):
    rows, holdout = split(experiment)
    training = Sample.of(rows)
    classify = learner != "dr" and set(rows.outcome) == {0, 1}
    model = fit_learner(
        learner, make_base(base, settings, classify=classify, rows=len(rows), seed=0), training
    )
    matrix, background = model.encode(holdout.table), training.matrix[:BACKGROUND]
    few = matrix[:compared]
    shapley_values(model, few[:1], background[:2])  # Loads the compiled kernels.
    ours, our_seconds = timed(shapley_values, model, few, background)
    theirs, their_seconds = timed(kernel_explainer, model, few, background)
    if len(ours.columns) <= 10:
        boxed = shapley_values(model, few, background, black_box=True)
        assert boxed.exact
        exact = boxed.direct
    else:
        exact = shapley_values(model, few, background, orders=40, seed=1).direct
    our_error, their_error = (
        np.linalg.norm(it - exact) / np.linalg.norm(exact) for it in (ours.direct, theirs)
    )
    _, all_seconds = timed(shapley_values, model, matrix, background)
    print(
        f"{name}, {len(few)} rows: {our_seconds:.3f} s against {their_seconds:.1f} s, "
        f"{their_seconds / our_seconds:,.0f}x; error {our_error:.1e} against {their_error:.1e}. "
        f"All {len(matrix):,} held-out rows: {all_seconds:.1f} s.",
        flush=True,
    )


def explainers():
    hillstrom = chapter.any_email(pd.read_csv(HILLSTROM))
    race("Hillstrom, default model", hillstrom, "dr", "boosting", {}, 1000)
    race("Hillstrom, the chapter's model", hillstrom, "one-model", "xgboost", chapter.ROBUST, 1000)
    retailer = simulate_retailer(20_000, 150)
    race("Simulated 20,000 x 150, default model", retailer.experiment(), "dr", "boosting", {}, 4)
    retailer.table["sales"] = retailer.table["sales"] > 0
    race("The same, one XGBoost classifier", retailer.experiment(), "one-model", "xgboost", {}, 4)


def command(name, *arguments):
    """Time the command in this process, with its report, and list its outermost stages."""
    seconds = time_stages()
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        status, wall = timed(targetif.cli.execute, ["uplift", *arguments, f"--report={folder}/uplift.html"])
    assert status == 0
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"{name}: {wall:.1f} s without imports; the process has reached {peak / 1e9:.2f} GB")
    for title, spent in seconds.most_common(6):
        print(f"  {spent:6.1f}  {title}", flush=True)


def hillstrom():
    study = "--treatment=segment", "--outcome=visit", "--ignore=conversion,spend", f"--control={chapter.NONE}"
    command("Hillstrom", str(HILLSTROM), *study, f"--treated={chapter.MENS}", f"--treated={chapter.WOMENS}")


def wide():
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/retailer.parquet"
        pd.DataFrame(simulate_retailer(176_961, 150).table).to_parquet(path)
        study = "--treatment=mailed", "--outcome=sales", "--margin=0.45", "--cost=0.37"
        command("Simulated 176,961 x 150", path, *study)


def table():
    fit = chapter.table_row(chapter.any_email(pd.read_csv(HILLSTROM)), "Overfitted", chapter.OVERFITTED)
    print(
        f"Overfitted row: accuracy {fit.train_accuracy:.4f} and {fit.valid_accuracy:.4f} (0.8755 and 0.8473 "
        f"in the chapter); normalized area {fit.train_gain:.4f} and {fit.valid_gain:.4f} (0.7190 and 0.0204)"
    )


def curve(runs=500):
    """How often, with no effect, a ranking is called reliably better or worse than chance."""
    for rows, share, knowledge in itertools.product((2000, 8000), (0.9, 0.5), (0, 0.7)):
        called = np.zeros(2)
        for seed in range(runs):
            random = np.random.default_rng(seed)
            table = {"x": random.normal(size=rows), "w": random.random(rows) < share}
            bought = random.random(rows) < 0.04 * np.exp(knowledge * table["x"])
            table["y"] = bought * random.lognormal(0, 1.1, rows)
            area = gain_curve(table["x"], Experiment(table, treatment="w", outcome="y"), draws=100).area
            called += area.low > 0, area.high < 0
        about = (
            f"{rows:,} rows, {share:.0%} treated, ranked {'by likely buyers' if knowledge else 'at random'}"
        )
        print(f"{about}: better {called[0] / runs:.1%}, worse {called[1] / runs:.1%}", flush=True)


if __name__ == "__main__":
    jobs = {"hillstrom": hillstrom, "table": table, "shap": explainers, "wide": wide, "curve": curve}
    if unknown := set(sys.argv[1:]) - set(jobs):
        sys.exit(f"No such benchmark: {', '.join(unknown)}\n\n{__doc__}")
    for job in sys.argv[1:] or jobs:
        jobs[job]()
