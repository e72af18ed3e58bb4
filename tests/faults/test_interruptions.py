"""Ctrl-C, a kill, a full disk and a closed pipe. tests/cli/test_apply.py has these for `apply`."""

import os
import resource
import signal
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import targetif
from tests.faults.processes import STUDY, contents, finish, furnish, run, start
from tests.search.worlds import with_effect

pytestmark = pytest.mark.skipif(not Path("/proc/self/stat").exists(), reason="these tests need Linux")
slow = pytest.mark.slow
LONG_SEARCH = "search wide.csv --treatment w --outcome y --scores ipw --method exact --clauses 5"
PRINTING = [
    "lint p.policy",
    "compile p.policy --to sql",
    *(
        pytest.param(command, marks=slow)
        for command in (
            "fmt p.policy --check",
            "test p.policy --json",
            "diff p.policy p.policy",
            "explain p.policy test.csv --row 1",
            f"check {STUDY}",
            f"evaluate p.policy {STUDY}",
            "--help",
        )
    ),
]


@pytest.fixture
def folder(tmp_path):
    furnish(tmp_path)
    (tmp_path / "earlier.out").write_text("earlier")
    return tmp_path


@pytest.fixture
def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


@pytest.fixture
def full_disk():
    with Path("/dev/full").open("w") as device:
        yield device


@pytest.mark.parametrize("command", PRINTING)
def test_a_closed_pipe_ends_the_command_quietly(folder, closed_pipe, command):
    assert run(folder, command, stdout=closed_pipe) == (141, None, "")


@pytest.mark.parametrize("command", PRINTING)
def test_output_that_meets_a_full_disk_is_an_error(folder, full_disk, command):
    status, _, err = run(folder, command, stdout=full_disk)
    assert (status, err.count("\n")) == (2, 1)
    assert "No space left" in err


@slow
@pytest.mark.parametrize("stream", ["closed_pipe", "full_disk"])
def test_a_found_policy_is_saved_though_it_cannot_be_printed(folder, request, stream):
    status, _, _ = run(folder, f"search {STUDY} --out found.policy", stdout=request.getfixturevalue(stream))
    assert status == {"closed_pipe": 141, "full_disk": 2}[stream]
    assert "member" in targetif.load(folder / "found.policy").columns


@pytest.mark.parametrize(
    "command",
    [
        "fmt p.policy",
        "compile p.policy --to python --out earlier.out",
        pytest.param(f"search {STUDY} --out earlier.out", marks=slow),
        pytest.param(f"check {STUDY} --report report.html", marks=slow),
    ],
)
def test_a_file_that_cannot_be_finished_leaves_the_folder_as_it_was(folder, command):
    before = contents(folder)
    status, _, err = run(folder, command, caps={resource.RLIMIT_FSIZE: 40})
    assert status == 2
    assert "Cannot write" in err
    assert contents(folder) == before


def after_working(process, seconds):
    """Wait for so much processor time, which a busy machine does not change."""
    while process.poll() is None:
        fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
        if int(fields[11]) + int(fields[12]) > seconds * os.sysconf("SC_CLK_TCK"):
            return process
        time.sleep(0.01)
    raise AssertionError(f"It ended too soon: {finish(process)}")


@pytest.fixture
def long_work(folder):
    """A search that would take hours, and pigeons that the solver cannot fit in their holes in time."""
    cells = np.random.default_rng(0).normal(size=(60, 4000))
    pd.DataFrame(with_effect({f"x{n}": line for n, line in enumerate(cells)}, 0)).to_csv(folder / "wide.csv")
    holes = range(11)
    placed = ["(" + " or ".join(f"p{pigeon}h{hole}" for hole in holes) + ")" for pigeon in range(12)]
    rivals = [
        (a, hole, " or ".join(f"p{b}h{hole}" for b in range(a))) for a in range(1, 12) for hole in holes
    ]
    apart = [f"not (p{a}h{hole} and ({others}))" for a, hole, others in rivals]
    (folder / "hard.policy").write_text(f"Target a customer if {' and '.join(placed + apart)}.")
    return folder


@slow
@pytest.mark.parametrize(
    ("command", "seconds"),
    [("lint hard.policy", 1.5), *((f"{LONG_SEARCH} --out earlier.out", seconds) for seconds in (0.3, 0.8))],
)
def test_ctrl_c_stops_the_work_and_writes_nothing(long_work, command, seconds):
    before = contents(long_work)
    process = after_working(start(long_work, command), seconds)
    process.send_signal(signal.SIGINT)
    status, out, err = finish(process)
    # If the signal lands inside an exec, CPython ends by SIGINT itself, which a shell also reports as 130.
    assert (status in (130, -signal.SIGINT), out, err.splitlines()[-1]) == (True, "", "Stopped.")
    assert contents(long_work) == before


@slow
def test_ctrl_c_in_a_long_exact_search_keeps_the_best_sentence_unproven(long_work):
    process = start(long_work, f"{LONG_SEARCH} --json")
    assert "will take about" in process.stderr.readline()
    after_working(process, 8).send_signal(signal.SIGINT)
    status, out, _ = finish(process)
    assert status == 0
    assert '"proven_optimal": false' in out


@slow
@pytest.mark.parametrize("kill", [signal.SIGTERM, signal.SIGKILL])
def test_a_killed_search_leaves_the_folder_as_it_was(long_work, kill):
    before = contents(long_work)
    process = after_working(start(long_work, f"{LONG_SEARCH} --out earlier.out --report report.html"), 2)
    process.send_signal(kill)
    assert finish(process)[0] in (-kill, 128 + kill)
    assert contents(long_work) == before


@slow
@pytest.mark.parametrize("kill", [signal.SIGINT, signal.SIGKILL])
def test_each_file_of_a_stopped_fmt_is_whole(folder, kill):
    messy, tidy = (folder / "p.policy").read_text(), targetif.load(folder / "p.policy").to_english()
    files = [folder / f"a{number:04}.policy" for number in range(1500)]
    for file in files:
        file.write_text(messy)
    process = start(folder, "fmt .")
    while files[5].read_text() == messy and process.poll() is None:
        time.sleep(0.001)
    process.send_signal(kill)
    finish(process)
    assert {file.read_text() for file in files} == {messy, tidy}
    assert "already formatted" in run(folder, "fmt .")[1]
    assert {file.read_text() for file in files} == {tidy}
