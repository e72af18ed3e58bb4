"""Every mutant of the compiler and the exact search must be killed, or listed in equivalent.toml."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.conftest import ROOT


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="the campaigns fork, and read /proc")
def test_no_mutant_survives():
    from tests.mutation.campaign import CAMPAIGNS

    def run(name):
        command = [sys.executable, "-m", "tests.mutation.campaign", name]
        threads = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        return subprocess.run(command, cwd=ROOT, env=os.environ | threads, capture_output=True, text=True)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        runs = list(pool.map(run, CAMPAIGNS))
    print(*(done.stdout + done.stderr for done in runs))
    assert [done.returncode for done in runs] == [0] * len(runs)
