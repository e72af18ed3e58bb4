"""A column serves the sentence, adjustment only, or nothing. Those that tell who someone is serve nothing."""

import numpy as np
import pytest

import targetif
from tests.promise import exports
from tests.promise.exports import ROLES, agrees, result, searched, written

ROWS = np.arange(3000)


def responding(responds, **columns):
    table, random = exports.customers()
    return exports.selling(table.assign(**columns), random, np.where(responds, 10, -3))


@pytest.mark.parametrize(
    ("options", "in_sentences", "noise"),
    [({"before": "prior"}, True, 2), ({"adjust": "prior"}, False, 2), ({"ignore": "prior"}, False, 20)],
)
def test_a_strong_predictor_narrows_the_interval_unless_it_is_ignored(options, in_sentences, noise):
    table, random = exports.customers()
    table["prior"] = random.uniform(0, 70, len(table)).round(1)
    experiment = targetif.Experiment(exports.selling(table, random, 3, table.prior, 2), **ROLES, **options)
    assert ("prior" in experiment.features) == in_sentences
    gain = targetif.evaluate(targetif.parse("Target everyone."), experiment).gain_over_nobody
    assert agrees(gain, 2)
    assert (gain.high - gain.low) / 2 == pytest.approx(1.96 * 2 * noise / len(table) ** 0.5, rel=0.3)


def test_a_column_for_adjustment_enters_no_sentence_though_it_shapes_the_effect(cli, tmp_path):
    found = result(searched(cli, tmp_path, exports.sound(), "--adjust", "balance", "--clauses", 2))
    assert [it for it in (*found["path"], *found["alternatives"]) if "balance" in it["sentence"]] == []


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("sex", (1, 2)),
        ("CustomerGender", ("a", "b")),
        ("race_code", (1, 2)),
        ("religion", ("a", "b")),
        ("is_female", (0, 1)),
        ("group", ("Male", "Female")),
    ],
)
def test_a_sensitive_column_is_protected_unless_features_names_it_in_full(name, values):
    table = responding(ROWS % 2, **{name: np.take(values, ROWS % 2)})
    for features in (None, "*"):
        experiment = targetif.Experiment(table, features=features, **ROLES)
        assert (experiment.features, experiment.protected) == (("balance", "tenure"), (name,))
    named = targetif.Experiment(table, features=[name, "tenure"], **ROLES)
    assert set(targetif.find_policy(named, clauses=1).policy.columns) == {name}


@pytest.mark.parametrize("name", ["essex", "trace", "terrace", "embrace_score", "manager"])
def test_a_name_that_merely_contains_a_sensitive_word_is_a_feature(name):
    assert name in targetif.Experiment(responding(ROWS % 2, **{name: ROWS % 2}), **ROLES).features


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("email", [f"reader{it // 200}@example.org" for it in ROWS]),
        ("reply_to", [f"reader{it // 200}@example.org" for it in ROWS]),
        ("callback", [f"+1 202 555 01{it // 200:02}" for it in ROWS]),
        ("surname", [f"Family {max(it, 400) // 8}" for it in ROWS]),
        ("account_number", 5_000_000 + 37 * ROWS),
        ("zip", 10_001 + ROWS // 30),
        ("exported_at", np.datetime64("2023-05-01T08:00") + ROWS),
    ],
    ids=lambda it: it if isinstance(it, str) else "",
)
def test_a_column_that_identifies_is_no_feature(name, cells):
    experiment = targetif.Experiment(responding(ROWS < 400, **{name: cells}), as_of="2023-06-01", **ROLES)
    assert experiment.predictors == ("balance", "tenure")


def test_an_address_reaches_no_output_even_if_features_names_its_column(cli, tmp_path):
    table = responding(ROWS < 400, email=[f"reader{max(it, 400) // 4}@example.org" for it in ROWS])
    policy, report = tmp_path / "mail.policy", tmp_path / "report.html"
    run = searched(cli, tmp_path, table, "--features", "email,tenure", "--out", policy, "--report", report)
    assert run.status == 0, run.err
    assert "example.org" not in run.out + run.err + policy.read_text() + report.read_text()


@pytest.mark.parametrize("stored", ['"balance"', '["balance"]'])
@pytest.mark.parametrize("option", ["protected", "ignore", "adjust"])
def test_a_flag_adds_to_the_list_of_a_study(cli, tmp_path, option, stored):
    (study := tmp_path / "study.toml").write_text(f"{option} = {stored}\n")
    path = written(exports.sound().assign(parity=ROWS % 2), tmp_path)
    found = result(cli("check", path, *exports.FLAGS, "--study", study, f"--{option}", "tenure", "--json"))
    assert [it["column"] for it in found["balance"]] == ["parity"]


def test_a_remedy_keeps_what_the_study_and_the_flags_ruled_out(cli, tmp_path):
    (study := tmp_path / "study.toml").write_text('ignore = ["balance"]\n')
    table = exports.sound().assign(parity=ROWS % 2, third=ROWS % 3)
    table["opened"] = table.mailed * (ROWS % 5 > 1)
    stop = searched(cli, tmp_path, table, "--study", study, "--ignore", "tenure")
    checked = result(cli("check", *exports.commands(stop)[0][1:]))
    assert {it["column"] for it in checked["balance"]} == {"parity", "third"}
