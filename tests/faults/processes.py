"""The real command, in a process of its own."""

import os
import resource
import shlex
import subprocess
import sys

import pandas as pd

from tests.search.worlds import planted

POLICY = "target a customer if age > 40 and member. Example: age is 50, member is true: target.\n"
STUDY = "test.csv --treatment w --outcome y"


def furnish(folder):
    (folder / "p.policy").write_text(POLICY)
    pd.DataFrame(planted(1500)[0]).to_csv(folder / "test.csv", index=False)


def start(folder, command, *, caps=None, variables=None, before=(), **streams):
    """`caps` maps a resource to its limit, and `before` is a command to run it under."""

    def cap():
        for kind, most in (caps or {}).items():
            resource.setrlimit(kind, (most, most))

    threads = dict.fromkeys(["NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")
    return subprocess.Popen(
        [*before, sys.executable, "-m", "targetif", *shlex.split(command)],
        cwd=folder,
        env=os.environ | threads | (variables or {}),
        preexec_fn=cap,
        encoding="utf-8",
        **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams,
    )


def finish(process):
    """The exit status, the output and the diagnostics. Whatever went wrong, there is no traceback."""
    with process:
        try:
            out, err = process.communicate(timeout=600)
        finally:
            process.kill()
    assert "Traceback" not in (err or "")
    assert "Exception ignored" not in (err or "")
    return process.returncode, out, err


def run(folder, command, **options):
    return finish(start(folder, command, **options))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}
