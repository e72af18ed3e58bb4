"""`targetif lint`"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from targetif.analysis.files import lint_files
from targetif.cli.reading import AS_FOUND, Reading
from targetif.report.console import say_json
from targetif.report.review import show_lint, status


def run(
    *paths: Annotated[Path, Parameter(required=True)],
    data: Path | None = None,
    protected: list[str] | None = None,
    as_of: str | None = None,
    fix: bool = False,
    strict: bool = False,
    json: bool = False,
    reading: Reading = AS_FOUND,
) -> int:
    """Find mistakes in policies. Exit status 1 if there is an error.

    Example: targetif lint policies/ --data customers.csv --protected gender,age

    Parameters
    ----------
    paths
        Policy files, or folders to search for them.
    data
        A table to check columns, types, values and blanks against.
    protected
        Columns that no policy may use, with commas between them. Shell-style patterns work.
    as_of
        The day that "within the last" counts back from in the data. Default: today.
    fix
        Remove redundant clauses and unused definitions. No decision changes.
    strict
        Exit with status 1 on warnings too.
    json
        Print one JSON document.
    """
    table = reading.batches(data) if data else None
    batch = lint_files(paths, data=table, protected=protected or (), as_of=as_of, fix=fix)
    ok = all(not report.findings if strict else report.ok for report in batch.results)
    if json:
        files = [report.to_dict() for report in batch.results]
        say_json({"ok": ok and not batch.problems, "files": files, "problems": batch.problems})
    else:
        show_lint(batch.results)
    return status(batch.problems, ok=ok)
