"""Experiments that have broken other policy learners, through the command line.

Claims about many simulations are tested in Python, in tests/search/test_faults.py and tests/experiment/.
tests/cli/ has the leaks in the public experiments.
"""

import json

import numpy as np
import pandas as pd
import pytest

from tests.search.worlds import planted, with_effect

ROWS = 1500
TABLE, HELPED = planted(ROWS, noise=0.5)
ROW = np.arange(ROWS)


@pytest.fixture
def search(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(table, flags=""):
        pd.DataFrame(table).to_csv("test.csv", index=False)
        return cli("search", "test.csv", "--treatment", "w", "--outcome", "y", *flags.split())

    return run


@pytest.fixture
def found(search):
    def run(table, flags=""):
        done = search(table, f"{flags} --json")
        assert done.status == 0, done.err
        return json.loads(done.out)

    return run


def changed(**columns):
    return TABLE | columns


@pytest.mark.parametrize(
    ("table", "flags", "shown"),
    [
        (changed(w=TABLE["w"] + 1), "", ["--control", "1", "2"]),
        (changed(w=np.where(TABLE["w"], "mail", "holdout")), "", ["--control", "holdout", "mail"]),
        (changed(w=np.where(TABLE["w"], "mail", "holdout")), "--control none", ["none", "holdout"]),
        (changed(w=ROW % 10 > 0), "--propensity 0.5", ["90.0%"]),
        (TABLE, "--propensity 1", ["between 0 and 1"]),
        (changed(p=np.where(ROW == 6, -1, 0.5)), "--propensity p", ["-1 in row 7"]),
        (changed(s=np.where(TABLE["w"] & (ROW < 99), "b", "a")), "--strata s", ["no control rows", '"b"']),
        ({name: cells[:0] for name, cells in TABLE.items()}, "", ["0 rows"]),
        (changed(w=ROW < 29), "", ["29 treated", "1,471 control"]),
        (changed(y=3), "", ["constant", "1,500 rows"]),
        (changed(y=np.where(ROW == 6, np.nan, TABLE["y"])), "", ["row 7", "--drop-missing"]),
    ],
)
def test_an_unusable_experiment_is_refused_with_the_cause(search, tmp_path, table, flags, shown):
    run = search(table, f"{flags} --out found.policy")
    assert (run.status, run.out) == (2, "")
    assert all(words in run.err for words in shown), run.err
    assert not (tmp_path / "found.policy").exists()


def test_the_remedies_give_the_sentence_of_the_clean_experiment(found):
    flags = "--scores dr --clauses 3"
    clean = found(TABLE, flags)["sentence"]
    blank = {name: np.append(cells, np.nan if name == "y" else cells[0]) for name, cells in TABLE.items()}
    assert "member is true" in clean
    assert found(changed(w=TABLE["w"] + 1), f"{flags} --control 1")["sentence"] == clean
    assert found(changed(y=-TABLE["y"]), f"{flags} --goal minimize")["sentence"] == clean
    assert found(changed(y=TABLE["y"] + 1000), flags)["sentence"] == clean
    assert found(blank, f"{flags} --drop-missing")["sentence"] == clean


def test_threads_a_copied_column_and_the_order_of_columns_change_nothing(found, monkeypatch):
    monkeypatch.delenv("NUMBA_NUM_THREADS", raising=False)
    monkeypatch.setattr("os.sched_getaffinity", lambda process: range(1), raising=False)
    first = found(TABLE)
    monkeypatch.setattr("os.sched_getaffinity", lambda process: range(4), raising=False)
    assert found(TABLE) == first
    assert found(dict(reversed(TABLE.items())))["policy"] == first["policy"]
    assert found(changed(spend_again=TABLE["spend"]))["sentence"] == first["sentence"]


@pytest.mark.parametrize(
    ("cells", "helped", "flags"),
    [
        ([0.0000011, 0.0000014, 0.0000015], [False, False, True], ""),
        ([129.98, 129.99, 130.01], [False, False, True], ""),
        ([-5, 0, 0, 0, 10, 20, 30, 500], [True] * 4 + [False] * 4, "--preset paper"),
    ],
    ids=["a tiny cut", "cells on the cut", "a refund"],
)
def test_the_saved_policy_decides_as_it_was_scored(cli, found, cells, helped, flags):
    helped = np.resize(helped, 1200)
    table = with_effect({"x": np.resize(cells, 1200)}, np.where(helped, 5.0, -5.0))
    share = found(table, f"{flags} --holdout 0 --out found.policy")["share"]
    cli("apply", "found.policy", "test.csv", "--out", "out.csv")
    assert pd.read_csv("out.csv")["decision"].tolist() == helped.tolist()
    assert share == pytest.approx(helped.mean())


def test_the_output_names_the_columns_and_levels_that_were_not_searched(search):
    shop = np.char.add("s", np.random.default_rng(0).zipf(1.3, ROWS).astype(str))
    useless = {"customer_id": ROW, "same": 1, "blank": None, "remark": [f"said {row} things" for row in ROW]}
    out = search(changed(shop=shop, **useless), "--clauses 1 --bins paper").out
    assert all(word in out for word in [*useless, "commonest"])


def test_a_handful_of_buyers_in_the_holdout_are_too_few_to_judge(search):
    assert "too few to judge" in " ".join(
        search(changed(y=(ROW % 100 == 0) * 50.0)).out.replace("│", "").split()
    )


@pytest.mark.parametrize(("effect", "sentence"), [(0.0, "Target no one."), (1.0, "Target everyone.")])
def test_the_same_effect_for_everyone_is_said_plainly(search, effect, sentence):
    out = " ".join(search(with_effect(TABLE, effect), "--margin 1 --cost 0.3").out.split())
    assert sentence in out
    assert "no reliable gain" in out


def test_a_limit_on_clauses_holds_after_refinement(found):
    four = HELPED ^ (TABLE["region"] == "A")
    assert found(with_effect(TABLE, np.where(four, 3.0, -3.0)), "--clauses 3")["clauses"] == 3


@pytest.mark.slow
def test_a_hundred_thousand_levels(found):
    shop = np.char.add("s", np.concatenate([np.arange(100_000), np.arange(150_000) % 50]).astype(str))
    result = found(with_effect({"shop": shop}, np.where(shop == "s2", 1.0, -1.0), seed=1))
    assert result["sentence"] == 'Target a customer if shop is "s2".'
    assert "commonest" in " ".join(result["notes"])


@pytest.mark.slow
def test_five_thousand_columns(found):
    cells = np.random.default_rng(0).integers(10, size=(5000, 600))
    table = {f"x{index}": line for index, line in enumerate(cells)}
    result = found(with_effect(table, np.where(table["x4321"] > 4, 5.0, -5.0)), "--clauses 1")
    assert "x4321" in result["sentence"]
    assert "most promising of 5,000 columns" in " ".join(result["notes"])
    assert result["proven_optimal"]
    assert "5,000 columns" not in result["searched"]
