"""`targetif check`"""

from pathlib import Path

from targetif.cli.reporting import check_report, write_report
from targetif.cli.study import NO_OPTIONS, Study, open_study
from targetif.report.console import say_json


def run(data: Path, /, *, study: Study = NO_OPTIONS, report: Path | None = None, json: bool = False) -> None:
    """Check that an experiment is sound: its rows, its arms, its columns and its outcome.

    Example: targetif check test.csv --treatment mailed --outcome sales --propensity 0.5

    Parameters
    ----------
    data
        The experiment, as CSV or Parquet.
    report
        Also write one self-contained web page, such as report.html.
    json
        Print one JSON document.
    """
    inputs = (data, *study.files)
    check_report(report, *inputs)
    from targetif.experiment import check, experiment_for
    from targetif.report.soundness import show_soundness

    with open_study(data, study) as (batches, options):
        experiment = experiment_for(None, batches, **options)
        soundness = check(experiment)
    if json:
        say_json(soundness.to_dict())
    else:
        show_soundness(soundness)
    write_report(report, study, inputs, soundness, experiment)
