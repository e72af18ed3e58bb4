"""`lint`, `fmt` and `test` over files and folders. One bad file does not keep the others from their turn."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Generic, TypeVar

from targetif.compiler.json_form import MAX_JSON_BYTES, from_json, is_json
from targetif.errors import FileError, PolicyError, UsageError
from targetif.grammar.layout import format_text
from targetif.grammar.parser import VOCABULARY_SUFFIX, parse_file_text
from targetif.grammar.printer import print_document
from targetif.grammar.source import MAX_BYTES
from targetif.progress import stage
from targetif.runtime.text import PathLike, read_text, write_text

if TYPE_CHECKING:
    from targetif.analysis.examples import ExampleReport
    from targetif.analysis.findings import LintReport

Paths = PathLike | Iterable[PathLike]
_R = TypeVar("_R")

_SUFFIXES = (".policy", VOCABULARY_SUFFIX)
# Fewer files are done before a progress bar has loaded.
_MANY_FILES = 2000


@dataclass(frozen=True)
class Batch(Generic[_R]):
    """A result for each file that could be used, and a message for each that could not."""

    results: tuple[_R, ...]
    problems: tuple[str, ...]

    def __str__(self) -> str:
        return "\n\n".join(map(str, [*self.results, *self.problems]))

    __repr__ = __str__


@dataclass(frozen=True)
class Formatted:
    path: str
    changed: bool

    def __str__(self) -> str:
        return f"{self.path}: {'not' if self.changed else 'already'} in the canonical layout"


def lint_files(
    paths: Paths,
    *,
    data: object = None,
    protected: str | Sequence[str] = (),
    as_of: date | str | None = None,
    fix: bool = False,
) -> "Batch[LintReport]":
    """Lint files, and the policies in folders. With `fix`, repair what can be repaired first."""
    from targetif.analysis.lint import fix_text, lint_text

    if data is not None:
        from targetif.runtime.table import as_table

        data = as_table(data)

    def lint(path: str, text: str) -> "LintReport":
        report = lint_text(text, path, data=data, protected=protected, as_of=as_of)
        if (
            fix
            and any(found.fixable for found in report.findings)
            and (fixed := fix_text(text, path)) != text
        ):
            write_text(path, fixed)
            after = lint_text(fixed, path, data=data, protected=protected, as_of=as_of)
            return replace(after, fixed=tuple(found for found in report.findings if found.fixable))
        return report

    return _each(paths, "Linting", lint, rewrites=fix)


def format_files(paths: Paths, *, check: bool = False) -> Batch[Formatted]:
    """Rewrite files in the canonical layout. With `check`, only say which would change."""

    def lay_out(path: str, text: str) -> Formatted:
        formatted = format_text(text, path)
        if formatted != text and not check:
            write_text(path, formatted)
        return Formatted(path, formatted != text)

    return _each(paths, "Formatting", lay_out, rewrites=True)


def run_example_files(paths: Paths, *, as_of: date | str | None = None) -> "Batch[ExampleReport]":
    """Run the `Example` statements of files, and of the policies in folders."""
    from targetif.analysis.examples import run_examples

    return _each(
        paths, "Testing", lambda path, text: run_examples(parse_file_text(text, path), path, as_of=as_of)
    )


def _each(paths: Paths, doing: str, work: Callable[[str, str], _R], *, rewrites: bool = False) -> Batch[_R]:
    files = list(dict.fromkeys(_files([paths] if isinstance(paths, str | os.PathLike) else paths)))
    if not files:
        raise UsageError("Name a policy file, or a folder of them.")
    results, problems = [], []
    for path in _counted(files, doing):
        try:
            results.append(work(path, _english(path, rewrites=rewrites)))
        except (FileError, PolicyError) as error:
            problems.append(str(error))
    return Batch(tuple(results), tuple(problems))


def _english(path: str, *, rewrites: bool) -> str:
    text = read_text(path, limit=MAX_JSON_BYTES if path.lower().endswith(".json") else MAX_BYTES)
    if not is_json(text):
        return text
    if rewrites:
        raise PolicyError(f"{path} is a compiled form. Rewrite its .policy file, and compile that again.")
    return print_document(from_json(text, path))


def _counted(files: list[str], doing: str) -> Iterator[str]:
    if len(files) < _MANY_FILES:
        yield from files
        return
    with stage(doing, len(files)) as advance:
        for path in files:
            yield path
            advance(1)


def _files(paths: Iterable[PathLike]) -> Iterator[str]:
    for path in map(Path, paths):
        if not path.is_dir():
            yield str(path)
            continue
        found = []
        for folder, inner, names in os.walk(path):
            inner[:] = [name for name in inner if not name.startswith(".")]
            found += [
                str(Path(folder, name))
                for name in names
                if name.lower().endswith(_SUFFIXES) and name[0] != "."
            ]
        if not found:
            raise UsageError(f"There is no .policy file in {path} or the folders inside it.")
        yield from sorted(found)
