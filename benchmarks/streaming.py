"""Large tables: `apply` beside DuckDB copying the same file with the compiled SQL, and `evaluate`.

    python benchmarks/streaming.py [--rows 50000000] [--only parquet csv evaluate] [--folder DIR]
    python benchmarks/streaming.py --only wide

Each job is a new process, start-up included, on simulated customers, at a tenth of its size and in full.
CSV and `evaluate` get a fifth of the rows. `wide` reads that many rows of 50 columns with `read_table` and
uses every column twice. The files take up to 5 GB of disk, or 15 GB with `wide`.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

POLICY = 'Target a customer if recency is at most 90 and channel is "web", or spend is above 900.\n'
STUDY = ["--treatment", "mailed", "--outcome", "sales", "--margin", "0.45", "--cost", "0.37"]
CUSTOMERS = """
    i AS id, (hash(i, 1) % 365)::INT AS recency, hash(i, 2) % 100000 / 100 AS spend,
    ['web', 'phone', 'store'][1 + (hash(i, 3) % 3)::INT] AS channel, 'city ' || hash(i, 4) % 500 AS city,
    DATE '2020-01-01' + (hash(i, 5) % 1500)::INT AS joined, (hash(i, 6) % 2)::INT AS mailed,
    CASE WHEN hash(i, 7) % 100 < 3 + mailed * (recency < 90)::INT
        THEN hash(i, 8) % 20000 / 100 ELSE 0 END AS sales
"""
KINDS = ["'level ' || {} % 12", "{} % 1000", *["{} % 100000 / 100"] * 3] * 10
WIDE = ", ".join(f"{kind.format(f'hash(i * 50 + {at})')} AS x{at}" for at, kind in enumerate(KINDS))
# Prints the rows that the statement wrote or counted.
DUCKDB = "import duckdb, sys; print(duckdb.execute(sys.argv[1]).fetchone()[0])"
EVERY_COLUMN = """
import sys, targetif
table = targetif.read_table(sys.argv[1])
for name in table.names * 2:
    table.column(name).values
"""


def run(*arguments):
    """What a Python process prints, its seconds, its processor seconds and its peak memory in bytes."""
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.PIPE, text=True) as job:
        printed = job.stdout.read()
        _, status, usage = os.wait4(job.pid, 0)
    if status:
        sys.exit(f"Failed: {arguments}")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return printed, time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak


def duckdb(statement):
    return run("-c", DUCKDB, f"SET enable_progress_bar = false; {statement}")


def simulated(folder, name, columns, rows, suffix):
    path = folder / f"{name}-{rows}.{suffix}"
    if not path.exists():
        duckdb(f"COPY (SELECT {columns} FROM range({rows}) AS numbers(i)) TO '{path}'")
    return path


def report(job, rows, ours, theirs=None):
    cells = [job, f"{rows:,}"]
    for found in (ours, theirs):
        cells += [f"{found[1]:.1f} s", f"{found[2]:.1f} s", f"{found[3] / 1e9:.2f} GB"] if found else [""] * 3
    print("|", " | ".join([*cells, f"{ours[1] / theirs[1]:.2f}" if theirs else ""]), "|", flush=True)


def apply(folder, rows, suffix):
    data, out = simulated(folder, "customers", CUSTOMERS, rows, suffix), folder / f"out.{suffix}"
    policy, sample = folder / "mail.policy", simulated(folder, "customers", CUSTOMERS, 1000, "parquet")
    ours = run("-m", "targetif", "apply", policy, data, "--out", out, "--json")
    written = int(duckdb(f"SELECT count(*) FROM '{out}' WHERE decision")[0])
    out.unlink()
    sql = run("-m", "targetif", "compile", policy, "--to", "sql", "--dialect", "duckdb", "--data", sample)[0]
    theirs = duckdb(f"COPY (SELECT *, {sql} AS decision FROM '{data}') TO '{out}'")
    expected = int(duckdb(f"SELECT count(*) FROM '{out}' WHERE decision")[0])
    out.unlink()
    assert json.loads(ours[0])["targeted"] == written == expected
    report(f"`apply`, {'CSV' if suffix == 'csv' else 'Parquet'}", rows, ours, theirs)


def evaluate(folder, rows):
    data = simulated(folder, "customers", CUSTOMERS, rows, "parquet")
    command = ("-m", "targetif", "evaluate", folder / "mail.policy", data, *STUDY, "--ignore", "id", "--json")
    report("`evaluate`, Parquet", rows, run(*command))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=50_000_000)
    usual = ["parquet", "csv", "evaluate"]
    parser.add_argument("--only", nargs="+", choices=[*usual, "wide"], default=usual)
    parser.add_argument("--folder", type=Path, help="keep the simulated files here, for the next run")
    options = parser.parse_args()
    rows = options.rows
    print("| Job | Rows | Time | Processor | Memory | DuckDB's time | Processor | Memory | Ratio of times |")
    print("|---|" + "--:|" * 8)
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.folder or Path(scratch)
        folder.mkdir(exist_ok=True)
        (folder / "mail.policy").write_text(POLICY)
        for job in options.only:
            if job == "wide":
                for name, suffix in (("Parquet", "parquet"), ("CSV", "csv")):
                    data = simulated(folder, "wide", WIDE, rows // 5, suffix)
                    report(f"`read_table`, 50 columns of {name}", rows // 5, run("-c", EVERY_COLUMN, data))
                continue
            for size in (rows // 10, rows) if job == "parquet" else (rows // 50, rows // 5):
                evaluate(folder, size) if job == "evaluate" else apply(folder, size, job)


if __name__ == "__main__":
    main()
