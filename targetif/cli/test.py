"""`targetif test`"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from targetif.analysis.files import run_example_files
from targetif.report.console import say, say_json
from targetif.report.review import status


def run(
    *paths: Annotated[Path, Parameter(required=True)], as_of: str | None = None, json: bool = False
) -> int:
    """Run the Example statements in policies. Exit status 1 if one fails.

    Example: targetif test holiday.policy

    Parameters
    ----------
    paths
        Policy files, or folders to search for them.
    as_of
        The day that "within the last" counts back from. Default: today.
    json
        Print one JSON document.
    """
    batch = run_example_files(paths, as_of=as_of)
    ok = all(report.ok for report in batch.results)
    if json:
        files = [report.to_dict() for report in batch.results]
        say_json({"ok": ok and not batch.problems, "files": files, "problems": batch.problems})
    else:
        for report in batch.results:
            say(str(report))
    return status(batch.problems, ok=ok)
