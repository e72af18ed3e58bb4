"""What every command shares: help, the version, faults of the system, and Tab completion."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from importlib.metadata import version
from unittest import mock

import pytest

from targetif.cli import COMMANDS, build_app


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_an_example_that_parses(cli, monkeypatch, name):
    monkeypatch.setenv("COLUMNS", "200")
    examples = [shlex.split(it) for it in re.findall(r"Example: targetif (.+)", cli(name, "--help").out)]
    assert examples
    for example in examples:
        command, _, _ = build_app(example).parse_args(example)
        assert command.__module__ == f"targetif.cli.{name}"


def test_help_lists_every_command(cli):
    assert re.findall(r"^│ (\w+) ", cli("--help").out, re.M) == list(COMMANDS)


def test_version(cli):
    assert cli("--version").out.strip() == version("targetif")


@pytest.mark.parametrize(
    ("fault", "cause"), [(MemoryError(), "not enough memory"), (OSError(24, "Too many", "a.csv"), "a.csv")]
)
def test_a_fault_of_the_system_shows_no_traceback(cli, fault, cause):
    with mock.patch("targetif.cli.fmt.format_files", side_effect=fault):
        run = cli("fmt", ".")
    assert run.status == 2
    assert cause in run.err


@pytest.mark.parametrize("arguments", [["lint", "."], ["fmt", "."], ["--help"]])
def test_quick_commands_load_no_heavy_library(tmp_path, arguments):
    (tmp_path / "a.policy").write_text("Target a customer if age is above 30.\n")
    command = [sys.executable, "-X", "importtime", "-m", "targetif", *arguments]
    imports = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stderr
    loaded = {line.split()[-1] for line in imports.splitlines()}
    assert "cyclopts" in loaded
    assert not {"numpy", "pandas", "numba", "pyarrow", "sqlglot", "matplotlib"} & loaded


@pytest.mark.skipif(not shutil.which("bash") or os.name != "posix", reason="there is no bash")
def test_tab_completes_in_bash(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_DATA_HOME", raising=False)
    assert cli("--install-completion", "--shell", "bash").status == 0
    (tmp_path / "holiday.policy").touch()
    typed = {
        "sea\t": "search",
        "search --max-s\t": "search --max-share",
        "compile holi\t--to sq\t": "compile holiday.policy --to sql",
        **{f"{name} holi\t": f"{name} holiday.policy" for name in ("lint", "fmt", "test", "diff", "apply")},
    }
    keys = 'targetif() { echo "$*"; }\n' + "".join(f"targetif {line}\n" for line in typed)
    # An interactive bash edits its input with Readline even from a pipe.
    bash = subprocess.run(
        ["bash", "-i"], input=keys, cwd=tmp_path, capture_output=True, text=True, start_new_session=True
    )
    assert bash.stdout.splitlines() == list(typed.values())
