"""The lint rule that holds a policy to the `Never` rules of the vocabularies in its folder."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TypeAlias

from targetif.analysis.lint.findings import Finding, finding, quote
from targetif.compiler.cells import TIME_UNITS
from targetif.compiler.checked_form import Summary
from targetif.compiler.column_kinds import Kind
from targetif.compiler.lower import Lowering
from targetif.compiler.proofs.logic import Logic
from targetif.compiler.proofs.netlist import UndecidedError
from targetif.errors import FileError, PolicyError
from targetif.files import read_text
from targetif.grammar import walk
from targetif.grammar.clause_printer import print_value
from targetif.grammar.nodes import Document, Never, Use
from targetif.grammar.parser import parse_vocabulary
from targetif.grammar.source import MAX_BYTES
from targetif.grammar.uses import VOCABULARY_SUFFIX

# Each vocabulary under its file's name; `None` if it cannot be read.
Vocabularies: TypeAlias = dict[str, Document | None]

_WEAKENED = "A `Treat` or a `Call` of this policy changes what that rule reads. Narrow it, or move it there."


def vocabularies_in(folder: Path) -> Vocabularies:
    paths = sorted(folder.glob("[!.]*"))
    return {path.name: _read(path) for path in paths if path.name.lower().endswith(VOCABULARY_SUFFIX)}


def _read(path: Path) -> Document | None:
    try:
        return parse_vocabulary(read_text(path, limit=MAX_BYTES), str(path))
    except (FileError, PolicyError):
        return None


def missing_nevers(document: Document, source: str, beside: Vocabularies) -> Iterator[Finding]:
    """A finding for each vocabulary whose `Never` rules the policy omits or weakens, or that is unreadable.

    It checks those that the policy at path `source` uses, and those in its folder, given as `beside`.
    """
    paths = (statement.path for statement in document.statements if isinstance(statement, Use))
    used = {path: _read(Path(source).parent / path) for path in paths}
    for name, vocabulary in (used | beside).items():
        if vocabulary is None:
            fault = "cannot be read, so its `Never` rules were not checked"
            message = f"{name} lies beside this policy but {fault}."
            yield finding("missing-never", document.sentence, message, f"Run `targetif lint` on {name}.")
        elif rule := next(_left_out(document, vocabulary), None):
            condition = quote(rule.condition, vocabulary)
            message = f"{name} never targets anyone if {condition}, but this policy may."
            advice = _WEAKENED if name in used else f"Add `Use {print_value(name)}.`"
            yield finding("missing-never", document.sentence, message, advice)


def _left_out(document: Document, vocabulary: Document) -> Iterator[Never]:
    """The vocabulary's `Never` rules that may exclude someone whom the policy's own `Never` rules do not."""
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
    """Whether the policy reads `rule` in the vocabulary's zone and time units, which proofs ignore."""
    operands = ((ours.operand(clause), theirs.operand(clause)) for clause in walk.clauses(rule.condition))
    return all(
        (its.kind is not Kind.DATE or its.zone in (None, own.zone))
        and (its.summary is None or _sums_alike(own.summary, its.summary))
        and (its.unit not in TIME_UNITS or its.unit == (own.unit or its.unit))
        for own, its in operands
    )


def _sums_alike(own: Summary | None, its: Summary) -> bool:
    return own is not None and its.time.zone in (None, own.time.zone) and own.plain() == its.plain()
