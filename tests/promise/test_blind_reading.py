"""Hurried sentences, and what a reader who had seen no manual took each to mean. The table is model-labelled.

One model wrote the sentences. For each that ran, another said what a few customers get as of 2024-03-01: Y,
N, an action, or ? where it saw two readings. Most ? are about a blank under `is not`.
"""

import json
from datetime import date
from pathlib import Path

import pytest

import targetif

CASES = list(map(json.loads, Path(__file__).with_name("blind_reading.jsonl").read_text("utf-8").splitlines()))
AS_OF = date(2024, 3, 1)
CUSTOMER = {
    **dict.fromkeys(["age", "spend", "orders", "store", "score"], (30,)),
    **dict.fromkeys(["city", "country", "channel", "tier"], ("other",)),
    **dict.fromkeys(["vip", "newbie", "opted_out", "bounced", "unsubscribed"], (True,)),
    **dict.fromkeys(["last_order", "last_open", "joined"], (AS_OF,)),
}


def running(case):
    """The policy, unless it is refused or does not fit the table that its author had in mind."""
    try:
        (policy := targetif.parse(case["text"])).mask(CUSTOMER)
    except targetif.TargetifError:
        return None
    return policy


@pytest.mark.parametrize("round", sorted({case["round"] for case in CASES}))
def test_whatever_runs_has_been_read_and_means_what_the_reader_took_it_to(round):
    policies = [(case, policy) for case in CASES if case["round"] == round and (policy := running(case))]
    assert len(policies) > 40
    for case, policy in policies:
        assert "answers" in case, f"Nobody has read: {case['text']}"
        for cells, answer in zip(case["rows"], case["answers"], strict=True):
            decision = policy.decide_one(dict(zip(case["columns"], cells, strict=True)), as_of=AS_OF)
            assert answer in ("?", {True: "Y", False: "N", None: "N"}.get(decision, decision)), case["text"]
