"""`targetif uplift`"""

from ast import literal_eval
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from targetif.cli.reading import AS_FOUND
from targetif.cli.reporting import check_report, write_report
from targetif.cli.study import NO_OPTIONS, Study, open_experiment
from targetif.errors import UsageError
from targetif.files import refuse_overwrite
from targetif.report.console import complain, say_json


def run(
    data: Path,
    /,
    *,
    study: Study = NO_OPTIONS,
    learner: Literal["dr", "one-model", "two-model", "transformed-outcome"] = "dr",
    base: Literal["boosting", "xgboost", "forest", "linear"] = "boosting",
    settings: Annotated[tuple[str, ...], Parameter(name="--set", show_default=False)] = (),
    tune: bool = False,
    compare_learners: bool = False,
    threshold: float | None = None,
    rows: Annotated[tuple[int, ...], Parameter(name="--row", show_default=False)] = (),
    top: int = 8,
    refits: int | None = None,
    background: int = 100,
    clauses: int | None = None,
    holdout: float = 0.2,
    seed: int = 0,
    out: Path | None = None,
    report: Path | None = None,
    show_customers: bool = False,
    json: bool = False,
) -> None:
    """Fit a black-box uplift model, judge it on held-out rows, explain it, and project it to a sentence.

    Example: targetif uplift test.csv --treatment mailed --outcome bought --report uplift.html

    Parameters
    ----------
    data
        The experiment, with a row for each customer.
    learner
        How to learn the uplift. dr is the doubly robust learner.
    base
        The estimator that the learner fits. xgboost needs the extra "uplift".
    settings
        One of the base's settings, as NAME=VALUE, such as max_depth=5. Repeatable.
    tune
        Choose the base's settings by local search on cross-validated cumulative gain.
    compare_learners
        Also fit the other three learners, and judge all four on the holdout.
    threshold
        Persuadables have an uplift above this, and sleeping dogs below its negative. Default: 2% of the
        outcome's standard deviation or, if it is rare, a tenth of its mean.
    rows
        Explain this customer, counting from 1. Repeatable. Default: the holdout's highest and lowest uplift.
    top
        Work out dependence curves for this many of the most important columns.
    refits
        How many refitted models make the bands around those curves. Default: 20, or 10 for a large table.
    background
        How many training rows SHAP values are measured against.
    clauses
        The most clauses in the two sentences. Default: as many as pay, up to 5.
    holdout
        The share of rows that judge the model and take no part in fitting it.
    seed
        Decides the holdout, the folds and every sample.
    out
        Write every row to this file, with its uplift, group and decision.
    report
        Write the whole analysis, with its figures, to this .html file.
    show_customers
        Put the single customers' explanations, and so their rows, in the report.
    json
        Print one JSON document.
    """
    check_report(report, data, *study.files, out=out)
    if out is not None:
        refuse_overwrite(out, data, *study.files)
        if data.is_fifo():
            raise UsageError("--out reads the table a second time, so name a file, not a pipe.")
    if show_customers and report is None:
        raise UsageError("--show-customers changes only the page. Add --report FILE.html.")
    from targetif.report.uplift.terminal import show_uplift
    from targetif.uplift import model_uplift
    from targetif.uplift.output import check_output

    with open_experiment(data, study) as experiment:
        if out is not None:
            check_output(out, experiment.table)
        result = model_uplift(
            experiment,
            learner=learner,
            base=base,
            settings=dict(map(_setting, settings)),
            tune=tune,
            compare_learners=compare_learners,
            threshold=threshold,
            rows=rows,
            top=top,
            refits=refits,
            background=background,
            clauses=clauses,
            holdout=holdout,
            seed=seed,
        )
    try:
        if json:
            say_json(result.to_dict())
        else:
            show_uplift(result)
    finally:
        # Printing comes first so that a failed save loses nothing; nor may a closed pipe lose the files.
        inputs = (data, *study.files)
        write_report(report, study, inputs, result, result.experiment, show_customers=show_customers)
        if out is not None:
            reading = {name: study.options().get(name) for name in vars(AS_FOUND)}
            complain("\n".join([*result.write(data, out, **reading), f"Saved {out}"]))


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = map(str.strip, text.partition("="))
    if not equals:
        raise UsageError(f"--set takes NAME=VALUE, such as max_depth=5, not {text!r}.")
    try:
        return name, literal_eval(value.capitalize() if value.isalpha() else value)
    except (ValueError, SyntaxError):
        return name, value
