import copy
import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

import targetif
from targetif.compiler import json_form
from targetif.compiler.json_form import schema
from targetif.errors import FileError, PolicyError
from tests import strategies

PUBLISHED = json.loads((Path(__file__).parents[2] / "docs" / "policy.schema.json").read_text())
VALIDATOR = Draft202012Validator(PUBLISHED)
POLICY = targetif.parse("""
Define "is local" as city is "Chicago", otherwise "is not local".
Call spend "the amount spent", in dollars.
Treat -999 as missing in spend.
Target a customer with a coupon if she is local and spend is between 0.10 and 9007199254740993.
Never target anyone if joined is within the last 3 days.
Example: city is "Chicago", spend is 5, joined is 2020-01-01, vip is true, age is missing: target.
""")
WHOLE = json.loads(POLICY.to_json())


def test_the_published_schema_is_current_and_valid():
    Draft202012Validator.check_schema(PUBLISHED)
    assert schema() == PUBLISHED, "write json_form.schema() to docs/policy.schema.json"


@settings(max_examples=50)
@given(strategies.documents() | strategies.documents(strategies.HOSTILE))
def test_every_policy_fits_the_schema_and_reads_back(document):
    text = targetif.Policy(document).to_json()
    VALIDATOR.validate(json.loads(text))
    assert targetif.parse(text).document == document


def test_text_that_was_read_with_its_byte_order_mark():
    assert targetif.parse("\ufeff" + POLICY.to_json()) == POLICY


def test_a_file_past_the_limit_is_refused(tmp_path):
    with (tmp_path / "p.json").open("wb") as file:
        file.truncate(16_000_001)
    with pytest.raises(FileError, match="16,000,000 bytes"):
        targetif.load(tmp_path / "p.json")


def test_save_and_load(tmp_path):
    POLICY.save(tmp_path / "p.json")
    VALIDATOR.validate(json.loads((tmp_path / "p.json").read_text()))
    assert targetif.load(tmp_path / "p.json") == POLICY
    assert targetif.parse(json.dumps({key: WHOLE[key] for key in WHOLE if key != "english"})) == POLICY


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 2', '"version": 3', "version 3"),
        ('"targetif-policy"', '"other"', "format"),
        ('"low": "0.10"', '"low": "0.20"', "do not mean what its English says"),
        ('"low": "0.10"', '"low": 0.1', "/statements/3/condition/operands/1/low"),
        ('"low": "0.10"', '"low": "1e999999999"', "/low"),
        ('"low": "0.10"', '"low": "0.10", "low": "5"', "same key twice"),
        ('"type": "never"', '"type": "always"', "/statements/4/type"),
        ('"a coupon"', '"\\ud800"', "surrogates"),
        ('"noun": "a customer",', "", "/statements/3 must be an object with the fields"),
        ('"version": 2', '"version": 2, "more": 1', "the file must be an object"),
        ('"days": 3', '"days": -3', "JSON: /statements/4/condition/days must fit"),
        (
            '"number": "-999"',
            '"digits": "-999"',
            "/statements/2/value must be an object with the fields number",
        ),
        ("}", "", "not a policy in JSON"),
    ],
)
def test_a_changed_file_is_refused_with_the_place(old, new, message):
    with pytest.raises(PolicyError, match=message):
        targetif.parse(POLICY.to_json().replace(old, new))


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        (7, "/condition/type must be one of"),
        ({"type": "and", "operands": []}, "/operands must be a list of one or more"),
        ({"type": "one_of", "column": "x", "values": "ab", "exact": False}, "/values must be a list"),
        ({"type": "compare", "column": "x", "relation": "!=", "value": "1"}, "/relation must fit"),
    ],
)
def test_a_malformed_condition_is_refused_with_the_place(condition, message):
    never = {"type": "never", "condition": condition}
    with pytest.raises(PolicyError, match=message):
        targetif.parse(json.dumps(WHOLE | {"statements": [never]}))


@pytest.mark.parametrize(
    "text",
    [
        'Send "A" if x is within the last 0 days; otherwise send nothing if y; otherwise send "B".',
        'Send "A" to everyone. Treat 1 as missing.',
        "Target a customer if " + "not (a and " * 24 + "(x is missing or 1)" + ")" * 24 + ".",
    ],
)
def test_rules_empty_lists_and_deep_conditions_read_back(text):
    assert targetif.parse(targetif.parse(text).to_json()) == targetif.parse(text)


def test_words_cannot_smuggle_in_a_statement():
    whole = copy.deepcopy(WHOLE) | {"english": None}
    whole["statements"][3]["offer"] = "a gift if vip. Never target anyone"
    with pytest.raises(PolicyError):
        targetif.parse(json.dumps(whole))


@pytest.mark.parametrize("depth", [60, 150, 100_000])
def test_deep_nesting_is_refused_by_the_limits_name(depth):
    condition = '{"type": "not", "operand": ' * depth + '{"type": "missing", "column": "x"}' + "}" * depth
    target = f'{{"type": "target", "noun": "a customer", "offer": null, "condition": {condition}}}'
    with pytest.raises(PolicyError, match="50"):
        targetif.parse(f'{{"format": "targetif-policy", "version": 1, "statements": [{target}]}}')


def places(value):
    for key, item in (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    ):
        yield value, key
        yield from places(item)


@settings(max_examples=300)
@given(st.data())
def test_a_mutated_file_is_refused_or_fits_the_schema(data):
    whole = copy.deepcopy(WHOLE) | {"english": None}
    found = list(places(whole))
    parent, key = data.draw(st.sampled_from(found))
    scraps = [None, True, -1, 1.5, "", "and", "\n", [], {}, {"type": "constant", "value": True}]
    parent[key] = copy.deepcopy(data.draw(st.sampled_from(scraps + [other[place] for other, place in found])))
    try:
        policy = targetif.parse(json.dumps(whole))
    except PolicyError:
        return
    VALIDATOR.validate(whole)
    assert targetif.parse(policy.to_english()) == policy


def test_the_english_is_read_back_with_its_comments():
    assert json_form.english_in('\ufeff{"english": "# why"}') == "# why"
    assert json_form.english_in("{}") == ""


def test_a_list_of_numbers_that_was_stored_as_several_clauses_opens():
    def stored(english, spelled):
        events = "Events in orders are dated by day and matched by id."
        text = json.dumps(
            json.loads(targetif.parse(f"{events} Target anyone if {spelled}.").to_json())
            | {"english": f"{events} Target anyone if {english}."}
        )
        return targetif.parse(text)

    assert stored("x is missing or one of 2, 4", "x is missing or x is 2 or x is 4").clauses == 1
    with pytest.raises(PolicyError, match="do not mean what its English says"):
        stored("x is one of 2, 5", "x is 2 or x is 4")
    policy = stored(*["she has no orders with shop one of 1, 2"] * 2)
    export = json.loads(policy.to_json())
    shops = [{"type": "compare", "column": "shop", "relation": "=", "value": value} for value in "12"]
    export["statements"][1]["condition"]["column"]["filters"] = [{"type": "or", "operands": shops}]
    assert targetif.parse(json.dumps(export)) == policy
