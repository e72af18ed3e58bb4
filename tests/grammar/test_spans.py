"""Each name and value has a span that cuts out exactly its text."""

from dataclasses import fields

from hypothesis import strategies as st

from targetif.grammar import nodes, walk
from targetif.grammar.clause_printer import print_name, print_value
from targetif.grammar.parser import parse_document
from targetif.grammar.printer import print_action, print_document
from tests.strategies import HOSTILE, TYPICAL, documents, quick_and_thorough

TEXT = """Define "lives in Rome" as the city is one of 'Rome', “Roma”, otherwise "lives elsewhere".
Call idle "the wait", in days.
Treat -1 as missing in idle and `her age`.
Treat "NA" as text in city.
Count days in "UTC".
Send "Gift" if she lives elsewhere and the wait is between 3 days and 1,000 days;
    otherwise send nothing if her spend is missing or $5 or more, or vip;
    otherwise send "Card".
Never target anyone if seen is within the last 2 weeks or n is one of 7, 8.
Example: idle is 4, city is missing, not vip: send "Gift".
"""


def every_node(statement):
    """The statement and all that is written in it. A phrase's meaning is written elsewhere."""
    yield statement
    for field in fields(statement):
        value = getattr(statement, field.name)
        for inner in value if isinstance(value, tuple) else [value]:
            if isinstance(inner, nodes.Node) and not isinstance(statement, nodes.Phrase | nodes.Use):
                yield from every_node(inner)


def cut(text, span):
    before = text[: span.start].split("\n")
    assert (span.line, span.column) == (len(before), len(before[-1]) + 1)
    return text[span.start : span.end]


def located(text, statement):
    for node in every_node(statement):
        if isinstance(node, nodes.ColumnRef):
            yield f"{node.name}={cut(text, node.span)}"
        yield from (f"{name}={cut(text, span)}" for name, spans in node.field_spans.items() for span in spans)


def test_the_spans_of_a_file_in_free_wording():
    assert [" | ".join(located(TEXT, statement)) for statement in parse_document(TEXT).statements] == [
        'phrase="lives in Rome" | otherwise="lives elsewhere" | values=\'Rome\' | values=“Roma” | city=city',
        'column=idle | words="the wait" | unit=days',
        "value=-1 | columns=idle | columns=`her age`",
        'value="NA" | columns=city',
        'zone="UTC"',
        'otherwise="Card" | action="Gift" | text=lives elsewhere | low=3 | high=1,000 | idle=the wait'
        " | action=nothing | value=$5 | spend=spend | vip=vip",
        "days=2 | seen=seen | values=7 | values=8 | n=n",
        'action="Gift" | columns=idle | columns=city | columns=vip'
        " | values=4 | values=city is missing | values=not vip",
    ]


def test_what_a_use_adds_is_placed_at_the_use(tmp_path):
    (tmp_path / "a.vocabulary").write_text("Never target anyone if age is below 18.")
    text = 'Target everyone.\nUse "a.vocabulary".'
    document = parse_document(text, str(tmp_path / "a.policy"))
    assert list(located(text, document.statements[1])) == ['path="a.vocabulary"']
    assert cut(text, walk.never_clauses(document)[0].operand.span) == 'Use "a.vocabulary".'


_WRITTEN = {
    nodes.Compare: ["value"],
    nodes.Range: ["low", "high"],
    nodes.OneOf: ["values"],
    nodes.OneOfNumbers: ["values"],
    nodes.Flag: ["value"],
    nodes.CompareDate: ["day"],
    nodes.WithinLast: ["days"],
    nodes.Define: ["phrase", "otherwise"],
    nodes.Call: ["column", "words"],
    nodes.Treat: ["value", "columns"],
    nodes.TreatAsText: ["value", "columns"],
    nodes.CountDays: ["zone"],
    nodes.Rule: ["action"],
    nodes.Send: ["otherwise"],
}


def as_printed(name, value):
    if name in ("column", "columns"):
        return print_name(value)
    return print_action(value) if value is None else str(value) if name == "days" else print_value(value)


@quick_and_thorough(100, st.sampled_from([TYPICAL, HOSTILE]).flatmap(documents))
def test_every_name_and_value_of_any_policy_is_located(document):
    text = print_document(document)
    parsed = parse_document(text)
    called = {call.column: call.words for call in parsed.all(nodes.Call)}
    opposites = {define.phrase: define.otherwise for define in parsed.all(nodes.Define)}
    for node in (node for statement in parsed.statements for node in every_node(statement)):
        if isinstance(node, nodes.ColumnRef):
            assert cut(text, node.span) == called.get(node.name, print_name(node.name))
        if isinstance(node, nodes.Phrase):
            assert cut(text, *node.field_spans["text"]) in (node.text, opposites[node.text])
        for name in _WRITTEN.get(type(node), ()):
            value, found = getattr(node, name), [cut(text, span) for span in node.field_spans.get(name, ())]
            values = (
                value
                if isinstance(value, tuple)
                else []
                if value is None and isinstance(node, nodes.Define)
                else [value]
            )
            if isinstance(node, nodes.Compare | nodes.Range):
                found = [number.translate(str.maketrans("", "", "$,%")) for number in found]
            assert found == [as_printed(name, one) for one in values]
