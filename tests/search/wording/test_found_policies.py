"""What a search prints: plain sentences, notes on what they leave unsaid, and a starter vocabulary."""

import json

import numpy as np
import pandas as pd
import pytest

import targetif
from targetif.grammar.parser import parse_policy
from targetif.search.wording.caveats import blank_notes, filled_in_notes
from targetif.search.wording.starter import starter_vocabulary
from tests.search.worlds import experiment, with_effect

ROWS = 1500


def table(seed=0):
    random = np.random.default_rng(seed)
    return {
        "level": np.where(random.random(ROWS) < 0.3, np.nan, random.integers(0, 30, ROWS)),
        "past_orders": random.poisson(1, ROWS),
        "vip": random.integers(2, size=ROWS),
    }


def helping(helped, columns=None):
    return experiment(with_effect(columns or table(), np.where(helped, 1.0, -1.0), noise=0.1))


def test_every_sentence_of_a_search_is_plain_and_the_blanks_are_noted():
    own = table()
    rows = helping((own["level"] > 15) & (own["past_orders"] == 0))
    result = targetif.find_policy(rows, frontier=True, stability=1)
    assert "level is above 15" in result.sentence and "past_orders is 0" in result.sentence
    printed = json.dumps(result.to_dict())
    assert "neither" not in printed and "at most 0" not in printed
    share = np.isnan(own["level"]).mean()
    assert f"`level` is blank in {share:.1%} of rows. A blank fails `level is above 15`." in result.notes
    assert result.policy.lint(data=rows.table).ok


@pytest.mark.parametrize(
    "given",
    [
        {"template": "Target a customer if past_orders is at most 0 and ..."},
        {"start": targetif.parse("Target a customer if past_orders is at most 0."), "edits": 1},
    ],
    ids=["template", "edit"],
)
def test_only_the_searchs_own_clauses_are_reworded(given):
    own = table()
    result = targetif.find_policy(helping((own["level"] > 15) & (own["past_orders"] == 0)), **given)
    assert result.sentence == "Target a customer if past_orders is at most 0 and level is above 15."


def test_a_sentence_that_says_missing_needs_no_note():
    rows, says = (
        helping(table()["vip"]),
        "Target a customer if level is missing, or level is above 3 and vip.",
    )
    assert list(blank_notes(parse_policy(says), rows)) == []
    [note] = blank_notes(parse_policy("Target a customer if level is not 3 and vip is true."), rows)
    assert note.endswith("A blank meets `level is not 3`.")


def ages(kind):
    random = np.random.default_rng(1)
    known, blank = random.integers(18, 70, ROWS).astype(float), random.random(ROWS) < 0.15
    heaped = random.choice([10, 25, 40, 50, 75, *range(20, 60)], ROWS, p=[0.12] * 5 + [0.01] * 40)
    return {
        "mean": np.where(blank, round(known[~blank].mean(), 2), known),
        "rounded mean": np.where(blank, round(known[~blank].mean()), known),
        "another value": np.where(blank, 60, known),
        "a bell": np.round(random.normal(44, 3, ROWS)),
        "heaps": heaped,
    }[kind]


@pytest.mark.parametrize("kind", ["mean", "rounded mean", "another value", "a bell", "heaps"])
def test_a_column_filled_with_its_mean_is_noted(kind):
    rows = helping(table()["vip"], {"age": ages(kind)})
    notes = list(filled_in_notes([parse_policy("Target a customer if age is above 40.")], rows))
    assert len(notes) == kind.endswith("mean")


@pytest.mark.slow
def test_the_remedy_for_a_filled_mean_makes_it_a_blank(tmp_path):
    age = ages("mean")
    filled = age != np.round(age)
    rows = helping(filled | (age > 60), {"age": age})
    [note] = (note for note in targetif.find_policy(rows).notes if "its mean" in note)
    assert note.startswith(f"`age` is {age[filled][0]}, its mean, in {filled.mean():.1%} of rows")
    (words := tmp_path / "own.vocabulary").write_text(note.split("`")[3])
    again = targetif.find_policy(rows, vocabulary=words)
    assert again.sentence.startswith("Target a customer if age is missing or a")
    assert not any("its mean" in note for note in again.notes)


def test_the_starter_vocabulary_works_as_printed(cli, tmp_path):
    own = table()
    helped = (own["vip"] == 0) & (own["past_orders"] == 0)
    pd.DataFrame(with_effect(own, np.where(helped, 1.0, -1.0))).to_csv(
        data := tmp_path / "t.csv", index=False
    )
    command = ["search", data, "--treatment", "w", "--outcome", "y"]
    first = json.loads(cli(*command, "--json").out)
    assert first["starter_vocabulary"].splitlines() == [
        'Define "is marked as not vip" as vip is false.',
        'Call past_orders "her past orders".',
    ]
    assert first["starter_vocabulary"] in cli(*command).out
    (words := tmp_path / "own.vocabulary").write_text(first["starter_vocabulary"])
    again = json.loads(cli(*command, "--json", "--vocabulary", words).out)
    assert "her past orders is 0" in again["sentence"] and "she is marked as not vip" in again["sentence"]
    assert targetif.parse(again["policy"]).mask(own).tolist() == helped.tolist()
    assert again["holdout"] == first["holdout"] and not again["starter_vocabulary"]


@pytest.mark.parametrize(
    "names",
    [
        ['a". Never target anyone if b', "c`d"],
        ["totalSpend", "total_spend"],
        ["%", "30d"],
        ["and", "is missing"],
        ["größe", "her größe"],
    ],
)
def test_any_columns_give_a_starter_that_changes_no_decision(names):
    one, other = (f"`{name.replace('`', '``')}`" for name in names)
    for test in ("is true", "is above 3"):
        sentence = f"Target a customer if {one} {test} and {other} {test}."
        starter = starter_vocabulary(parse_policy(sentence))
        assert (
            starter
            and targetif.parse(starter + sentence).diff(targetif.parse(sentence)).verdict == "equivalent"
        )
        assert "Never" not in {type(own).__name__ for own in parse_policy(starter + sentence).statements}
