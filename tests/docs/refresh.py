"""Bring the output shown in the manual up to date: python -m tests.docs.refresh [PAGE...]"""

import sys
from difflib import SequenceMatcher
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.docs.pages import PAGES, blocks
from tests.docs.reader import follow

GAP = "..."


def excerpt(shown, printed):
    """The lines of `printed` that stand where `shown` does. They equal `shown` unless it is out of date.

    A line of three dots stands for any lines. A stale passage beside one is found by its first or last line,
    and runs on to the end of a paragraph.
    """
    runs = [(gap, list(lines)) for gap, lines in groupby(shown, GAP.__eq__)]
    fresh, at = [], 0
    for number, (gap, lines) in enumerate(runs):
        if gap:
            fresh += lines
            continue
        start = _nearest(lines[0], printed, at) if number else 0
        if number == len(runs) - 1:
            at = len(printed)
        elif printed[start : start + len(lines)] == lines:
            at = start + len(lines)
        else:
            at = [*printed, ""].index("", _nearest(lines[-1], printed, start))
        fresh += printed[start:at]
    return fresh


def _nearest(line, printed, start):
    places = range(start, len(printed))
    return max(places, key=lambda at: SequenceMatcher(None, line, printed[at]).ratio(), default=start)


def refreshed(page, folder):
    """The page's text, with what its commands print today."""
    lines = page.read_text(encoding="utf-8").splitlines()
    for command, printed in reversed(follow(page, folder, full=True)):
        lines[command.below : command.below + len(command.shown)] = excerpt(command.shown, printed)
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    for page in [Path(name).resolve() for name in sys.argv[1:]] or PAGES:
        if any(
            it.shown and it.text.startswith("targetif") for block in blocks(page) for it in block.commands
        ):
            with TemporaryDirectory() as folder:
                text = refreshed(page, folder)
            if text != page.read_text(encoding="utf-8"):
                page.write_text(text, encoding="utf-8")
                print(f"Rewrote {page.name}")
