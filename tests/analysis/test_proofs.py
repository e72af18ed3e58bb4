"""Every verdict of lint, diff and explain, against running the policy on every customer of a small world."""

from dataclasses import replace
from itertools import product

from hypothesis import strategies as st

from targetif.analysis.diff.equivalence import diff_documents
from targetif.analysis.explain.explanation import explain
from targetif.analysis.lint.linter import fix_text, lint_document
from targetif.grammar import walk
from targetif.grammar.nodes import (
    Ago,
    And,
    Constant,
    Document,
    Missing,
    Never,
    Not,
    Or,
    Send,
    Sentence,
    Target,
    WithinLast,
)
from targetif.grammar.parser import parse_policy
from targetif.grammar.printer import print_document
from targetif.runtime.row import condition_holds, policy_decision, policy_function
from tests.analysis.worlds import ENGINES, policies
from tests.strategies import clauses, quick_and_thorough

VERDICTS = {(): "equivalent", ("added",): "broader", ("dropped",): "narrower"}
UNREADABLE = object()


def stating(document, sentence, *, nevers=True):
    kept = (
        s for s in document.statements if not isinstance(s, Sentence) and (nevers or not isinstance(s, Never))
    )
    return Document((*kept, sentence))


def with_rule(document, at, condition):
    conditions = list(walk.conditions(document.sentence))
    conditions[at] = condition
    return stating(document, walk.with_conditions(document.sentence, conditions))


def kind_of(old, new):
    if old and new:
        return "switched" if old != new else None
    return "added" if new else "dropped" if old else None


@quick_and_thorough(150, policies(2, max_clauses=3), ENGINES, st.data())
def test_diff_agrees_with_enumeration(case, engine, data):
    world, old, new = case
    rules = walk.conditions(old.sentence)
    # Unrelated policies are nearly always different, so make one a small edit of the other.
    if rules and (edit := data.draw(st.sampled_from([And, Or, reversed, None]))):
        if edit is not reversed:
            at, extra = data.draw(st.integers(0, len(rules) - 1)), data.draw(clauses(world.schema))
            new = with_rule(old, at, walk.join(edit, [rules[at], extra]))
        elif old.all(Send):
            new = stating(old, replace(old.sentence, rules=old.sentence.rules[::-1]))
    kinds = {kind_of(*pair) for pair in world.decisions(old, new)} - {None}
    with engine():
        difference = diff_documents(old, new)
    # These worlds hold plain dates, but an instant may fall on another day in another zone.
    in_doubt = old.zone != new.zone and difference.verdict == "undecided"
    assert in_doubt or difference.verdict == VERDICTS.get(tuple(kinds), "different")
    for kind in ("added", "dropped", "switched"):
        witness = getattr(difference, kind)
        assert bool(witness) == (kind in kinds)
        if witness:
            pair = [policy_decision(one, witness.values, as_of=witness.as_of) for one in (old, new)]
            assert pair == [witness.old, witness.new]
            assert kind_of(*pair) == kind


@quick_and_thorough(150, policies(1), ENGINES)
def test_lint_verdicts_agree_with_enumeration(case, engine):
    world, document = case
    sentence, nevers = document.sentence, [never.condition for never in document.all(Never)]
    rules = [rule for rule in walk.conditions(sentence) if not isinstance(rule, Constant)]
    parts = [stating(document, Target(condition), nevers=False) for condition in nevers + rules]
    rows = world.decisions(document, stating(document, sentence, nevers=False), *parts)
    decided, fired, *met = map(set, zip(*rows, strict=True))
    expected = {
        "always-fires" if True in one else "never-fires" for one in met[len(nevers) :] if len(one) == 1
    }
    if not expected:
        expected |= {"swallowed-by-never"} if any(fired - decided) else set()
        expected |= {"action-never-sent"} if set(walk.actions(document)) - fired else set()
    expected |= {"impossible-never"} if {False} in met[: len(nevers)] else set()
    with engine():
        findings = lint_document(document).findings
    assert {found.rule for found in findings if found.severity == "error"} == expected


def without_one_operand(condition):
    """Each condition that lacks one part of an `and` or `or`, other than one that only places blanks."""
    if isinstance(condition, And | Or):
        for at, part in enumerate(condition.parts):
            before, after = condition.parts[:at], condition.parts[at + 1 :]
            if not isinstance(part.part if isinstance(part, Not) else part, Missing):
                yield walk.join(type(condition), before + after)
            for shorter in without_one_operand(part):
                yield type(condition)((*before, shorter, *after))


@quick_and_thorough(100, policies(1, max_clauses=7), ENGINES)
def test_fixing_changes_no_decision_and_leaves_nothing_to_drop(case, engine):
    world, document = case
    with engine():
        text = fix_text(print_document(document))
        assert fix_text(text) == text
        fixed = parse_policy(text)
        report = lint_document(fixed)
    assert all(before == after for before, after in world.decisions(document, fixed))
    assert not any(found.fixable for found in report.findings)
    if '"NA"' in text and any(found.rule.startswith("redundant") for found in report.findings):
        return  # Dropping the clause that names a mark would make that mark a blank, so it is only reported.
    for at, rule in enumerate(walk.conditions(fixed.sentence) if report.ok else ()):
        can_go = fixed.all(Send) and not isinstance(rule.part if isinstance(rule, Not) else rule, Missing)
        for shorter in [*without_one_operand(rule), *([Constant(False)] if can_go else [])]:
            assert any(old != new for old, new in world.decisions(fixed, with_rule(fixed, at, shorter)))


@quick_and_thorough(100, policies(1), st.data())
def test_explanations_agree_with_enumeration(case, data):
    world, document = case
    decide, as_of = policy_function(document), world.as_ofs[len(world.as_ofs) // 2]

    def decision(row):
        try:
            return decide(row, as_of)
        except ValueError:
            return UNREADABLE

    everyone = [dict(zip(world.cells, cells, strict=True)) for cells in product(*world.cells.values())]
    row = data.draw(st.sampled_from([row for row in everyone if decision(row) is not UNREADABLE]))
    explanation = explain(document, row, as_of=as_of)
    assert explanation.decision == decision(row)

    flipped = [other for other in everyone if decision(other) not in (explanation.decision, UNREADABLE)]
    tests = map(walk.when_filled, walk.decision_clauses(document))
    past = {str(it.operand) for it in tests if isinstance(it, WithinLast | Ago)}
    fewest = {}
    for other in flipped:
        moved = [name for name in row if other[name] is not row[name]]
        # No change puts a date that the policy counts back to in the future.
        if not any(name in past and other[name] and other[name] > as_of for name in moved):
            fewest[decision(other)] = min(len(moved), fewest.get(decision(other), len(moved)))
    assert {(change.decision, len(change.values)) for change in explanation.changes} == set(fewest.items())
    plain = Document(tuple(s for s in document.statements if not isinstance(s, Never)))
    for change in explanation.changes:
        assert decision({**row, **change.values}) == change.decision
        # The words must be enough too, and not only the one value that stands for them.
        said = read(plain, change.text.replace(" were ", " is "))
        for cells in product(*(world.cells[name] for name in change.values)):
            other = {**row, **dict(zip(change.values, cells, strict=True))}
            if decision(other) is not UNREADABLE and condition_holds(
                said, other, document=document, as_of=as_of
            ):
                assert decision(other) == change.decision, (change.text, other)

    facts = [(read(plain, reason.clause), reason.holds) for reason in explanation.reasons]
    for other in flipped[:: len(flipped) // 20 + 1]:
        assert any(condition_holds(c, other, document=document, as_of=as_of) != holds for c, holds in facts)


def read(document, words):
    preamble = Document(tuple(s for s in document.statements if not isinstance(s, Sentence)))
    return parse_policy(f"{print_document(preamble)}Target a customer if {words}.").sentence.condition
