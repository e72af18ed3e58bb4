"""The manual's examples run, print what it shows, and link to what exists."""

import re

import pytest

import targetif
from targetif.cli import COMMANDS
from tests.conftest import ROOT
from tests.docs.pages import PAGES, anchors, blocks, links, mentions
from tests.docs.reader import follow
from tests.docs.refresh import excerpt, refreshed
from tests.spark.sessions import on_one_worker

LANGUAGES = {"console", "sh", "python", "policy", "text", "sql", "json", "toml", "yaml"}
# Flags of other programs.
FOREIGN = {"--no-deps", "--show-backtrace"}

each_page = pytest.mark.parametrize(
    "page",
    [
        pytest.param(it, id=it.stem, marks=[on_one_worker] if mentions(it, "spark.read") else [])
        for it in PAGES
    ],
)


@pytest.fixture
def needs(page, request):
    if mentions(page, "hillstrom"):
        request.getfixturevalue("public_data")


@each_page
def test_the_examples_run_on_a_few_rows(page, needs, tmp_path):
    assert {block.language for block in blocks(page)} <= LANGUAGES
    follow(page, tmp_path, full=False)


@pytest.mark.slow
@each_page
def test_the_examples_print_what_is_shown(page, needs, tmp_path):
    assert page.read_text(encoding="utf-8") == refreshed(page, tmp_path), "run `make docs`"


@each_page
def test_the_links_lead_somewhere(page):
    for link in links(page):
        if not link.startswith("http"):
            file, _, anchor = link.partition("#")
            target = page.parent / file if file else page
            assert target.exists(), link
            assert not anchor or anchor in anchors(target), link


def test_the_source_files_that_are_named_exist():
    text = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    named = re.findall(r"`(\w+/[\w/]+\.(?:py|lark|toml|json))`", text)
    assert named
    assert [it for it in named if not ((ROOT / it).exists() or (ROOT / "targetif" / it).exists())] == []


def test_the_readme_lists_every_page():
    assert {f"docs/{page.name}" for page in PAGES[1:]} <= set(links(PAGES[0]))


def test_the_manual_names_every_flag_and_no_other(cli):
    def flags(text):
        return set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", text))

    helps = [cli(name, "--help").out for name in [*COMMANDS, "--install-completion"]]
    offered = flags("".join(helps) + cli("--help").out)
    scripts = [*ROOT.glob("benchmarks/*.py"), *ROOT.glob("examples/*.py")]
    named = flags("".join(page.read_text(encoding="utf-8") for page in PAGES))
    assert offered - named == set()
    assert (
        named - offered - FOREIGN - flags("".join(it.read_text(encoding="utf-8") for it in scripts)) == set()
    )


def test_the_reference_has_every_command_and_public_name():
    commands, python = (
        (ROOT / "docs" / name).read_text(encoding="utf-8") for name in ("commands.md", "python.md")
    )
    assert [
        name for name in COMMANDS if f"| `{name} " not in commands and f"| `{name}`" not in commands
    ] == []
    assert [name for name in targetif.__all__ if not re.search(rf"`{name}\b", python)] == []


@pytest.mark.parametrize(
    ("shown", "fresh"),
    [
        ("", ""),
        ("...|Gain 1.0|Rows 5|...", "...|Gain 1.0|Rows 5|..."),
        ("...|Gain 2.0|Rows 6|...", "...|Gain 1.0|Rows 5|..."),
        ("...|Gain 2.0|...", "...|Gain 1.0|Rows 5|..."),
        ("Title|Rows 5|...", "Title|Gain 1.0|Rows 5|..."),
        ("Title|...|Saved b", "Title|...|Saved a"),
        ("Title", "Title|Gain 1.0|Rows 5||Saved a"),
    ],
)
def test_stale_output_is_told_from_current(shown, fresh):
    printed = ["Title", "Gain 1.0", "Rows 5", "", "Saved a"]
    assert "|".join(excerpt(shown.split("|") if shown else [], printed)) == fresh


@pytest.mark.parametrize(
    "block",
    [
        "sh\ntargetif lint absent.policy",
        "python\nassert policy is None",
        "policy\nTarget anyone if x > 2 and x < 1.",
    ],
)
def test_a_broken_example_fails(block, tmp_path):
    (tmp_path / "page.md").write_text(f"# Page\n\n```{block}\n```\n")
    with pytest.raises(AssertionError):
        follow(tmp_path / "page.md", tmp_path, full=False)
