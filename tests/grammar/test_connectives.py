import pytest

from targetif.grammar.nodes import And, ColumnRef, Flag, Not, Or, Xor
from targetif.grammar.parser import parse_condition
from targetif.grammar.printer import print_condition
from targetif.grammar.source import ParseError

A, B, C, D, E = map(Flag, map(ColumnRef, "ABCDE"))


def both(*operands):
    return And(operands)


def one(*operands):
    return Or(operands)


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("A and B and C", both(A, B, C)),
        ("A or B or C", one(A, B, C)),
        ("A and B, or C", one(both(A, B), C)),
        ("A or B, and C, or D", one(both(one(A, B), C), D)),
        ("A, or B and C", one(A, both(B, C))),
        ("A and B, or C and D", one(both(A, B), both(C, D))),
        ("A or (B and C)", one(A, both(B, C))),
        ("A, B, and C", both(A, B, C)),
        ("A, B or C", one(A, B, C)),
        ("(A, B or C) and D", both(one(A, B, C), D)),
        ("A xor B", Xor(A, B)),
        ("A xor (B and C), or D", one(Xor(A, both(B, C)), D)),
        ("either A or B but not both", Xor(A, B)),
        ("C and either A or B, but not both", both(C, Xor(A, B))),
        ("not A and B", both(Not(A), B)),
        ("not (A or B)", Not(one(A, B))),
        ("neither A nor B nor C, and D", both(Not(one(A, B, C)), D)),
        ("A\n  AND B", both(A, B)),
        ("A or ders", one(A, Flag(ColumnRef("ders")))),
    ],
)
def test_grouping(text, meaning):
    assert parse_condition(text) == meaning


@pytest.mark.parametrize("text", ["A or B and C", "A and B or C", "A xor B and C", "A xor B xor C"])
def test_mixed_connectives_are_refused_with_both_readings(text):
    with pytest.raises(ParseError) as caught:
        parse_condition(text)
    lines = caught.value.advice.splitlines()[1:]
    offered = [parse_condition(line) for line in lines if "means" not in line]
    _, first, _, second, _ = text.split()
    assert offered == [
        parse_condition(f"(A {first} B) {second} C"),
        parse_condition(f"A {first} (B {second} C)"),
    ]
    assert caught.value.column == text.rindex(second) + 1


@pytest.mark.parametrize(
    "text",
    [
        "A, B",
        "A, B, and C, or D",
        "A and B, C or D",
        "A, B xor C",
        "neither A nor B and C",
        "either A and B or C but not both",
        "either A or B",
        "A orders",
        "x is missing, or above 5 and A",
        "A or x is above 1, and below 5",
        "A, and x is 1, or 2",
        "x is in (0, 5]",
        "(A or B",
        "A or B)",
    ],
)
def test_other_doubtful_groupings_are_refused(text):
    with pytest.raises(ParseError):
        parse_condition(text)


@pytest.mark.parametrize(
    ("meaning", "english"),
    [
        (one(both(one(A, B), C), D), "A or B, and C, or D"),
        (one(A, both(B, C)), "A, or B and C"),
        (both(one(A, both(B, C)), D), "A or (B and C), and D"),
        (both(both(A, B), C), "A and B and C"),
        (both(Xor(A, B), C), "either A or B but not both, and C"),
        (Xor(both(A, B), C), "either (A and B) or C but not both"),
        (Xor(Xor(A, B), C), "either (either A or B but not both) or C but not both"),
        (one(Not(one(A, B)), C), "neither A nor B, or C"),
        (both(Not(both(A, B)), C), "not (A and B) and C"),
        (both(Not(A), B), "A is not true and B"),
    ],
)
def test_printing(meaning, english):
    assert print_condition(meaning).replace(" is true", "") == english


@pytest.mark.parametrize(
    ("text", "english"),
    [
        ("x is missing or at most 10 and y = 1", "x is missing or at most 10, and y is 1"),
        ("not x is missing or at most 10", "x is neither missing nor at most 10"),
        ("x is not both above 0 but below 130", "x is not both above 0 and below 130"),
        ("x is 1, or 2, and y = 1", "x is one of 1, 2 and y is 1"),
        ("y = 1 and x is above 1, but below 5", "y is 1 and x is above 1 but below 5"),
        ('c is "a", "b", or "c" and y = 1', 'c is one of "a", "b", "c" and y is 1'),
        ("not x is above 10", "x is not above 10"),
        ('c is one of "a", "b", or y = 1', 'c is one of "a", "b" or y is 1'),
        ("x is 2 or older is true", "x is 2 or older is true"),
        ("x is above 0.0000014", "x is above 0.0000014"),
        ("x is above 1.4e-6", "x is above 0.0000014"),
        ("x is 9007199254740993", "x is 9007199254740993"),
    ],
)
def test_clauses_beside_connectives(text, english):
    assert print_condition(parse_condition(text)) == english


@pytest.mark.parametrize(
    "shape",
    [
        "A and B, or C and D",
        "A or B, and C or D",
        "A or B, and C, or D and E",
        "A, and M, and B",
        "M, and A, or B",
        # With commas alone, the last part would seem to belong to the group before it.
        "A and B, or (C and D), and E",
        "A and (M), or B",
        # A comma here would end the group.
        "A, or (M) and B",
    ],
)
def test_parentheses_come_only_where_commas_would_mislead(shape):
    text = shape.translate(
        {ord(name): f"{name.lower()} is 1" for name in "ABCDE"} | {ord("M"): "m is missing or 1"}
    )
    assert print_condition(parse_condition(text)) == text
