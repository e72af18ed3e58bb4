"""The lint rule that holds a policy to the `Never` rules of the vocabularies in its folder."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TypeAlias

from targetif.analysis.circuit import UndecidedError
from targetif.analysis.findings import Finding, finding, quote
from targetif.analysis.logic import Logic
from targetif.compiler.cells import TIME_UNITS
from targetif.compiler.kinds import Kind
from targetif.compiler.lower import Lowering
from targetif.errors import FileError, PolicyError
from targetif.files import read_text
from targetif.grammar import walk
from targetif.grammar.nodes import Document, Never, Use
from targetif.grammar.parser import parse_vocabulary
from targetif.grammar.source import MAX_BYTES
from targetif.grammar.spelling import print_value
from targetif.grammar.uses import VOCABULARY_SUFFIX

# Each vocabulary under its file's name; `None` if it cannot be read.
Vocabularies: TypeAlias = dict[str, Document | None]

_WEAKENED = "A `Treat` or a `Call` of this policy changes what that rule reads. Narrow it, or move it there."


def vocabularies_in(folder: Path) -> Vocabularies:
    paths = sorted(folder.glob("[!.]*"))
    return {path.name: _read(path) for path in paths if path.name.lower().endswith(VOCABULARY_SUFFIX)}


def vocabularies_used(document: Document, source: str) -> Vocabularies:
    """Those that a policy names. Its own statements could still weaken their rules."""
    return {
        it.path: _read(Path(source).parent / it.path) for it in document.statements if isinstance(it, Use)
    }


def _read(path: Path) -> Document | None:
    try:
        return parse_vocabulary(read_text(path, limit=MAX_BYTES), str(path))
    except (FileError, PolicyError):
        return None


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
            is_used = any(isinstance(it, Use) and it.path == name for it in document.statements)
            advice = _WEAKENED if is_used else f"Add `Use {print_value(name)}.`"
            yield finding("missing-never", document.sentence, message, advice)


def _left_out(document: Document, vocabulary: Document) -> Iterator[Never]:
    """The vocabulary's rules that cover someone whom the policy's own rules do not."""
    ours, theirs = Lowering.of(document), Lowering.of(vocabulary)
    same = {ours.formula(never.condition) for never in document.all(Never)}
    if rules := [never for never in vocabulary.all(Never) if theirs.formula(never.condition) not in same]:
        logic = Logic([document, vocabulary])
        allowed = [-logic.signal(never.condition) for never in document.all(Never)]
        for rule in rules:
            with suppress(UndecidedError):
                is_covered = not logic.circuit.possible(logic.signal(rule.condition, 1), *allowed)
                if is_covered and _on_one_scale(rule, ours, theirs):
                    continue
            yield rule


def _on_one_scale(rule: Never, ours: Lowering, theirs: Lowering) -> bool:
    """Whether the policy has the zone and the units of time that the vocabulary sets. Proofs see neither."""
    reads = ((ours.read(clause), theirs.read(clause)) for clause in walk.clauses(rule.condition))
    return all(
        (its.kind is not Kind.DATE or its.zone in (None, own.zone))
        and (its.unit not in TIME_UNITS or its.unit == (own.unit or its.unit))
        for own, its in reads
    )
