"""`targetif search`"""

from pathlib import Path

from targetif.cli.reporting import check_report, write_report
from targetif.cli.steering import DEFAULTS, Steering
from targetif.cli.study import NO_OPTIONS, Study, open_experiment
from targetif.files import refuse_overwrite
from targetif.report.console import complain, say_json


def run(
    data: Path,
    /,
    *,
    study: Study = NO_OPTIONS,
    steering: Steering = DEFAULTS,
    out: Path | None = None,
    report: Path | None = None,
    json: bool = False,
) -> None:
    """Find the most profitable sentence in a randomized experiment, and what it earns on held-out rows.

    Example: targetif search test.csv --treatment mailed --outcome sales --margin 0.45 --cost 1

    Parameters
    ----------
    data
        The experiment, with a row for each customer.
    out
        Save the policy in this file.
    report
        Also write one self-contained web page, such as report.html.
    json
        Print one JSON document.
    """
    inputs = (data, *study.files, *steering.files)
    if out is not None:
        refuse_overwrite(out, *inputs)
    check_report(report, *inputs, out=out)
    from targetif.report.search import show_search
    from targetif.search.find import find_policy

    with open_experiment(data, study) as experiment:
        result = find_policy(experiment, announce=complain, **steering.keywords())
    try:
        if json:
            say_json(result.to_dict())
        else:
            show_search(result)
    finally:
        # Printing comes first so that a failed save loses nothing; nor may a closed pipe lose the file.
        if out is not None:
            result.policy.save(out)
            complain(f"Saved {out}")
        write_report(report, study, inputs, result, experiment)
