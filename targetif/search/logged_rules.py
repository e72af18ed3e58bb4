"""Carrying the `Never` rules of the policy that wrote a log into the policy that is found in it."""

from collections.abc import Iterator

import numpy as np

from targetif.compiler.column_kinds import Kind
from targetif.compiler.lower import Read
from targetif.errors import ExperimentError
from targetif.experiment import BaseExperiment, Experiment
from targetif.grammar import nodes, walk
from targetif.grammar.printer import Printer
from targetif.option_names import option
from targetif.search.candidates.boundary import separating
from targetif.search.options import SearchOptions
from targetif.search.training import allowed_rows, vocabulary_of
from targetif.search.wording.arrangement import ordered
from targetif.search.wording.plainest import Wording
from targetif.search.wording.simplify import signed_clauses


def with_logged_rules(whole: BaseExperiment, options: SearchOptions) -> tuple[SearchOptions, list[str]]:
    """The options with a rule for the customers whom a log shows as barred and no given rule bars; notes."""
    notes = list[str]()
    if (name := whole.sample.design.roles.barred) is None:
        return options, notes
    for month in _months(whole.sample):
        rows = month.take(allowed_rows(vocabulary := vocabulary_of(month, options), month))
        if not (barred := rows.table.read(Read(name, Kind.FLAG)).values == 1).any():
            continue
        advice = f"put the `Never` rules of the policy that wrote it in a {option('vocabulary')} file"
        if (condition := separating(rows, barred, vocabulary)) is None:
            raise ExperimentError(
                f"The log's `{name}` shows customers whom a rule barred, and no few clauses on the features "
                f"tell them from the others. So that the next policy bars them too, {advice}."
            )
        condition = _plain(condition, whole, vocabulary)
        options = options.barring(nodes.Never(condition))
        notes.append(
            f"The log's customers were barred if {Printer(vocabulary).condition(condition)}, so the policy "
            f"has that rule. For any case that this log lacks, {advice}."
        )
    return options, notes


def _plain(found: nodes.Condition, whole: BaseExperiment, vocabulary: nodes.Document) -> nodes.Condition:
    """A rule in plain words. It still says where blanks go: a `Never` rule that does not stops a run."""
    stated = [own for own in signed_clauses(found) if any(map(walk.asks_for_blanks, walk.clauses(own)))]
    plain = Wording(whole, vocabulary, walk.columns_of(found)).around(nodes.Target(found), stated)
    return ordered(walk.conditions(plain)[0])


def _months(rows: Experiment) -> Iterator[Experiment]:
    """Each pooled file's rows, since each may have had other rules."""
    files = rows.files
    yield from [rows] if files is None else (rows.take(files == file) for file in np.unique(files))
