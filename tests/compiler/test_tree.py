import itertools
import shutil
import subprocess
from xml.etree import ElementTree

import pytest
from hypothesis import assume, given

import targetif
from targetif.compiler import tree_growth as trees
from targetif.compiler.checked_form import DecisionList
from targetif.compiler.lower import lower
from targetif.compiler.proofs import circuit, logic
from targetif.compiler.python import row_function
from targetif.compiler.tree import DecisionTree
from targetif.compiler.tree_growth import Split, depth_of, leaves_of
from targetif.compiler.vc_bounds import tree_depth
from targetif.errors import PolicyError
from targetif.grammar import nodes, walk
from targetif.grammar.parser import parse_condition
from tests import strategies
from tests.analysis.worlds import WORLDS

A, B, C = map(nodes.Flag, map(nodes.ColumnRef, "abc"))
SVG = "{http://www.w3.org/2000/svg}"
HOSTILE = 'Target a customer if `<script>&amp;` is "\\N "" \x1b[31m" or b.'


def rules(condition):
    return trees.asked_first(nodes.Document((nodes.Target(condition),)))


def grow(condition):
    return trees.grow(rules(condition))


def tree_size(condition):
    return trees.tree_size(rules(condition))


def test_the_papers_three_steps():
    assert grow(nodes.And((A, B))) == Split(A, Split(B, True, False), False)
    assert grow(nodes.Or((A, B))) == Split(A, True, Split(B, True, False))
    assert grow(nodes.Xor(A, B)) == Split(A, Split(B, False, True), Split(B, True, False))


@given(strategies.conditions(max_clauses=7))
def test_depth_is_at_most_the_number_of_clauses(condition):
    leaves, depth = tree_size(condition)
    assert depth_of(grow(condition)) <= depth <= walk.clause_count(condition)
    assert leaves_of(grow(condition)) <= leaves


@given(strategies.conditions(max_clauses=7))
def test_the_size_is_known_before_building_when_no_clause_repeats(condition):
    numbers = itertools.count()

    def distinct(part):
        return (
            walk.rebuild(part, distinct)
            if walk.children(part)
            else nodes.Flag(nodes.ColumnRef(f"x{next(numbers)}"))
        )

    free = distinct(condition)
    assert tree_size(free) == (leaves_of(grow(free)), depth_of(grow(free)))


def test_a_path_never_asks_twice():
    choice = parse_condition("a and b, or not a and c")
    assert grow(choice) == Split(A, Split(B, True, False), Split(C, True, False))
    assert tree_depth(nodes.Document((nodes.Target(choice),))) == 2


def questions(text):
    return [
        line.rpartition(": ")[2] for line in str(targetif.parse(text).to_tree()).splitlines() if "?" in line
    ]


@pytest.mark.parametrize(
    ("condition", "asked"),
    [
        ("x > 5 and x > 3", ["x is above 5?"]),
        ("x > 5 and (x < 2 or a)", ["x is above 5?", "a is true?"]),
        ("x > 5, or x <= 5 and a", ["x is above 5?", "x is at most 5?", "a is true?"]),
        ("x is missing or x > 5, or x <= 5 and a", ["x is missing?", "x is above 5?", "a is true?"]),
        ("x > 5 and x is not missing", ["x is above 5?"]),
        ('t is "a" and t is not "b"', ['t is "a"?']),
        ("x is one of 2, 4 and x < 5", ["x is one of 2, 4?"]),
        ("at least 2 of (x > 5, x > 3, a)", ["x is above 5?", "x is above 3?", "a is true?"]),
        ("d is within the last 9 days and d is within the last 2 months", ["d is within the last 9 days?"]),
        ("(she has no orders) and she has no orders in the last 9 days", ["she has no orders?"]),
        # A table may have both columns.
        ("x > 5 and X > 3 and X > 2", ["x is above 5?", "X is above 3?"]),
    ],
)
def test_a_path_never_asks_what_it_has_settled(condition, asked):
    events = "Events in orders are dated by day and matched by id."
    assert questions(f"{events} Target anyone if {condition}.") == asked


def test_a_code_for_a_blank_settles_a_question():
    assert questions("Treat 9 as missing. Target anyone if x is 9 or a.") == ["a is true?"]


def test_a_question_stays_if_the_solver_cannot_settle_it(monkeypatch):
    monkeypatch.setattr(logic, "SECONDS", 0)
    monkeypatch.setattr(circuit, "TABLE_ROWS", 0)
    assert questions("Target anyone if x > 5 and x > 3.") == ["x is above 5?", "x is above 3?"]


@strategies.quick_and_thorough(20, strategies.documents(WORLDS[0].schema, 4))
def test_some_customer_takes_every_branch(document):
    assume(trees.tree_size(trees.asked_first(document))[0] <= trees.MAX_LEAVES)

    def follow(branch, rows):
        assert rows
        if isinstance(branch, Split):
            asked = row_function(DecisionList.of(lower(branch.question, document)))
            follow(branch.yes, [row for row in rows if asked(row, None)])
            follow(branch.no, [row for row in rows if not asked(row, None)])

    cells = WORLDS[0].cells | {"t": [*WORLDS[0].cells["t"], "na"], "f": [None, True, False]}
    follow(DecisionTree(document).root, [row for row, _ in WORLDS[0]._replace(cells=cells).customers()])


def test_a_checklist_is_asked_until_its_count_is_met_or_out_of_reach():
    last = Split(C, True, False)
    assert grow(nodes.AtLeast(2, (A, B, C))) == Split(A, Split(B, True, last), Split(B, last, False))
    assert grow(nodes.Or((nodes.AtLeast(2, (A, B)), C))) == Split(A, Split(B, True, last), last)
    items = ", ".join(f"a{n}" for n in range(20))
    with pytest.raises(PolicyError, match="352,716 leaves and 20 levels"):
        targetif.parse(f"Target anyone if at least 10 of ({items}).").to_tree()


def test_a_question_that_changes_nothing_is_dropped():
    assert grow(parse_condition("a and b, or not a and b")) == Split(A, *[Split(B, True, False)] * 2)
    assert grow(parse_condition("a and (b or not b)")) == Split(A, True, False)
    assert str(targetif.parse("Target no one. Never target anyone if a.").to_tree()) == "Do not target"


def test_a_phrase_of_several_clauses_is_asked_clause_by_clause():
    tree = targetif.parse('Define "is keen" as a and b. Target a customer if she is keen.').to_tree()
    assert (tree.root, tree.leaves) == (grow(nodes.And((A, B))), 3)


def test_sizes_worked_out_by_hand():
    assert tree_size(parse_condition("not (a and b) and c")) == (5, 3)
    assert tree_size(nodes.And((A, nodes.Constant(False), B, C))) == (2, 1)
    assert tree_size(nodes.And((A, nodes.Constant(True), B))) == (3, 2)


def test_the_limit_on_leaves_is_exact():
    def policy(clauses):
        return targetif.parse("Target a customer if " + " or ".join(["a"] * clauses) + ".")

    assert (policy(255).to_tree().leaves, tree_depth(policy(255).document)) == (2, 1)
    with pytest.raises(PolicyError, match="257 leaves and 256 levels"):
        policy(256).to_tree()


def test_a_tree_too_large_to_print_is_refused_without_building_it():
    policy = targetif.parse(
        "Target a customer if " + " and ".join(f"(a{n} or b{n})" for n in range(500)) + "."
    )
    with pytest.raises(PolicyError, match=r"about 10\^150 leaves and 1,000 levels"):
        policy.to_tree()
    assert tree_depth(policy.document) == 1000


def test_the_longest_tree_draws():
    tree = targetif.parse("Target a customer if " + " or ".join(f"a{n}" for n in range(255)) + ".").to_tree()
    assert str(tree).count("?") == tree.to_dot().count("?") == tree.to_svg().count("?") == tree.depth == 255


def test_text():
    tree = targetif.parse(
        'Define "is new" as newbie. Treat -1 as missing.'
        "Target a customer if she is new or spend is not above 5. Never target anyone if opted_out."
    ).to_tree()
    assert str(tree).splitlines() == [
        "opted_out is true?",
        "├─ yes: Do not target",
        "└─ no: she is new?",
        "    ├─ yes: Target",
        "    └─ no: spend is above 5?",
        "        ├─ yes: Do not target",
        "        └─ no: Target",
        "",
        "Treat -1 as missing.",
    ]


def test_each_rule_grows_where_the_last_one_failed():
    policy = targetif.parse(
        'Send "<b>" if a and b; otherwise send nothing if a; otherwise send "Mail". Never target anyone if c.'
    )
    tree = policy.to_tree()
    assert str(tree).splitlines() == [
        "c is true?",
        "├─ yes: Send nothing",
        "└─ no: a is true?",
        "    ├─ yes: b is true?",
        '    │   ├─ yes: Send "<b>"',
        "    │   └─ no: Send nothing",
        '    └─ no: Send "Mail"',
    ]
    assert (policy.clauses, policy.actions, tree_depth(policy.document)) == (3, ("<b>", "Mail"), 3)
    assert 'Send "<b>"' in words(tree.to_svg())
    assert 'label="Send \\"<b>\\""' in tree.to_dot()
    fills = {box.get("fill") for box in ElementTree.fromstring(tree.to_svg()).findall(f"{SVG}rect[@x]")}
    assert len(fills) == 4


@given(strategies.documents())
def test_a_policys_tree_is_no_larger_than_foretold(document):
    leaves, depth = trees.tree_size(trees.asked_first(document))
    assert depth <= sum(map(walk.clause_count, walk.all_conditions(document)))
    if leaves <= trees.MAX_LEAVES:
        tree = targetif.Policy(document).to_tree()
        assert tree.leaves <= leaves
        assert tree_depth(document) == tree.depth <= depth


def words(svg):
    return " ".join(text.text or "" for text in ElementTree.fromstring(svg).iter(f"{SVG}text"))


def test_users_text_stays_text_in_svg():
    assert '`<script>&amp;` is "\\N "" \\x1b[31m"?' in words(targetif.parse(HOSTILE).to_tree().to_svg())


@pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
def test_graphviz_draws_the_same_words():
    drawn = subprocess.run(
        ["dot", "-Tsvg"], input=targetif.parse(HOSTILE).to_tree().to_dot().encode(), capture_output=True
    )
    assert '`<script>&amp;` is "\\N "" \\x1b[31m"?' in words(drawn.stdout)


@given(strategies.sentences())
def test_boxes_lie_within_the_picture_and_apart(condition):
    picture = ElementTree.fromstring(
        targetif.Policy(nodes.Document((nodes.Target(condition),))).to_tree().to_svg()
    )
    boxes = [
        [float(box.get(side)) for side in ("x", "y", "width", "height")]
        for box in picture.findall(f"{SVG}rect[@x]")
    ]
    assert all(
        x >= 0 and x + w <= float(picture.get("width")) and y + h <= float(picture.get("height"))
        for x, y, w, h in boxes
    )
    for (x, y, w, _), (other_x, other_y, _, _) in itertools.pairwise(
        sorted(boxes, key=lambda box: box[1::-1])
    ):
        assert y != other_y or x + w < other_x


def test_an_outline_holds_each_answer_and_marks_the_actions():
    send = targetif.parse('Send "gift" if a; otherwise send nothing.').to_tree().outline()
    leaves = [("Yes", 'Send "gift"', True, []), ("No", "Send nothing", False, [])]
    assert send == ("", "a is true?", False, leaves)
    target = targetif.parse("Target a customer if a.").to_tree().outline()
    assert [leaf.acts for leaf in target.children] == [True, False]


def test_trees_are_equal_if_their_policies_are():
    one, same, other = (targetif.parse(f"Target anyone if {name}.").to_tree() for name in "aab")
    assert one == same and one != other and one != "a"
