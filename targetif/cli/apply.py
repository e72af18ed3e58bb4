"""`targetif apply`"""

from dataclasses import asdict
from pathlib import Path

from targetif.cli.reading import AS_FOUND, Reading
from targetif.files import refuse_overwrite
from targetif.policy import load
from targetif.report.console import complain, say, say_json


def run(
    policy: Path,
    data: Path,
    /,
    *,
    out: Path,
    column: str = "decision",
    as_of: str | None = None,
    allow_unseen: bool = False,
    json: bool = False,
    reading: Reading = AS_FOUND,
) -> None:
    """Write every row of a table, in order and unchanged, with the policy's decision beside it.

    Example: targetif apply mail.policy customers.csv --out decided.csv

    Parameters
    ----------
    policy
        A .policy file, or its JSON form.
    data
        The customers: CSV (compressed too), Parquet, a folder of Parquet or a workbook.
    out
        The file to write. Its name chooses the format: .csv, .tsv, .csv.gz, .parquet or .xlsx.
    column
        The name of the added column, which holds true or false, or the action's name.
    as_of
        The day from which "within the last ..." counts, such as 2024-01-31. Default: today.
    allow_unseen
        Go on when the policy names a value that the table seems to spell another way.
    json
        Print the counts as one JSON document.
    """
    refuse_overwrite(out, policy)
    applied = load(policy).apply(
        data, out, column=column, as_of=as_of, allow_unseen=allow_unseen, **asdict(reading)
    )
    for note in applied.notes:
        complain(f"note: {note}")
    if json:
        say_json(applied.to_dict())
    else:
        # When the rows themselves go down a pipe, the summary must not join them.
        (say if out.is_file() else complain)(applied.summary)
