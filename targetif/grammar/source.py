"""A policy's text, places in it, and the error that points at one."""

import re
from bisect import bisect_right
from typing import Protocol

from targetif.errors import PolicyError
from targetif.grammar.nodes import Span

MAX_BYTES = 1_000_000
MAX_CLAUSES = 1_000
MAX_DEFINED_CLAUSES = 10_000
MAX_DEPTH = 50
MAX_LETTERS = 1_000
MAX_CODES = 100
MAX_RULES = 100

_LINE_END = re.compile(r"\r\n?|\n")
_EXCERPT_WIDTH = 100


class Stretch(Protocol):
    """Anything that covers some characters of the text."""

    @property
    def start(self) -> int: ...
    @property
    def end(self) -> int: ...


class Source:
    """A file's text. `doubts` gathers the errors for wording that parses, but that a reader could mistake."""

    def __init__(self, text: str, name: str) -> None:
        self.text = text
        self.name = name
        self.doubts: list[ParseError] = []
        self._line_starts = [0, *(found.end() for found in _LINE_END.finditer(text))]
        self._included: list[tuple[int, Span]] = []

    def include(self, text: str, at: Span) -> int:
        """Add another file's text below this one, and say where it starts. Places in it are shown as `at`."""
        self._included.insert(0, (start := len(self.text) + 1, at))
        self.text += "\n" + text
        return start

    def span(self, start: int, end: int) -> Span:
        for first, shown in self._included:
            if start >= first:
                return shown
        line = bisect_right(self._line_starts, start)
        return Span(start, end, line, start - self._line_starts[line - 1] + 1)

    def words(self, start: int, end: int) -> str:
        """What was written there, on one line."""
        return " ".join(self.text[start:end].split())

    def excerpt(self, span: Span) -> str:
        """The line that `span` starts on, with carets under it."""
        first = self._line_starts[span.line - 1]
        ending = _LINE_END.search(self.text, first)
        last = ending.start() if ending else len(self.text)
        left = max(first, min(span.start - _EXCERPT_WIDTH // 2, last - _EXCERPT_WIDTH))
        right = min(last, left + _EXCERPT_WIDTH)
        before = ("..." if left > first else "") + self.text[left : span.start]
        line = before + self.text[span.start : right] + ("..." if right < last else "")
        carets = " " * len(before) + "^" * max(1, min(span.end, right) - span.start)
        gutter = " " * len(str(span.line))
        return f"  {span.line} | {line.expandtabs(1)}\n  {gutter} | {carets}"

    def refuse_long(self, at: Stretch) -> None:
        """A name, wording or unit is printed in every clause that uses it, so its length multiplies."""
        if at.end - at.start > MAX_LETTERS:
            problem = f"This passes the limit of {MAX_LETTERS:,} characters in a name, wording or unit."
            raise self.error(at, problem, "Shorten it, or close its quotes sooner.", "limit")

    def error(self, at: Stretch, problem: str, advice: str = "", rule: str = "syntax") -> "ParseError":
        if self._included and at.start >= self._included[-1][0]:
            problem = f"With the statements that this adds: {problem}"
        return ParseError(self, self.span(at.start, at.end), problem, advice, rule)

    def doubt(self, at: Stretch, problem: str, advice: str) -> None:
        self.doubts.append(self.error(at, problem, advice, "ambiguous"))


class ParseError(PolicyError):
    """Text that is not a policy. `advice` holds wording that would work; `rule` is its name in `lint`."""

    def __init__(self, source: Source, span: Span, problem: str, advice: str, rule: str) -> None:
        place = f"{source.name}, line {span.line}, column {span.column}"
        super().__init__(f"{place}: {problem}\n{source.excerpt(span)}\n{advice}".rstrip())
        self.source, self.span, self.problem, self.advice, self.rule = source, span, problem, advice, rule
        self.line, self.column = span.line, span.column

    def __reduce__(self) -> tuple[object, ...]:
        # An error raised in a worker process has to survive pickling to reach its parent.
        return ParseError, (self.source, self.span, self.problem, self.advice, self.rule)
