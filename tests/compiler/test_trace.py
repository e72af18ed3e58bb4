"""Fingerprints, and the outputs that carry them."""

import json
from datetime import date, datetime
from itertools import combinations

import openpyxl
import pyarrow.parquet as pq
import pytest

import targetif
from targetif.compiler.trace import AuditTrace

BASE = 'Target a customer if age is above 30 and city is one of "A", "B".'
NAMED = f'{BASE} Name this policy "May */ 1".'
EVENTS = "Events in orders are dated by at_time and matched by id. Target anyone if"


@pytest.mark.parametrize(
    "text",
    [
        'Target anyone if City is one of "b", "a" and age > 30.0.  # A comment',
        'Define "grown" as age is above 30. Target a member if grown and city is one of "A", "B".',
        'Target anyone if (age > 30 or age > 30) and (age > 30 and city is one of "A", "B").',
        f'{BASE} Call age "her age", in years.',
        'Define "keen" as age > 30 and city is one of "A", "B". Target anyone if keen and age > 30.',
        NAMED,
    ],
)
def test_wording_does_not_count(text):
    assert targetif.parse(text).fingerprint == targetif.parse(BASE).fingerprint


DIFFERENT = [
    BASE,
    BASE.replace("above", "at least"),
    BASE.replace("30", "31"),
    BASE.replace(" and", " or"),
    BASE.replace('"B"', '"C"'),
    f"{BASE} Treat 99 as missing in age.",
    f"{BASE} Never target anyone if opted_out.",
    f"{NAMED} Hold out 10% of those targeted, by id.",
    f"{NAMED} Hold out 11% of those targeted, by id.",
    f"{NAMED} Hold out 10% of those targeted, by key.",
    f"{NAMED} Also target 10% of the rest, by id.",
    f"{NAMED.replace('May', 'June')} Hold out 10% of those targeted, by id.",
    'Send "A" if age is above 30; otherwise send "B".',
    'Send "B" if age is above 30; otherwise send "A".',
    "Target anyone if joined is within the last 30 days.",
    'Target anyone if joined is within the last 30 days. Count days in "Asia/Tokyo".',
    f"{EVENTS} she has no orders in the last 3 months.",
    f"{EVENTS} she has no orders in the last 3 days.",
    f'{EVENTS} she has no orders with kind "a" in the last 3 days.',
    f"{EVENTS} the total amount of her orders is above 5.",
    f"{EVENTS} the largest amount of her orders is above 5.",
    'Target anyone if wait is above 5. Call wait "her wait", in days.',
    'Target anyone if wait is above 5. Call wait "her wait", in hours.',
    "Target anyone if p xor q.",
]


def test_whatever_changes_a_decision_counts():
    prints = {text: targetif.parse(text).fingerprint for text in DIFFERENT}
    assert [pair for pair in combinations(DIFFERENT, 2) if prints[pair[0]] == prints[pair[1]]] == []


def test_fingerprints_are_the_same_in_every_release():
    assert " ".join(targetif.parse(text).fingerprint for text in DIFFERENT[5::3]) == (
        "307a436ca602 4c64aabfb2ef f06306b7469a 95b94f1d2c5e cc26a18f9b60 5cda5fcf7eaf 6f324d0d9264"
    )


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("a.csv", lambda path: path.with_name("a.csv.targetif.json").read_text()),
        ("a.parquet", lambda path: pq.read_metadata(path).metadata[b"targetif"]),
        (
            "a.xlsx",
            lambda path: json.dumps(
                {it.name.split()[1]: it.value for it in openpyxl.load_workbook(path).custom_doc_props}
            ),
        ),
    ],
)
def test_each_output_of_apply_is_traced(name, read, tmp_path):
    (tmp_path / "in.csv").write_text("age,city\n40,A\n20,B\n")
    (policy := targetif.parse(NAMED)).apply(tmp_path / "in.csv", tmp_path / name, as_of="2024-05-01")
    trace = {"name": "May */ 1", "fingerprint": policy.fingerprint, "as_of": "2024-05-01"}
    assert json.loads(read(tmp_path / name)) == trace


@pytest.mark.parametrize("form", ["english", "tree", "dot", "svg", "sql", "query", "python", "json"])
def test_each_compiled_form_is_traced(cli, form, tmp_path):
    (policy := targetif.parse(NAMED)).save(tmp_path / "a.policy")
    run = cli("compile", tmp_path / "a.policy", "--to", form)
    assert policy.fingerprint in (run.err if form in ("english", "json") else run.out)
    if form in ("sql", "query"):
        assert "*/ 1" not in run.out


def test_the_sides_of_xor_may_swap():
    one, other = (targetif.parse(f"Target anyone if {a} xor {b}.") for a, b in (("p", "q"), ("q", "p")))
    assert one.fingerprint == other.fingerprint


def test_a_name_is_no_encoding_to_python(cli, tmp_path):
    targetif.parse('Target anyone if city is "Zürich". Name this policy "Geocoding: latin-1".').save(
        tmp_path / "a.policy"
    )
    exec(cli("compile", tmp_path / "a.policy", "--to", "python").out.encode(), module := {})
    assert module["decide"]({"city": "Zürich"})


@pytest.mark.parametrize(
    ("text", "as_of", "line"),
    [
        (BASE, None, "Policy with fingerprint {}."),
        (NAMED, date(2024, 5, 1), 'Policy "May */ 1" with fingerprint {}, as of 2024-05-01.'),
        (BASE, datetime(2024, 5, 1, 9, 30, 0, 7), "Policy with fingerprint {}, as of 2024-05-01T09:30:00."),
    ],
)
def test_a_trace_in_words(text, as_of, line):
    policy = targetif.parse(text)
    assert str(AuditTrace.of(policy.document, as_of)) == line.format(policy.fingerprint)


def fingerprint_of(condition):
    return targetif.parse(f"Target anyone if {condition}.").fingerprint


def test_a_list_of_numbers_has_the_fingerprint_of_its_clauses():
    assert (
        fingerprint_of("plan is one of 2, 4, 7")
        == fingerprint_of("plan=7 or plan=4 or plan=2")
        == "9fe8a106662f"
    )
    assert fingerprint_of("plan is missing or 2 or 4, or vip") == "9aba59b59e7b"


def test_a_checklist_counts_its_items_in_any_order():
    assert (
        fingerprint_of("at least 2 of (a, b, c)")
        == fingerprint_of("2 or more of (c, a, b)")
        == "0dec8e6fb978"
    )
    assert fingerprint_of("at least 1 of (a, b, c)") == fingerprint_of("a or b or c")
    assert fingerprint_of("at least 3 of (a, b, c)") == fingerprint_of("a and b and c")
    lists = "2 of (a, b, c)", "2 of (a, a, b, c)", "2 of (a, b, c, d)", "3 of (a, b, c, d)"
    assert len({fingerprint_of(f"at least {listed}") for listed in lists}) == len(lists)
