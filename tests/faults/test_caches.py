"""The caches of the parser and the kernels, where they cannot be written or two runs fill them at once."""

import os
import resource
import shutil

import pytest

import targetif
from tests.conftest import ROOT
from tests.faults.processes import STUDY, contents, finish, furnish, run, start

pytestmark = pytest.mark.slow
SEARCH = f"search {STUDY} --json"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "work").mkdir()
    furnish(tmp_path / "work")
    return tmp_path / "work"


@pytest.fixture
def site(tmp_path):
    """A copy of the package that has never run, and a home folder beside it."""
    site = tmp_path / "site"
    shutil.copytree(ROOT / "targetif", site / "targetif", ignore=shutil.ignore_patterns("__pycache__"))
    (site / "home").mkdir()
    return site


def using(site):
    home = str(site / "home")
    return {"PYTHONPATH": str(site), "HOME": home, "XDG_CACHE_HOME": home, "NUMBA_CACHE_DIR": ""}


def test_a_read_only_install_with_a_read_only_home(folder, site):
    # Root may write anywhere, until it gives up the capabilities that let it.
    powerless = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []
    if powerless and not shutil.which("setpriv"):
        pytest.skip("root needs setpriv to be refused a write")
    paths = [site, *site.rglob("*")]
    for path in paths:
        path.chmod(0o555)
    try:
        status, out, err = run(folder, f"{SEARCH} --out f.policy", variables=using(site), before=powerless)
        assert (status, out) == run(folder, SEARCH)[:2], err
        assert run(folder, "lint f.policy", variables=using(site), before=powerless)[::2] == (0, "")
        assert {site, *site.rglob("*")} == set(paths)
    finally:
        for path in paths:
            path.chmod(0o755)


def test_a_disk_with_no_room_for_the_caches(folder, site):
    status, out, err = run(folder, SEARCH, variables=using(site), caps={resource.RLIMIT_FSIZE: 1000})
    assert (status, out) == run(folder, SEARCH)[:2], err


def test_two_first_runs_at_once_with_one_output(folder, site):
    before = contents(folder)
    runs = [start(folder, f"{SEARCH} --out found.policy", variables=using(site)) for _ in range(2)]
    first, second = map(finish, runs)
    assert first == second
    assert first[:2] == run(folder, SEARCH, variables=using(site))[:2] == run(folder, SEARCH)[:2]
    assert list(site.rglob("*.nbi"))
    assert contents(folder).keys() - before.keys() == {"found.policy"}
    assert targetif.load(folder / "found.policy").sentence in first[1].replace('\\"', '"')


def test_a_parser_cache_that_was_cut_short(folder, site):
    whole = run(folder, "compile p.policy", variables=using(site))
    (cache,) = site.rglob("*.lark.cache")
    cache.write_bytes(cache.read_bytes()[:5000])
    assert run(folder, "compile p.policy", variables=using(site)) == whole
