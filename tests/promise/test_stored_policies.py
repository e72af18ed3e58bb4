"""What was stored with version 1 still runs as it did.

`version_1.jsonl` holds policies as they were typed, their JSON exports, and the decision for each of
`CUSTOMERS`, all from the release that read version 1.
"""

import json
from pathlib import Path

import pytest

import targetif
from targetif.errors import PolicyError
from tests.promise.wordings import AS_OF, CUSTOMERS, IGNORED_WORDS, TWO_READINGS

STORED = list(map(json.loads, Path(__file__).with_name("version_1.jsonl").read_text().splitlines()))
each_stored = pytest.mark.parametrize("stored", STORED, ids=[it["text"] for it in STORED])


def decisions(policy):
    choices = (None, *policy.actions) if policy.actions else (False, True)
    return "".join(str(choices.index(policy.decide_one(row, as_of=AS_OF))) for row in CUSTOMERS)


def test_every_refused_wording_is_stored():
    assert [it["text"] for it in STORED] == IGNORED_WORDS + TWO_READINGS


@each_stored
def test_an_export_loads_with_its_meaning_and_is_saved_in_accepted_words(stored):
    for export in (stored["export"], stored["export"] | {"english": None}):
        policy = targetif.parse(json.dumps(export))
        assert decisions(policy) == stored["decisions"]
        assert targetif.parse(policy.to_english()) == targetif.parse(policy.to_json()) == policy


@each_stored
def test_fix_rewrites_a_file_to_say_what_ran_and_shows_the_change(cli, tmp_path, stored):
    (path := tmp_path / "a.policy").write_text(f"# Ours.\n{stored['text']}\n")
    run = cli("lint", path, "--fix")
    assert f"  - {stored['text']}" in run.out
    assert all(f"  + {line}" in run.out for line in path.read_text().splitlines()[1:])
    assert path.read_text().startswith("# Ours.\n")
    assert decisions(targetif.load(path)) == stored["decisions"]


@pytest.mark.parametrize(
    ("text", "fixed"),
    [
        (
            "Target a customer with a coupon but not if opted_out.",
            "# These words were never checked: a customer with a coupon but not\n"
            "Target a customer with a coupon if opted_out is true.",
        ),
        (
            "Target a shopper with a free dessert if vip.",
            'Target a shopper with the offer "a free dessert" if vip is true.',
        ),
        (
            "Target everyone.\r\nNever target minors if bounced.",
            "Target everyone.\r\n# These words were never checked: minors\r\nNever target anyone if "
            "bounced is true.",
        ),
    ],
)
def test_no_word_is_lost(tmp_path, text, fixed):
    (path := tmp_path / "a.policy").write_bytes(text.encode())
    (report,) = targetif.lint_files(path, fix=True).results
    assert (path.read_bytes().decode(), report.ok, len(report.fixed)) == (fixed, True, 1)


def test_fix_leaves_alone_what_never_ran_and_is_not_advised_for_a_new_mistake(cli, tmp_path):
    (path := tmp_path / "a.policy").write_text(text := "Target customers who smoke if vip.")
    assert (cli("lint", path, "--fix").status, path.read_text()) == (1, text)
    path.write_text(IGNORED_WORDS[0])
    assert "--fix" not in cli("lint", path).out


def test_an_upgrade_keeps_the_stop_for_blanks_under_a_never_rule(tmp_path):
    (path := tmp_path / "a.policy").write_text('Target everyone. Never target anyone if email is "".')
    targetif.lint_files(path, fix=True)
    with pytest.raises(targetif.TargetifError, match="does not say where they go"):
        targetif.load(path).check({"email": ["a", None]})


def test_a_version_2_export_gets_no_such_allowance():
    with pytest.raises(PolicyError, match="could be read as a condition"):
        targetif.parse(json.dumps(STORED[0]["export"] | {"version": 2}))


@pytest.mark.parametrize(
    "sentence",
    [
        'channel is "NULL"',
        'page is one of "a.csv", "b.csv"',
        "cd40 is above 340 and (cd496 is missing or at least 400), "
        "or cd496 is neither missing nor at most 430",
        "either a is true or b is not true but not both, and x is not both at least 1 and below 5",
        "not (she is new) or her spend is $101,102",
    ],
)
def test_what_search_has_written_loads_unchanged(sentence):
    words = 'Define "is new" as n is true.\nCall s "her spend", in dollars.\n\n' if "she" in sentence else ""
    text = f"Target a customer if {sentence}."
    assert targetif.parse(words + text).sentence == text
