"""The plainest wording: known answers, and that it decides as the found sentence does."""

from datetime import date, timedelta
from decimal import Decimal
from functools import cache

import numpy as np
import pytest

import targetif
from targetif.grammar import nodes, walk
from targetif.grammar.parser import parse_policy, parse_vocabulary
from targetif.grammar.printer import print_document, print_sentence
from targetif.runtime.mask import policy_actions
from targetif.search.wording.facts import Facts, TableFacts
from targetif.search.wording.plainest import Wording
from tests.experiment.parts.test_experiment_in_parts import in_parts
from tests.search.worlds import experiment, with_effect

TODAY, NO_WORDS = date(2025, 6, 1), nodes.Document(())


@cache
def shop():
    rows, random = 1200, np.random.default_rng(0)

    def gappy(values):
        return [None if random.random() < 0.2 else value for value in values.tolist()]

    def days(least):
        return np.array([TODAY - timedelta(int(age)) for age in random.integers(least, 120, rows)])

    table = {
        "orders": np.append(random.poisson(3, rows - 1).clip(0, 9), 10),
        "months": random.integers(1, 11, rows),
        "score": random.choice([70, 80, 90, 100], rows),
        "sex_code": random.integers(1, 3, rows),
        "change": random.integers(-50, 50, rows),
        "spend": np.append(np.round(random.uniform(0, 9, rows - 3), 2), [0, 3, 3.01]),
        "ratio": random.normal(3, 3, rows).astype(np.float32),
        "level": gappy(random.integers(0, 40, rows)),
        "vip": random.integers(2, size=rows),
        "app": gappy(random.random(rows) < 0.5),
        "sex": random.choice(["F", "M"], rows),
        "side": gappy(random.choice(["A", "B"], rows)),
        "zone": random.choice(list("ABCDE"), rows),
        "town": np.append(random.choice(["A", "B"], rows - 1), "C"),
        "seen": gappy(days(0)),
        "due": days(-20),
    }
    return experiment(with_effect(table, 0), as_of=TODAY, features=list(table))


def parsed(text):
    return parse_policy(f"{text}." if text.startswith("Send") else f"Target a customer if {text}.").sentence


def printed(sentence):
    return print_sentence(nodes.Document((sentence,))).removeprefix("Target a customer if ")[:-1]


def said(text, vocabulary=NO_WORDS):
    return printed(Wording(shop(), vocabulary, ()).sentence(parsed(text)))


KNOWN = {
    # One clause.
    "level is neither missing nor at most 14": "level is above 14",
    "level is not above 14": "level is missing or at most 14",
    "orders is at most 0": "orders is 0",
    "orders is below 1": "orders is 0",
    "orders is not 0": "orders is above 0",
    "orders is above 6 but below 8": "orders is 7",
    "orders is above 2 but at most 5": "orders is between 3 and 5",
    "orders is at least 0 but below 3": "orders is below 3",
    "score is above 70 but at most 80": "score is 80",
    "sex_code is above 1": "sex_code is 2",
    "months is one of 8, 9, 10": "months is at least 8",
    "months is one of 1, 2, 4, 5, 6, 8, 9, 10": "months is not one of 3, 7",
    "vip is not true": "vip is false",
    "app is not true": "app is missing or false",
    "app is neither missing nor false": "app is true",
    'sex is not "M"': 'sex is "F"',
    'side is not "A"': 'side is missing or "B"',
    'side is neither missing nor "A"': 'side is "B"',
    'zone is one of "A", "B", "C", "E"': 'zone is not "D"',
    'zone is not one of "A", "B", "C"': 'zone is one of "D", "E"',
    "seen is not within the last 30 days": "seen is missing or more than 30 days ago",
    "seen is neither missing nor within the last 30 days": "seen is more than 30 days ago",
    # A range's complement.
    "orders is not both above 2 and below 6": "orders is not between 3 and 5",
    "orders is not both above 1 and below 3": "orders is not 2",
    "ratio is not both above 2 and below 6": "ratio is not between 2 and 6",
    "spend is not both above 3 and at most 6": "spend is not between 3.01 and 6",
    "level is neither missing nor above 2 but below 6": "level is neither missing nor between 3 and 5",
    "level is missing or above 2 but below 6": "level is missing or between 3 and 5",
    # Clauses on one column.
    "orders is below 2 or orders is above 2": "orders is not 2",
    "orders is at most 2 or vip is true or orders is above 5": "vip is true or orders is not between 3 and 5",
    "ratio is above 2 and vip and ratio is below 6": "vip is true and ratio is above 2 but below 6",
    'zone is "C" or vip is true or zone is "A"': 'vip is true or zone is one of "A", "C"',
    "months is 7 or months is 2": "months is one of 2, 7",
    "level is missing or vip is true or level is above 3": "vip is true or level is missing or above 3",
    "level is not missing and (level is missing or above 3)": "level is above 3",
    "ratio is above 5 or vip is true or ratio is at most 2": (
        "ratio is at most 2 or ratio is above 5 or vip is true"
    ),
    # What changes nothing.
    "orders is missing or above 3": "orders is above 3",
    "ratio is above 2 and ratio is above 5": "ratio is above 5",
    "ratio is above 2, or ratio is at most 2 and vip": "ratio is above 2 or vip is true",
    "seen is within the last 30 days or seen is within the last 3 months": "seen is within the last 3 months",
    "level is missing, or (level is missing or above 3) and vip": (
        "level is above 3 and vip is true, or level is missing"
    ),
    'Send "X" if ratio is above 5; otherwise send "Y" if ratio is above 2 but at most 5': (
        'Send "X" if ratio is above 5; otherwise send "Y" if ratio is above 2; otherwise send nothing'
    ),
    'Send "X" if vip; otherwise send "Y" if vip is false and app': (
        'Send "X" if vip is true; otherwise send "Y" if app is true; otherwise send nothing'
    ),
    # Order and shape.
    "months is 2 and (level is missing or at least 30) and vip, or level is neither missing nor at least 4": (
        "level is missing or at least 30, and months is 2 and vip is true, or level is below 4"
    ),
    "orders is 1 and vip, or months is 2 and (level is missing or above 3)": (
        "level is missing or above 3, and months is 2, or orders is 1 and vip is true"
    ),
    "app and (vip or (orders is 1 and months is 2))": (
        "orders is 1 and months is 2, or vip is true, and app is true"
    ),
    "app and vip, or orders is 1 and vip is false": (
        "vip is true and app is true, or vip is false and orders is 1"
    ),
    "vip or app, and vip is false or orders is 1": (
        "vip is true and orders is 1, or vip is false and app is true"
    ),
    'either zone is not "A" or town is not "B" but not both': (
        'either zone is "A" or town is "B" but not both'
    ),
    'at least 2 of (zone is not "A", town is not "B", orders is not 2)': (
        'fewer than 2 of (zone is "A", town is "B", orders is 2)'
    ),
    "fewer than 2 of (vip is true, ratio is above 2, orders is above 0)": (
        "at least 2 of (vip is false, ratio is at most 2, orders is 0)"
    ),
    'at least 2 of (zone is "A", vip is true, zone is "B", app)': (
        'at least 2 of ((zone is one of "A", "B"), vip is true, app is true)'
    ),
    "at least 2 of (ratio is above 5, vip is true, ratio is above 2, app)": (
        "at least 2 of (ratio is above 2, ratio is above 5, vip is true, app is true)"
    ),
}


@pytest.mark.parametrize("found", KNOWN)
def test_known_answers(found):
    assert said(found) == KNOWN[found]


@pytest.mark.parametrize(
    "found",
    [
        "orders is above 9",
        "months is above 9",
        "months is at most 1",
        "change is at most 0",
        'town is not one of "A", "B"',
        'zone is not "A"',
        "level is missing or above 3",
        "due is not within the last 30 days",
    ],
)
def test_what_new_customers_could_tell_apart_stays(found):
    assert said(found) == found


def test_a_clause_that_has_a_phrase_keeps_its_form():
    words = parse_vocabulary('Define "is a vip" as vip is true, otherwise "is no vip".', "words")
    assert said('vip is not true and sex is not "M"', words) == 'vip is not true and sex is "F"'


def test_a_code_for_a_blank_is_a_blank():
    words = parse_vocabulary("Treat 5 as missing in months.", "words")
    assert said("months is not above 3", words) == "months is missing or at most 3"


def test_the_users_clauses_keep_their_words_and_their_order():
    given = parsed("orders is at most 0 and ratio is above 2").condition
    found = parsed("vip is not true and orders is at most 0 and ratio is above 2 and ratio is above 5")
    plain = Wording(shop(), NO_WORDS, ()).around(found, [given])
    assert printed(plain) == "vip is false and orders is at most 0 and ratio is above 2 and ratio is above 5"
    idle = parsed("orders is at most 0 and ratio is above 2 and ratio is below 1")
    assert Wording(shop(), NO_WORDS, ()).around(idle, [given]) == idle


def test_a_sentence_too_long_for_a_truth_table_is_worded_clause_by_clause():
    days = [f"due is after 2025-01-{day:02}" for day in range(1, 20)]
    assert said(" and ".join([*days, "vip is not true"])) == " and ".join([*days, "vip is false"])


def test_facts_add_across_parts():
    first = Facts(blanks=False, fractions=False, negatives=True, counts={"A": 6, "B": 10})
    second = Facts(blanks=True, fractions=False, negatives=False, counts={"A": 4})
    assert (first.values, (first + second).values, (first + Facts()).values) == ([], ["A", "B"], [])
    assert first + second == Facts(True, False, True, {"A": 10, "B": 10})
    assert (first + Facts(counts={Decimal(1): 10})).counts is None


def test_rows_outside_the_sample_count_and_one_pass_reads_them(monkeypatch):
    random = np.random.default_rng(0)
    table = {name: random.poisson(3, 6000).astype(float) for name in ("plain", "gappy", "owed", "half")}
    table["gappy"][7], table["owed"][3000], table["half"][-1] = np.nan, -1, 6.5
    whole, passes = in_parts(with_effect(table, 0), sample_rows=300, treatment="w", outcome="y"), []
    found = parsed(
        "plain is at most 0 or gappy is not above 2 or owed is at most 0 or half is above 6 but below 8"
    )
    assert printed(Wording(whole.sample, NO_WORDS, ()).sentence(found)) == (
        "plain is 0 or gappy is at most 2 or owed is 0 or half is 7"
    )
    add_up = whole.add_up
    monkeypatch.setattr(whole, "add_up", lambda *arguments: passes.append(1) or add_up(*arguments))
    assert printed(Wording(whole, NO_WORDS, table).sentence(found)) == (
        "plain is 0 or owed is at most 0 or half is above 6 but below 8 or gappy is missing or at most 2"
    )
    assert len(passes) == 1


def random_sentence(random):
    def pick(*items):
        return items[random.integers(len(items))]

    columns = random.choice(shop().features, random.integers(1, 4))

    def number(name):
        return Decimal(pick(70, 80, 85, 100) if name == "score" else pick(*range(11), "2.5", -1))

    def comparison(name):
        column = nodes.ColumnRef(name)
        if name in ("vip", "app"):
            return nodes.Flag(column, pick(True, False))
        if name in ("sex", "side", "zone", "town"):
            values = random.choice(
                list("FMm" if name == "sex" else "ABCDEa"), pick(1, 1, 2, 3), replace=False
            )
            return nodes.OneOf(column, tuple(values.tolist()), exact=random.random() < 0.1)
        if name in ("seen", "due"):
            period = pick(nodes.Period(1, "month"), nodes.Period(3, "month"))
            return pick(
                nodes.WithinLast(column, pick(7, 30, 60)),
                nodes.Ago(column, pick("<=", ">", ">="), period),
                nodes.CompareDate(column, pick(">", "<="), date(2025, 4, 1)),
            )
        low, high = sorted([number(name), number(name)])
        cut = nodes.Compare(column, pick("=", ">", ">=", "<", "<="), number(name))
        both = nodes.Range(column, low, high, pick(True, False), pick(True, False))
        return pick(cut, cut, both, nodes.OneOfNumbers(column, (low, high))) if low < high else cut

    def condition(size):
        if size == 1:
            test = comparison(str(pick(*columns)))
            clause = pick(test, test, test, test, nodes.MissingOr(test), nodes.Missing(test.operand))
            return pick(clause, clause, nodes.Not(clause))
        if size > 2 and random.random() < 0.2:
            checklist = nodes.AtLeast(pick(*range(1, size + 1)), tuple(map(condition, [1] * size)))
            return pick(checklist, nodes.Not(checklist))
        left = int(random.integers(1, size))
        parts = condition(left), condition(size - left)
        return pick(*[nodes.And(parts), nodes.Or(parts)] * 3, nodes.Xor(*parts), nodes.Not(nodes.And(parts)))

    if random.random() < 0.75:
        return nodes.Target(condition(pick(1, 2, 3, 4, 5)))
    return nodes.Send(tuple(nodes.Rule(pick("X", "Y", None), condition(pick(1, 2))) for _ in range(3)), "Y")


def decisions(document):
    return np.array(walk.decisions(document), object)[policy_actions(document, shop().table, as_of=TODAY)]


@pytest.mark.parametrize("count", [300, pytest.param(5000, marks=pytest.mark.slow)])
def test_every_row_is_decided_alike_in_no_more_clauses(count):
    random, wording = np.random.default_rng(count), Wording(shop(), NO_WORDS, ())
    for _ in range(count):
        found = nodes.Document((random_sentence(random),))
        plain = nodes.Document((wording.sentence(found.sentence),))
        text = print_document(plain)
        assert (decisions(plain) == decisions(found)).all(), (print_document(found), text)
        assert len(walk.sentence_clauses(plain)) <= len(walk.sentence_clauses(found))
        assert "not both above" not in text and "not both at" not in text, print_document(found)
        assert parse_policy(text) == plain


@pytest.mark.parametrize("count", [100, pytest.param(2000, marks=pytest.mark.slow)])
def test_with_no_facts_the_meaning_is_the_same(count, monkeypatch):
    monkeypatch.setattr(TableFacts, "facts", lambda self, operand: Facts())
    monkeypatch.setattr(TableFacts, "first_alike", lambda self, clause, others: clause)
    random, wording = np.random.default_rng(count), Wording(shop(), NO_WORDS, ())
    for _ in range(count):
        found = random_sentence(random)
        old, new = (targetif.Policy(nodes.Document((one,))) for one in (found, wording.sentence(found)))
        assert old.diff(new).verdict == "equivalent", (old.sentence, new.sentence)
