"""`targetif evaluate`"""

from pathlib import Path
from typing import Literal

from targetif.cli.reporting import check_report, write_report
from targetif.cli.study import NO_OPTIONS, Study, open_study
from targetif.report.console import say_json


def run(
    policy: Path,
    data: Path,
    /,
    *,
    study: Study = NO_OPTIONS,
    scores: Literal["auto", "dr", "ipw"] = "auto",
    seed: int = 0,
    allow_unseen: bool = False,
    report: Path | None = None,
    json: bool = False,
) -> None:
    """Estimate what a policy earns per customer, against targeting no one and everyone, with 95% intervals.

    Example: targetif evaluate mail.policy test.csv --treatment mailed --outcome sales --margin 0.45 --cost 1

    Parameters
    ----------
    policy
        The policy file.
    data
        The experiment: CSV, Parquet or a folder of Parquet, of any size. Rows that the policy was not chosen
        on give a fair result.
    scores
        Doubly robust (dr, which auto means) or inverse propensity weighted (ipw).
    seed
        Decides the folds that the outcome models are fitted on, and a large file's sample.
    allow_unseen
        Go on when the policy names a value that the table seems to spell another way.
    report
        Also write one self-contained web page, such as report.html.
    json
        Print one JSON document.
    """
    inputs = (data, policy, *study.files)
    check_report(report, *inputs)
    from targetif.experiment import evaluate, experiment_for
    from targetif.policy import load
    from targetif.report.value import show_evaluation

    loaded = load(policy)
    with open_study(data, study) as (batches, options):
        experiment = experiment_for(loaded, batches, seed=seed, **options)
        evaluation = evaluate(loaded, experiment, scores=scores, seed=seed, allow_unseen=allow_unseen)
    if json:
        say_json(evaluation.to_dict())
    else:
        show_evaluation(evaluation)
    write_report(report, study, inputs, evaluation, experiment)
