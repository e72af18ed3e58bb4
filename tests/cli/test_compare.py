import json
import subprocess
import sys

import pandas as pd
import pytest

from tests.blackbox.worlds import planted

STUDY = ["--treatment", "w", "--outcome", "y", "--margin", "1", "--cost", "0.8"]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    path = tmp_path_factory.mktemp("compare") / "test.csv"
    table = planted(1500)[0]
    pd.DataFrame(table | {"[red]old": ["yes" if it > 0 else "no" for it in table["z"]]}).to_csv(
        path, index=False
    )
    return path


def test_json(cli, data):
    firm = ["--customers", "1000000", "--fine", "50000", "--enforcement-rate", "0.1", "--benefit", "-5"]
    run = cli("compare", data, *STUDY, "--models", "lasso", "--project", "--bootstrap", "20", *firm, "--json")
    result = json.loads(run.out)
    assert set(result["models"]) == {"Lasso", "Comprehensible Policy", "Policy Tree", "Blanket", "No one"}
    values = {name: it["value"]["estimate"] for name, it in result["models"].items()}
    cost = result["cost_of_explanation"]["estimate"]
    assert cost == pytest.approx(values["Lasso"] - values["Comprehensible Policy"])
    assert result["compliance"]["loss_with_sentence"]["estimate"] == pytest.approx(1e6 * cost + 5)
    assert result["ex_post"]["bootstrap"]["draws"] == result["search"]["bootstrap"]["draws"] == 20


def test_terminal(cli, data):
    own = ["--add-model", "sklearn.linear_model:Ridge", "--decisions", "[red]old"]
    firm = ["--customers", "1e7", "--enforcement-rate", "0.1"]
    run = cli("compare", data, *STUDY, "--models", "none", *own, "--project", *firm)
    assert run.status == 0
    text = " ".join(run.out.split())
    for words in (
        "Ridge (best)",
        "Column [red]old",
        "Ex post policy",
        "2 million",
        "not legal advice",
    ):
        assert words in text


def test_cuda_without_a_gpu_stops_at_once(cli, monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    run = cli("compare", "never-read.csv", *STUDY, "--device", "cuda")
    assert run.status == 2
    assert "needs a GPU" in run.err


def test_several_offers(cli, tmp_path):
    table = planted(600)[0]
    pd.DataFrame(table | {"w": ["none", "mail", "call"] * 200}).to_csv(tmp_path / "arms.csv", index=False)
    run = cli(
        "compare",
        tmp_path / "arms.csv",
        *STUDY,
        "--control",
        "none",
        "--models",
        "lasso",
        "--report",
        tmp_path / "r.html",
    )
    assert run.status == 0
    assert '" for all' in run.out
    assert "<h1>The cost of explanation" in (tmp_path / "r.html").read_text()


def test_without_the_extra(data):
    code = (
        "import sys, importlib.util as util; find = util.find_spec\n"
        "util.find_spec = lambda name, *rest: None if name in ('torch', 'econml') else find(name, *rest)\n"
        "from targetif.cli import execute\n"
        "assert execute(sys.argv[1:]) == 2\n"
        "assert execute([*sys.argv[1:], '--models', 'lasso,boosted']) == 0\n"
        "assert not {'torch', 'econml', 'matplotlib'} & set(sys.modules)"
    )
    run = subprocess.run(
        [sys.executable, "-c", code, "compare", data, *STUDY], capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr
    assert 'compare needs the extra "blackbox"' in run.stderr
    assert "--models lasso,boosted" in run.stderr
    assert "Boosted DR Learner" in run.stdout
