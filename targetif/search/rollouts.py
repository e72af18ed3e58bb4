"""Keeping a search of a rollout to the customers on whom it has evidence. The others keep what they had.

With one offer, a few clauses tell those customers apart, and the search goes on within them. A template or
a starting policy is held to the same by a limit.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from targetif.errors import ExperimentError
from targetif.experiment import BaseExperiment, Experiment, Scores
from targetif.grammar import nodes, walk
from targetif.grammar.printer import Printer
from targetif.grammar.rewording import reword
from targetif.numeric import Booleans, Floats
from targetif.option_names import option
from targetif.policy import Policy
from targetif.search.candidates.boundary import MOST_CLAUSES, separating
from targetif.search.optimizer.problem import Limit
from targetif.search.options import SearchOptions
from targetif.search.strategies.fitted import Fitted
from targetif.search.strategies.template import fill_template
from targetif.search.training import Training, allowed_rows, fullest_file


def unknown_rows(whole: BaseExperiment, vocabulary: nodes.Document) -> Booleans | None:
    """The sample's rows by which to judge where evidence is lacking; `None` if it is lacking nowhere.

    They are those that no `Never` rule bars. Of pooled files, the one with the fewest gaps speaks for all.
    """
    rows = whole.sample
    if not rows.design.has_gaps:
        return None
    allowed = allowed_rows(vocabulary, rows)
    gaps = allowed & (rows.chances == 0).any(axis=0)
    if rows.files is not None:
        allowed &= rows.files == fullest_file(rows, allowed)
    return allowed if (gaps & allowed).any() else None


def held_to_evidence(training: Training, whole: BaseExperiment) -> Training:
    """The training rows with a limit: no one gets an action that she had no chance of."""
    if (judged := unknown_rows(whole, training.vocabulary)) is None:
        return training
    files, parts = whole.sample.files, training.parts
    file = None if files is None else int(files[judged][0])

    def lacking(scores: Scores, share: Floats) -> Floats:
        counts = (share > 0) & (True if file is None else scores.files == file)
        return np.asarray((scores.chances == 0) * counts, np.float64)

    lacks = parts.keep(parts.map(lacking, parts.map(training.scorer, parts.rows), training.share))
    loads = parts.keep(parts.map(lambda lacks: (lacks[1:] - lacks[0]).T, lacks))
    name = "the rule that no one gets an action that she had no chance of"
    limit = Limit(name, loads, high=-parts.total(lambda lacks: float(lacks[0].sum()), lacks))
    return replace(training, limits=(*training.limits, limit))


class Frame(NamedTuple):
    """Who is `sure` to be treated and, among the others, who was `drawn` by lot."""

    sure: nodes.Condition
    drawn: nodes.Condition

    def around(self, found: nodes.Condition) -> nodes.Condition:
        return walk.join(nodes.Or, [self.sure, walk.join(nodes.And, [self.drawn, found])])


def frame_of(whole: BaseExperiment, vocabulary: nodes.Document) -> Frame | None:
    """The clauses that tell a rollout's customers apart, or `None` if a search need not."""
    sample = whole.sample
    if not sample.design.has_gaps:
        return None
    judged, allowed = unknown_rows(whole, vocabulary), allowed_rows(vocabulary, sample)
    if sample.offers == 1 and (allowed & ~sample.is_drawn).any():
        # Customers whom no file gave a chance are set apart, even if one of the files does without them.
        for counted in (allowed, judged) if sample.files is not None else (allowed,):
            if counted is not None and (frame := _frame(sample.take(counted), vocabulary)):
                return frame
    if judged is None:
        return None
    advice = f"Give the policy that made these decisions as {option('start')}"
    if sample.offers > 1:
        raise ExperimentError(
            "Some customers had no chance of some offer, so a search can only edit whom each goes to. "
            f"{advice}, or pool this log with a test in which all had every chance."
        )
    raise ExperimentError(
        f"Some customers had a chance of 0 or 1, and a search must leave them alone. No {MOST_CLAUSES} "
        f"clauses on the features tell them from the others. {advice}, or its `Never` rules as "
        f"{option('vocabulary')}."
    )


def _frame(rows: Experiment, vocabulary: nodes.Document) -> Frame | None:
    is_sure = rows.propensity == 1
    sure = separating(rows, is_sure, vocabulary)
    drawn = separating(rows.take(~is_sure), rows.is_drawn[~is_sure], vocabulary)
    return None if sure is None or drawn is None else Frame(sure, drawn)


def search_within(training: Training, options: SearchOptions, frame: Frame) -> Fitted:
    """The best sentence that leaves the customers outside the `frame` as they were."""
    for name in options.free_search_only:
        raise ExperimentError(f"{option(name)} needs every row to have had both chances. Leave it out.")
    frame = Frame(*map(training.wording.condition, frame))
    fixed = walk.clause_count(frame.around(nodes.Hole()))
    if options.clauses is not None and options.clauses <= fixed:
        raise ExperimentError(
            f"It takes {fixed} of the clauses to leave alone the customers with a chance of 0 or 1. Give "
            f"{option('clauses', fixed + 1)} or more."
        )
    template = nodes.Document((nodes.Target(frame.around(nodes.Hole())),))
    fitted = fill_template(training, options, template, "choices among those who had both chances,")
    words = Printer(training.vocabulary).condition
    notes = []
    if frame.sure != nodes.Constant(False):
        notes.append(f"Everyone was treated if {words(frame.sure)}, so the search keeps them.")
    if frame.drawn != nodes.Constant(True):
        who = "Another customer" if notes else "A customer"
        notes.append(f"{who} had a chance only if {words(frame.drawn)}, so the search adds no one else.")
    # The frame is the search's own, so its clauses may merge with those found.
    plain = training.wording.condition(walk.expand(walk.conditions(fitted.policy.document.sentence)[0]))
    policy = Policy(reword(nodes.Document((nodes.Target(plain),)), training.vocabulary))
    return fitted._replace(policy=policy, notes=tuple(notes))
