"""The vocabulary files that a file's `Use` statements name."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from targetif.errors import FileError
from targetif.files import read_text
from targetif.grammar.glossary import starts_statement
from targetif.grammar.scanner import Piece, unquote
from targetif.grammar.source import MAX_BYTES, Source

VOCABULARY_SUFFIX = ".vocabulary"
MAX_FILES = 100


class UsedFile(NamedTuple):
    """`at` is the index of the piece at which the `Use` statement starts."""

    at: int
    path: Path
    text: str


def used_files(pieces: Sequence[Piece], source: Source) -> Iterator[UsedFile]:
    """Each file that `source` uses. Its name is taken for its path, unless it is one such as `<policy>`."""
    for at in range(len(pieces) - 2) if "use" in source.text.lower() else ():
        if starts_statement(pieces, at, "use") and (name := pieces[at + 1]).kind == "text":
            if not unquote(name).lower().endswith(VOCABULARY_SUFFIX) or "\0" in name.text:
                advice = f"Put the shared statements in a file whose name ends in {VOCABULARY_SUFFIX}."
                raise source.error(name, "`Use` takes only a vocabulary.", advice)
            if source.name.startswith(("<", "--")):
                advice = "Save the text in a file and load that, or write the vocabulary's statements here."
                raise source.error(
                    name, "This path is relative to the policy's file, but it has none.", advice
                )
            path = Path(source.name).parent / unquote(name)
            try:
                yield UsedFile(at, path, read_text(path, limit=MAX_BYTES))
            except FileError as error:
                raise source.error(
                    name, str(error), f"The path starts at the folder of {source.name}."
                ) from None


def written_statements(pieces: Sequence[Piece]) -> Iterator[tuple[str, ...]]:
    """The words of each statement, so that one which two files share is taken once."""
    start = 0
    for at, piece in enumerate(pieces):
        if piece.key == ".":
            yield tuple(it.text for it in pieces[start : at + 1])
            start = at + 1
