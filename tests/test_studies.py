"""The studies in examples/, on reduced data."""

import re
import runpy
import sys

import pytest

import targetif
from tests.conftest import ROOT


@pytest.fixture
def study(monkeypatch, capsys, tmp_path):
    def run(name, *arguments):
        monkeypatch.syspath_prepend(ROOT / "examples")
        monkeypatch.setattr(
            sys, "argv", [name, *map(str, arguments), "--models", "lasso", "--out", str(tmp_path)]
        )
        runpy.run_path(str(ROOT / "examples" / f"{name}_study.py"), run_name="__main__")
        out = capsys.readouterr().out
        assert targetif.load(tmp_path / "found.policy").sentence in " ".join(out.split())
        assert "not legal advice" in out
        assert "The cost of explanation" in (tmp_path / "compare.html").read_text(encoding="utf-8")
        return out

    return run


def test_retailer(study):
    out = study("retailer", "--rows", 6000, "--columns", 7)
    assert out.startswith("Every figure below comes from simulated customers. None is a result of the paper.")


def test_hillstrom(study, public_data):
    assert "Kevin Hillstrom" in study("hillstrom", public_data / "hillstrom.csv.gz", "--rows", 5000)


def test_social_pressure(study, public_data):
    assert re.search(
        r"sex +Female", study("social_pressure", public_data / "social_pressure.csv.gz", "--rows", 6000)
    )
