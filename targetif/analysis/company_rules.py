"""The lint rule that holds a policy to the `Never` rules of the vocabularies in its folder."""

from collections.abc import Iterator
from pathlib import Path
from typing import TypeAlias

from targetif.analysis.circuit import UndecidedError
from targetif.analysis.findings import Finding, finding, quote
from targetif.analysis.logic import Logic
from targetif.compiler.lower import Lowering
from targetif.errors import FileError, PolicyError
from targetif.files import read_text
from targetif.grammar.nodes import Document, Never
from targetif.grammar.parser import parse_vocabulary
from targetif.grammar.source import MAX_BYTES
from targetif.grammar.spelling import print_value
from targetif.grammar.uses import VOCABULARY_SUFFIX

# Each vocabulary under its file's name; `None` if it cannot be read.
Vocabularies: TypeAlias = dict[str, Document | None]


def vocabularies_in(folder: Path) -> Vocabularies:
    found: Vocabularies = {}
    for path in sorted(folder.glob("[!.]*")):
        if path.name.lower().endswith(VOCABULARY_SUFFIX):
            try:
                found[path.name] = parse_vocabulary(read_text(path, limit=MAX_BYTES), str(path))
            except (FileError, PolicyError):
                found[path.name] = None
    return found


def missing_nevers(document: Document, vocabularies: Vocabularies) -> Iterator[Finding]:
    for name, vocabulary in vocabularies.items():
        if vocabulary is None:
            message = (
                f"{name} lies beside this policy but cannot be read, so its `Never` rules were not checked."
            )
            yield finding("missing-never", document.sentence, message, f"Run `targetif lint` on {name}.")
        elif rule := next(_left_out(document, vocabulary), None):
            message = (
                f"{name} never targets anyone if {quote(rule.condition, vocabulary)}, but this policy may."
            )
            advice = (
                f"Add `Use {print_value(name)}.`, and remove any `Treat` that changes what its rules read."
            )
            yield finding("missing-never", document.sentence, message, advice)


def _left_out(document: Document, vocabulary: Document) -> Iterator[Never]:
    """The vocabulary's rules that cover someone whom the policy's own rules do not."""
    ours, theirs = Lowering.of(document), Lowering.of(vocabulary)
    same = {ours.formula(never.condition) for never in document.all(Never)}
    if rules := [never for never in vocabulary.all(Never) if theirs.formula(never.condition) not in same]:
        logic = Logic([document, vocabulary])
        allowed = [-logic.signal(never.condition) for never in document.all(Never)]
        for rule in rules:
            try:
                if not logic.circuit.possible(logic.signal(rule.condition, 1), *allowed):
                    continue
            except UndecidedError:
                pass
            yield rule
