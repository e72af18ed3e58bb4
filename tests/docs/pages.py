"""The manual's pages, and the examples and links in them."""

import re
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from markdown_it import MarkdownIt

from tests.conftest import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@dataclass
class Command:
    """A command line, and the lines `shown` under it, which start at line `below` of the page."""

    text: str
    below: int
    shown: list[str] = field(default_factory=list)


@dataclass
class Block:
    """A fenced block. Lines count from 0, and `start` is the first inside the fence."""

    language: str
    text: str
    start: int
    runs: bool

    @property
    def commands(self):
        prompt = {"console": "$ ", "sh": ""}.get(self.language)
        if prompt is None:
            return []
        commands = []
        for below, line in enumerate(self.text.splitlines(), self.start + 1):
            if commands and commands[-1].text.endswith("\\"):
                commands[-1] = Command(commands[-1].text[:-1] + line, below)
            elif line.startswith(prompt):
                commands.append(Command(line.removeprefix(prompt), below))
            else:
                assert commands, f"line {below} is output with no `$ command` above it; use a text block"
                commands[-1].shown.append(line)
        for command in commands:
            while command.shown[-1:] == [""]:
                command.shown.pop()
        return commands


def _tokens(page: Path):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def blocks(page):
    tokens = _tokens(page)
    return [
        Block(
            token.info, token.content, token.map[0] + 1, runs=not before.content.startswith("<!-- not run:")
        )
        for before, token in pairwise(tokens)
        if token.type == "fence"
    ]


def mentions(page, words):
    """Whether the examples that run hold these words."""
    return any(words in block.text for block in blocks(page) if block.runs)


def links(page):
    inline = (child for token in _tokens(page) for child in token.children or ())
    return [target for child in inline if (target := child.attrs.get("href") or child.attrs.get("src"))]


def anchors(page):
    """The anchors that GitHub gives to the page's headings."""
    tokens = _tokens(page)
    titles = (tokens[at + 1].content for at, token in enumerate(tokens) if token.type == "heading_open")
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}
