"""Find mistakes in a policy, and fix those that can be fixed without changing a decision."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

from targetif.analysis import wording_rules
from targetif.analysis.company_rules import Vocabularies, missing_nevers, vocabularies_in, vocabularies_used
from targetif.analysis.findings import Finding, LintReport
from targetif.analysis.meaning_rules import MeaningRules
from targetif.errors import PolicyError
from targetif.grammar import walk
from targetif.grammar.layout import replace_statements
from targetif.grammar.nodes import Document, Span
from targetif.grammar.parser import parse_document, parse_file_text, parse_with_doubts
from targetif.grammar.printer import print_document
from targetif.grammar.source import ParseError, Source

if TYPE_CHECKING:
    from targetif.runtime.table import Table


def lint_text(
    text: str,
    source: str = "<policy>",
    *,
    data: object = None,
    protected: str | Iterable[str] = (),
    as_of: date | str | None = None,
    vocabularies: Vocabularies | None = None,
) -> LintReport:
    """Every finding in a file's text, where a syntax error is a finding too.

    `data` is a table to check columns and values against, on the day `as_of`. `protected` holds the names or
    shell-style patterns of columns that the policy must not use. It must keep the `Never` rules of the
    `vocabularies`.
    """
    try:
        document = parse_file_text(text, source)
    except ParseError as error:
        if error.source.name != source:
            return LintReport(source, (_refusal_of_used_file(error),))
        return LintReport(source, tuple(map(_refusal, _refusals(error, text, source))))
    lines = Source(text, source)
    found = [*wording_rules.invisible_characters(lines), *_findings(document, data, protected, as_of)]
    found += wording_rules.running_nots(document, lines)
    if document.sentences:
        found += missing_nevers(document, vocabularies_used(document, source) | (vocabularies or {}))
    found.sort(key=lambda one: (one.span.start, one.rule))
    return LintReport(source, tuple(replace(one, excerpt=lines.excerpt(one.span)) for one in found))


def _refusals(error: ParseError, text: str, source: str) -> list[ParseError]:
    """The error, or every doubt if the text has no worse fault."""
    with suppress(ParseError):
        return sorted(parse_with_doubts(text, source)[1], key=lambda doubt: doubt.span.start) or [error]
    return [error]


def _refusal(error: ParseError) -> Finding:
    return Finding(
        error.rule, error.problem, error.advice, error.span, False, error.source.excerpt(error.span)
    )


def _refusal_of_used_file(error: ParseError) -> Finding:
    return Finding(error.rule, "A vocabulary that this file uses has an error.", str(error), Span(0, 0, 1, 1))


def lint_document(
    document: Document,
    *,
    data: object = None,
    protected: str | Iterable[str] = (),
    as_of: date | str | None = None,
    folder: Path | None = None,
) -> LintReport:
    """The same for a syntax tree that came from a file in `folder`. Lines are those of its canonical text."""
    text, vocabularies = print_document(document), vocabularies_in(folder) if folder else None
    return lint_text(text, data=data, protected=protected, as_of=as_of, vocabularies=vocabularies)


def fix_text(text: str, source: str = "<policy>") -> str:
    """The text without its redundant clauses and unused definitions. Other statements stay as written."""
    while True:
        document = parse_document(text, source)
        meaning = MeaningRules(document)
        meaning.findings()
        changes = meaning.changes or dict.fromkeys(wording_rules.unused_statements(document))
        if not changes:
            return text
        try:
            text = replace_statements(text, document, changes, source)
        except PolicyError:
            return text  # Reprinted, it would read another way, so the finding is left to its author.


def _findings(
    document: Document, data: object, protected: str | Iterable[str], as_of: date | str | None
) -> list[Finding]:
    clauses = wording_rules.written_clauses(document)
    protected = [protected] if isinstance(protected, str) else list(protected)
    found = [
        *wording_rules.too_many_clauses(document),
        *wording_rules.mixed_types(clauses),
        *wording_rules.protected_columns(clauses, protected),
        *map(wording_rules.unused_definition, wording_rules.unused_statements(document).values()),
    ]
    table: Table | None = None
    if data is not None:
        from targetif.analysis.data_rules import data_findings
        from targetif.runtime.table import as_table

        table = as_table(data)
        found += data_findings(document, table, protected, as_of)
    if walk.all_conditions(document):
        found += MeaningRules(document, table.names if table is not None else ()).findings()
    return found
