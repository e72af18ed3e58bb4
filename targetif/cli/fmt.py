"""`targetif fmt`"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from targetif.analysis.files import format_files
from targetif.report.console import say_json
from targetif.report.review import show_formatting, status


def run(*paths: Annotated[Path, Parameter(required=True)], check: bool = False, json: bool = False) -> int:
    """Rewrite policies in the canonical wording and layout. Comments stay, and the meaning cannot change.

    Example: targetif fmt policies/ --check

    Parameters
    ----------
    paths
        Policy files, or folders to search for them.
    check
        Write nothing. Exit with status 1 if a file would change.
    json
        Print one JSON document.
    """
    batch = format_files(paths, check=check)
    ok = not (check and any(file.changed for file in batch.results))
    if json:
        files = [vars(file) for file in batch.results]
        say_json({"ok": ok and not batch.problems, "files": files, "problems": batch.problems})
    else:
        show_formatting(batch.results, check=check)
    return status(batch.problems, ok=ok)
