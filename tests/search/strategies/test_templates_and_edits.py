"""Limits, templates and edits, through `find_policy`, against plain enumeration of written policies."""

import json
from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest

import targetif
from targetif import Experiment, find_policy
from targetif.errors import LimitError, UsageError
from targetif.experiment import LeakError, score
from tests.search import worlds
from tests.search.brute_force import every_mask

FLAGS = "abcd"
LITERALS = [f"{name} is {value}" for name in FLAGS for value in ("true", "false")]
# Searching the plain gains of all rows makes the optimum something that a test can enumerate.
RAW = {"scores": "ipw", "holdout": 0}


def shop(seed=0, rows=3000, noise=1.0):
    """Mailing adds 2 for "a and b, or c", and takes 1 from the rest."""
    rng = np.random.default_rng(seed)
    table = {
        name: (rng.random(rows) < share).astype(int)
        for name, share in zip(FLAGS, (0.5, 0.6, 0.2, 0.4), strict=True)
    }
    table |= {"mailed": rng.integers(2, size=rows), "postage": rng.choice([0.1, 0.5], rows)}
    responds = (table["a"] & table["b"] | table["c"]) == 1
    table["sales"] = table["mailed"] * np.where(responds, 2, -1) + noise * rng.standard_normal(rows)
    return table


def experiment(table, **options):
    return Experiment(
        table, **{"treatment": "mailed", "outcome": "sales", "margin": 1, "cost": "postage"} | options
    )


def mask(condition, table):
    return targetif.parse(f"Target a customer if {condition}.").mask(table)


def objective(masks, trial):
    return max(masks @ score(trial, "ipw").gains) / len(trial)


@pytest.mark.parametrize(
    "limits",
    [
        {"max_share": 0.2},
        {"min_share": 0.75},
        {"min_share": 0.1, "max_share": 0.15},
        {"budget": 150},
        {"budget": 200, "min_share": 0.2},
    ],
)
def test_limited_search_equals_enumeration(limits):
    table = shop(noise=20)
    trial = experiment(table)
    clauses = np.transpose([table[name] == 1 for name in FLAGS])
    masks = np.concatenate([masks for _, masks in every_mask(clauses, 3)])
    shares, spends = masks.mean(axis=1), masks @ table["postage"]
    kept = (shares <= limits.get("max_share", 1)) & (shares >= limits.get("min_share", 0))
    kept &= spends <= limits.get("budget", np.inf)

    result = find_policy(trial, clauses=3, **RAW, **limits)
    assert result.proven_optimal
    assert result.objective == pytest.approx(objective(masks[kept], trial))
    assert any((masks[kept] == result.policy.mask(table)).all(axis=1))


def test_a_budget_is_for_all_rows_and_the_holdout_reports_its_spend():
    table = shop(rows=10_000)
    result = find_policy(experiment(table), budget=700)
    assert 400 < result.policy.mask(table) @ table["postage"] < 700 * 1.03
    assert result.holdout.spend == pytest.approx(0.3 * result.holdout.share, rel=0.1)
    assert "budget=700" in result.proof


def test_the_frontier_rises_to_the_unlimited_optimum_and_holds_the_chosen_policy():
    result = find_policy(experiment(shop(rows=10_000)), max_share=0.25)
    shares = [point.training.share for point in result.frontier]
    assert shares == sorted(set(shares))
    assert [point.policy for point in result.frontier if point.chosen] == [result.policy]
    assert result.share <= 0.25 < shares[-1]
    assert result.frontier[-1].holdout.gain_over_nobody.low > result.holdout.gain_over_nobody.high


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        (
            {"min_share": 0.99, "max_share": 0.995, "clauses": 2},
            LimitError,
            "min_share=0.99 with max_share=0.995",
        ),
        (
            {"min_share": 0.5, "budget": 10, "clauses": 2},
            LimitError,
            "min_share=0.5 and budget=10 together",
        ),
        ({"max_share": 25}, UsageError, "0.25 for 25%"),
        ({"min_share": 0.6, "max_share": 0.5}, UsageError, "above max_share="),
        ({"template": "Target a customer if a."}, UsageError, "three dots"),
        ({"template": "Target a customer if a and b and ...", "clauses": 2}, UsageError, "at least 3"),
        ({"template": "Target a customer if ... and sales > 0"}, targetif.TargetifError, "not known until"),
        ({"edits": 2}, UsageError, "start="),
    ],
)
def test_what_cannot_be_done_is_named(options, error, message):
    with pytest.raises(error, match=message):
        find_policy(experiment(shop()), **options)


def test_a_budget_needs_a_cost():
    with pytest.raises(UsageError, match="needs margin= and cost="):
        find_policy(experiment(shop(), margin=None, cost=None, ignore="postage"), budget=5)


def test_a_template_cannot_smuggle_in_a_leak_or_a_protected_column():
    table = shop()
    table["opened"] = table["mailed"] * table["d"]
    with pytest.raises(LeakError, match="opened"):
        find_policy(experiment(table, ignore="opened"), template="Target a customer if ... and opened")
    with pytest.raises(UsageError, match="protected"):
        find_policy(experiment(shop(), protected="d"), template="Target a customer if ... and d")


@pytest.mark.parametrize("max_share", [None, 0.45])
@pytest.mark.parametrize(
    ("template", "meaning", "room"),
    [
        ("... and d", lambda d, first: first & d, 3),
        ("d or (... and ...)", lambda d, first, second: d | first & second, 3),
        ("(... and d) xor ...", lambda d, first, second: first & d ^ second, 2),
        ("(... or d) and (... or ...)", lambda d, first, second, third: (first | d) & (second | third), 3),
    ],
)
def test_a_template_is_filled_as_well_as_enumeration_fills_it(template, meaning, room, max_share):
    table = shop(1, rows=600, noise=20)
    trial = experiment(table)
    fillers = dict(every_mask(np.transpose([table[name] == 1 for name in FLAGS]), room, ("and", "or")))
    lengths = [it for it in product(fillers, repeat=template.count("...")) if sum(it) <= room]
    masks = np.array(
        [meaning(table["d"] == 1, *each) for it in lengths for each in product(*map(fillers.get, it))]
    )
    masks = masks[masks.mean(axis=1) <= (max_share or 1)]
    options = {"clauses": 1 + room, "operators": "and,or", "max_share": max_share, **RAW}
    result = find_policy(trial, template=f"Target a customer if {template}", **options)
    assert result.proven_optimal
    assert result.objective == pytest.approx(objective(masks, trial))
    assert result.objective == pytest.approx(objective(result.policy.mask(table)[None], trial))


def test_a_template_keeps_its_words_and_its_never_rule():
    table = shop(rows=8000)
    template = "Target a shopper with a coupon if ..., or c. Never target anyone if d."
    policy = find_policy(experiment(table), template=template).policy
    assert policy.sentence.startswith("Target a shopper with a coupon if")
    assert (policy.mask(table) == mask("(a and b, or c) and not d", table)).all()


@pytest.mark.parametrize("seed", range(4))
def test_one_edit_is_the_best_of_all_single_edits(seed):
    table = shop(seed, rows=600, noise=30)
    trial = experiment(table)
    edits = ["a and d", "a or d", "a", "d", "a and not a"]
    for new in LITERALS:
        edits += [f"{new} and d", f"(a) and {new}", f"(a and d) and {new}", f"a and d, or {new}"]
        edits += [f"(a) or {new}, and d", f"(d) or {new}, and a"]
    edits.append("a or not a")
    result = find_policy(trial, start=targetif.parse("Target a customer if a and d."), edits=1, **RAW)
    assert result.proven_optimal
    assert result.objective == pytest.approx(objective(np.array([mask(it, table) for it in edits]), trial))


def test_edits_repair_a_policy_and_are_valued_against_it(cli, tmp_path):
    table = shop(rows=8000)
    pyarrow.csv.write_csv(pa.table(table), tmp_path / "shop.csv")
    start = 'Define "is loyal" as a.\nTarget a customer if she is loyal and d.\n'
    (tmp_path / "today.policy").write_text(start)
    flags = [
        "--treatment",
        "mailed",
        "--outcome",
        "sales",
        "--ignore",
        "postage",
        "--start",
        tmp_path / "today.policy",
    ]
    found = json.loads(cli("search", tmp_path / "shop.csv", *flags, "--json").out)
    assert (targetif.parse(found["policy"]).mask(table) == mask("a and b, or c", table)).all()
    assert "is loyal" in found["sentence"]
    assert found["change"]["edits"] == 2
    gains = np.where(mask("a and b, or c", table), 2, -1)
    truth = np.mean(gains * (1.0 * mask("a and b, or c", table) - mask("a and d", table)))
    assert (
        found["change"]["gain_over_original"]["low"] < truth < found["change"]["gain_over_original"]["high"]
    )
    assert "- Target a customer if she is loyal and d" in cli("search", tmp_path / "shop.csv", *flags).out

    assert cli("search", tmp_path / "shop.csv", *flags, "--out", tmp_path / "today.policy").status == 2
    assert (tmp_path / "today.policy").read_text() == start


@pytest.mark.parametrize(
    "options",
    [
        {"template": "Target a customer if at least 2 of (a, ..., ...)"},
        *(
            {"start": targetif.parse(f"Target a customer if {start}."), "edits": 1}
            for start in (
                "at least 3 of (a, b, d)",
                "at least 2 of (a, b, c)",
                "at least 2 of (a, b)",
                "at least 2 of (a, b, c, d)",
            )
        ),
    ],
)
def test_a_checklist_is_filled_or_mended(options):
    table = shop()
    responds = mask("at least 2 of (a, b, d)", table)
    table["sales"] = table["mailed"] * np.where(responds, 2.0, -1.0) + np.random.default_rng(0).normal(
        size=3000
    )
    result = find_policy(experiment(table), **options, **RAW)
    assert "at least 2 of" in str(result.policy)
    assert (result.policy.mask(table) == responds).all()


def test_a_policy_that_is_already_best_is_left_alone():
    start = targetif.parse("Target a customer if c, or b and a.")
    result = find_policy(experiment(shop(rows=8000)), start=start, edits=3)
    assert (result.policy, result.change.edits, result.change.diff) == (start, 0, "")


def test_a_search_measures_the_complexity_of_its_class():
    found = find_policy(experiment(shop()), clauses=3, complexity=True).complexity
    assert (found.candidates, found.sentences, found.rademacher.exact) == (
        4,
        526 + 4 * 8,
        True,
    )  # With majorities.


@pytest.mark.parametrize(
    ("words", "rule"),
    [
        ("... and ..., or ... and ...", lambda a, b, c, d: a & b | c & d),
        ("at least 2 of (..., ..., ...)", lambda a, b, c, d: 1 * a + b + ~c >= 2),
        ("... and ... and ...", lambda a, b, c, d: a & ~b & c),
        ("... or ..., and ...", lambda a, b, c, d: (a | b) & c),
        ("... and ..., and d is true", lambda a, b, c, d: a & b & d),
    ],
)
def test_holes_that_pay_only_together_are_all_filled(words, rule):
    flags = np.random.default_rng(0).random((4, 2000)) < 0.4
    table, helped = dict(zip("abcd", flags, strict=True)), rule(*flags)
    rows = worlds.experiment(worlds.with_effect(table, np.where(helped, 1, -1.5)))
    found = targetif.find_policy(rows, template=f"Target a customer if {words}")
    assert (found.policy.mask(table) == helped).all()
