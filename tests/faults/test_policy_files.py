"""Policies and tables that have broken other rule engines, through the command line.

tests/cli/test_apply.py has those about blanks, respelled values, ids and spreadsheets.
"""

import csv
import json
import sqlite3

import duckdb
import numpy as np
import pandas as pd
import pytest


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def policy(folder):
    def write(condition, name="p.policy"):
        (folder / name).write_text(f"Target a customer if {condition}.", encoding="utf-8")
        return name

    return write


@pytest.fixture
def decisions(cli, folder):
    """What `apply` decides for a table, as digits."""

    def run(policy, table):
        name = "in.csv" if isinstance(table, str) else "in.parquet"
        (folder / name).write_bytes(table.encode() if isinstance(table, str) else table.to_parquet())
        done = cli("apply", policy, name, "--out", "out.csv")
        assert done.status == 0, done.err
        with (folder / "out.csv").open(encoding="utf-8", newline="") as file:
            return "".join(str(int(row["decision"] == "true")) for row in csv.DictReader(file))

    return run


@pytest.mark.parametrize(
    ("condition", "shown"),
    [
        ("a or b and c", ["a or b, and c", "a, or b and c"]),
        ("a and b or c", ["a and b, or c", "a, and b or c"]),
        ("a and\nb is 1.2.3 and c", ["line 2, column 6", "  2 | b is 1.2.3 and c.\n    |      ^^^^^\n"]),
    ],
)
def test_a_doubtful_or_malformed_policy_never_runs_in_part(cli, policy, folder, condition, shown):
    (folder / "in.csv").write_text("a,b,c\n1,1,1\n")
    for command in (["apply", policy(condition), "in.csv", "--out", "out.csv"], ["compile", "p.policy"]):
        run = cli(*command)
        assert (run.status, run.out) == (2, "")
        assert all(words in run.err for words in shown)
    assert not (folder / "out.csv").exists()


def test_formatting_keeps_a_negated_groups_truth_table(cli, policy, decisions):
    assert "Reformatted" in cli("fmt", policy("not (a or b)")).out
    assert decisions("p.policy", "a,b\n0,0\n0,1\n1,0\n1,1\n") == "1000"


def test_awkward_names_survive_formatting_and_json(cli, policy, decisions):
    names = ["30d", "True", "order", "terms and conditions", "Größe"]
    assert cli("fmt", policy(" and ".join(f"`{name}` > 0" for name in names))).status == 0
    assert cli("compile", "p.policy", "--to", "json", "--out", "p.json").status == 0
    table = pd.DataFrame(1 - np.eye(6, 5, dtype=int), columns=names).to_csv(index=False)
    assert decisions("p.policy", table) == decisions("p.json", table) == "000001"


@pytest.mark.parametrize(
    ("condition", "cells", "expected"),
    [
        ("x is above 0.1", np.float32([0.1, 0.11]), "01"),
        (f"x is {2**53 + 1}", [2**53, 2**53 + 1], "01"),
        ('x is not "Chicago"', ["Chicago", None], "01"),
        ("x is above 20", [np.nan, 21], "01"),
        ('x is "O\'Fallon\\""; DROP TABLE t"', ["O'Fallon", "O'Fallon\\\"; DROP TABLE t"], "01"),
    ],
)
def test_apply_and_the_compiled_forms_agree(cli, policy, decisions, condition, cells, expected):
    table = pd.DataFrame({"x": cells})
    assert decisions(policy(condition), table) == expected
    sql = cli("compile", "p.policy", "--to", "sql").out
    assert "".join(map(str, duckdb.sql(f"SELECT ({sql})::INT AS d FROM 'in.parquet'").df().d)) == expected
    lite = sqlite3.connect(":memory:")
    table.to_sql("t", lite)
    sql = cli("compile", "p.policy", "--to", "sql", "--dialect", "sqlite", "--data", "in.parquet").out
    assert "".join(str(answer) for (answer,) in lite.execute(f"SELECT {sql} FROM t")) == expected
    lite.close()
    exec(cli("compile", "p.policy", "--to", "python").out, module := {})
    assert "".join(str(int(module["decide"]({"x": cell}))) for cell in cells) == expected


def test_reordered_columns_give_the_same_decisions(policy, decisions):
    name = policy("a is above 1 and b is below 1")
    assert decisions(name, "a,b\n2,0\n0,2\n") == decisions(name, "b,a\n0,2\n2,0\n") == "10"


@pytest.mark.parametrize("test", ["above 1", '"Web"', "true", "before 2024-01-31"])
def test_a_column_of_blanks_fits_any_clause(policy, decisions, test):
    assert decisions(policy(f"x is not {test}"), "id,x\n1,\n2,\n") == "11"


def test_numbers_stored_as_text_are_not_compared_as_text(cli, policy, decisions):
    assert decisions(policy("x is below 100"), pd.DataFrame({"x": ["30", "1000"]})) == "10"
    assert "stored as text" in cli("compile", "p.policy", "--to", "sql", "--data", "in.parquet").err


def test_a_shuffled_and_repeated_index_changes_nothing(policy, decisions):
    assert decisions(policy("x is 1"), pd.DataFrame({"x": [1, 1, 0, 1]}, index=[9, 2, 2, 0])) == "1101"


def test_every_command_that_reads_a_policy_reads_its_json(cli, folder):
    (folder / "p.policy").write_text("Target a customer if a and a. Example: a is false: target.")
    cli("compile", "p.policy", "--to", "json", "--out", "p.json")
    written = (folder / "p.json").read_bytes()
    (report,) = json.loads(cli("lint", "p.json", "--json").out)["files"]
    assert [found["rule"] for found in report["findings"]] == ["redundant-clause"]
    assert "1 failed" in cli("test", "p.json").out
    assert cli("diff", "p.policy", "p.json").status == 0
    for command in (["fmt", "p.json"], ["lint", "p.json", "--fix"]):
        assert "is a compiled form" in cli(*command).err
    assert (folder / "p.json").read_bytes() == written
