"""The Hillstrom study of the chapter "Uplift Modeling: eXplainable predictions for optimized marketing
campaigns" (Ludziejewski, Tomaszewska and Zalewska), with each of its findings put to a test.

    python examples/hillstrom_uplift.py hillstrom.csv [--report study.html] [--rows 8000]

The data is Kevin Hillstrom's, from the MineThatData E-Mail Analytics Challenge (2008); `targetif fetch
hillstrom` downloads it. The models need the extra "uplift". docs/uplift.md lists the verdicts on all rows.
"""

import argparse

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from targetif import Experiment, model_uplift
from targetif.experiment import Estimate, average_gain
from targetif.report.uplift.page import uplift_page
from targetif.report.uplift.terminal import show_uplift
from targetif.uplift import Sample, fit_learner, make_base, measure_fit
from targetif.uplift.dependence import homogeneity

NONE, MENS, WOMENS = "No E-Mail", "Mens E-Mail", "Womens E-Mail"
STUDY = {"treatment": "segment", "outcome": "visit", "ignore": "conversion,spend,history_segment"}
# The defaults of the XGBoost of the chapter's day.
OLD_DEFAULTS = {"tree_method": "exact", "base_score": 0.5}
# The chapter's text gives three settings. These are all those in its authors' code.
ROBUST = OLD_DEFAULTS | {"max_depth": 5, "learning_rate": 0.747, "n_estimators": 12, "gamma": 0.053}
ROBUST |= {"colsample_bytree": 0.25, "subsample": 0.775, "min_child_weight": 0.319}
OVERFITTED = OLD_DEFAULTS | {"max_depth": 13, "learning_rate": 0.1, "n_estimators": 100, "gamma": 0.1}


def any_email(table):
    return Experiment(table, control=NONE, treated=[MENS, WOMENS], **STUDY)


def table_row(experiment, name, settings, split=42, seed=0):
    """A row of the chapter's Table 5.1. Its own split is 42."""
    train, valid = train_test_split(
        np.arange(len(experiment)), test_size=0.2, stratify=experiment.outcome, random_state=split
    )
    rows = experiment.take(train)
    # Deep trees meet many ties, which XGBoost breaks by the order of the columns.
    rows.features = ("recency", "history", "mens", "womens", "zip_code", "newbie", "channel")
    training = Sample.of(rows)
    base = make_base("xgboost", settings, classify=True, rows=len(train), seed=0)
    model = fit_learner("one-model", base, training, seed)
    return measure_fit(name, settings, model, training, training.on(experiment.take(valid)))


def judge(claim, evidence):
    """A claim that some amount is positive."""
    verdict = "holds" if evidence.low > 0 else "is wrong" if evidence.high < 0 else "is not supported"
    return claim, verdict, str(evidence)


def extra_effect(experiment, members):
    """How much more the e-mail moves these customers than the rest. No model is involved."""
    inside, outside = (average_gain(experiment.take(np.asarray(it))) for it in (members, ~members))
    estimate = inside.estimate - outside.estimate
    reach = np.hypot(inside.high - inside.low, outside.high - outside.low) / 2
    return Estimate(estimate, estimate - reach, estimate + reach)


def findings_on_customers(table, experiment):
    """The chapter read these off its model's plots. Here they face the randomized arms themselves."""
    rate = table.conversion.mean()
    yield "9% of customers buy", "holds" if abs(rate - 0.09) < 0.01 else "is wrong", f"{rate:.1%} do"
    for claim, members in {
        "Buyers of women's goods respond more": table.womens == 1,
        "Two months after a purchase is the sweet spot": table.recency == 2,
        "Uplift peaks at a history of about $230": table.history.between(200, 260),
        "Newcomers are harder to persuade": table.newbie == 0,
        "Rural customers are easier to persuade": table.zip_code == "Rural",
        "Web buyers respond more": table.channel == "Web",
    }.items():
        yield judge(claim, extra_effect(experiment, members))
    p_value = homogeneity(
        [average_gain(experiment.take(rows)) for rows in table.groupby("recency").indices.values()]
    )
    yield "Recency matters at all", "holds" if p_value < 0.05 else "is not supported", f"p = {p_value:.2f}"
    both = table[(table.mens == 1) & (table.womens == 1)]
    womens_over_mens = average_gain(Experiment(both, control=MENS, treated=WOMENS, **STUDY))
    yield judge("Buyers of both lines should get the women's e-mail", womens_over_mens)


def spread(gains, among):
    return (
        f"median {np.median(gains):.4f}, from {min(gains):.4f} to {max(gains):.4f} over {len(gains)} {among}"
    )


def findings_on_models(result, overfitted, by_seed, by_split):
    """The robust model samples rows and columns, so it is refitted on the chapter's split and on others."""
    accuracy = 1 - overfitted.valid_accuracy / overfitted.train_accuracy
    gain = 1 - overfitted.valid_gain / overfitted.train_gain
    evidence = f"accuracy falls {accuracy:.0%}, gain {gain:.0%}"
    yield "Accuracy hides overfitting", "holds" if gain > 5 * accuracy else "is not supported", evidence
    gains = [it.valid_gain for it in by_split]
    verdict = "holds" if np.quantile(gains, 0.1) > 0 else "is not supported"
    yield "The robust model beats a random ranking", verdict, spread(gains, "splits")
    for claim, printed, gains in (
        ("in training", 0.0398, [it.train_gain for it in by_seed]),
        ("in validation", 0.0425, [it.valid_gain for it in by_seed]),
    ):
        verdict = "holds" if min(gains) <= printed <= max(gains) else "is not supported"
        yield f"The robust model can score {printed} {claim}", verdict, spread(gains, "seeds")
    gaps = [it.train_gain - it.valid_gain for it in by_split]
    verdict = "is wrong" if min(gaps) > 0 else "holds"
    yield "The robust model scores alike in training and validation", verdict, spread(gaps, "splits' gaps")
    gap = max(it.gap for it in result.routes)
    yield "Both routes give the same SHAP values", "holds" if gap < 1e-6 else "is wrong", f"within {gap:.0e}"
    dogs, claim = result.predicted_dogs, "Some customers are sleeping dogs"
    yield judge(claim, -dogs.effect) if dogs.effect else (claim, "is not supported", f"{dogs.rows} predicted")


def study(table, splits=20, report=None, **options):
    """Print the study, and return each finding's verdict."""
    experiment = any_email(table)
    print("The chapter's model: one XGBoost classifier, with both e-mails pooled.\n")
    result = model_uplift(experiment, learner="one-model", base="xgboost", settings=ROBUST, **options)
    show_uplift(result)
    if report:
        uplift_page(result, show_customers=True).save(report)

    print("\nTable 5.1: train and valid accuracy, then train and valid normalized area.\n")
    overfitted = table_row(experiment, "Overfitted", OVERFITTED)
    robust = [table_row(experiment, "Robust", ROBUST, seed=seed) for seed in range(splits)]
    by_split = [table_row(experiment, "Robust", ROBUST, split, split) for split in range(splits)]
    for it, printed in (
        (overfitted, "0.8755 0.8473 0.7190 0.0204"),
        (robust[0], "0.8532 0.8532 0.0398 0.0425"),
    ):
        figures = it.train_accuracy, it.valid_accuracy, it.train_gain, it.valid_gain
        print(f"{it.name:<11}", *(f"{figure:.4f}" for figure in figures), f"  (the chapter: {printed})")

    print("\nIts future work: the best of all three arms for each customer.\n")
    arms = model_uplift(Experiment(table, control=NONE, **STUDY), **options | {"top": 0})
    print(arms.value, f"Projected: {arms.bridge.projected.sentence}", sep="\n")

    print("\nThe chapter's findings. Effects are in visits per customer, with 95% intervals.\n")
    findings = [
        *findings_on_models(result, overfitted, robust, by_split),
        *findings_on_customers(table, experiment),
    ]
    for claim, verdict, evidence in findings:
        print(f'"{claim}" {verdict}: {evidence}')
    return {claim: verdict for claim, verdict, _ in findings}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("--report", help="write the page of the chapter's model to this file")
    parser.add_argument("--rows", type=int, help="use only the first so many rows")
    arguments = parser.parse_args()
    study(pd.read_csv(arguments.data, nrows=arguments.rows), report=arguments.report)
