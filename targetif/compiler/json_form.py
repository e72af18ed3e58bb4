"""The versioned JSON form of a policy. One table of shapes drives writing, reading and the JSON Schema."""

import json
import re
from collections.abc import Callable
from datetime import date
from decimal import Decimal
from typing import Any, get_args

from targetif.errors import PolicyError
from targetif.grammar import nodes
from targetif.grammar.event_printer import aggregate, print_filter
from targetif.grammar.parser import parse_policy, parse_with_doubts
from targetif.grammar.printer import print_document
from targetif.grammar.source import MAX_DEPTH, ParseError
from targetif.grammar.upgrade import upgrade, without_number_lists

FORMAT, VERSION = "targetif-policy", 2
# The JSON of a policy is longer than its English, to which the parser applies a limit of its own.
MAX_JSON_BYTES = 16_000_000

# For each type of object: its node and the form of each field. `?` admits null; `*` and `+` make a list.
_Shapes = dict[str, tuple[type, dict[str, str]]]
_INCLUDES = {"includes_low": "flag", "includes_high": "flag"}
_COMPARISONS: _Shapes = {
    "compare": (nodes.Compare, {"column": "operand", "relation": "relation", "value": "number"}),
    "range": (nodes.Range, {"column": "operand", "low": "number", "high": "number"} | _INCLUDES),
    "one_of": (nodes.OneOf, {"column": "operand", "values": "text+", "exact": "flag"}),
    "one_of_numbers": (nodes.OneOfNumbers, {"column": "operand", "values": "number+"}),
    "flag": (nodes.Flag, {"column": "operand", "value": "flag"}),
    "compare_date": (nodes.CompareDate, {"column": "operand", "relation": "relation", "day": "date"}),
    "within_last": (nodes.WithinLast, {"column": "operand", "days": "count"}),
    "ago": (nodes.Ago, {"column": "operand", "relation": "relation", "period": "period"}),
}
_CONDITIONS: _Shapes = _COMPARISONS | {
    "missing": (nodes.Missing, {"column": "operand"}),
    "missing_or": (nodes.MissingOr, {"comparison": "comparison"}),
    "not": (nodes.Not, {"operand": "condition"}),
    "and": (nodes.And, {"operands": "condition+"}),
    "or": (nodes.Or, {"operands": "condition+"}),
    "xor": (nodes.Xor, {"left": "condition", "right": "condition"}),
    "at_least": (nodes.AtLeast, {"count": "count", "operands": "condition+"}),
    "phrase": (nodes.Phrase, {"text": "text", "meaning": "condition"}),
    "constant": (nodes.Constant, {"value": "flag"}),
}
_STATEMENTS: _Shapes = {
    "target": (nodes.Target, {"noun": "text", "offer": "text?", "condition": "condition"}),
    "send": (nodes.Send, {"rules": "rule*", "otherwise": "text?"}),
    "never": (nodes.Never, {"condition": "condition"}),
    "define": (nodes.Define, {"phrase": "text", "meaning": "condition", "otherwise": "text?"}),
    "call": (nodes.Call, {"column": "text", "words": "text", "unit": "text?"}),
    "treat": (nodes.Treat, {"value": "value", "columns": "text*"}),
    "treat_as_text": (nodes.TreatAsText, {"value": "text", "columns": "text+"}),
    "count_days": (nodes.CountDays, {"zone": "text"}),
    "events": (nodes.Events, {"name": "text", "time": "text", "id": "text", "singular": "text?"}),
    "name": (nodes.NamePolicy, {"name": "text"}),
    "hold_out": (nodes.HoldOut, {"percent": "number", "id": "text"}),
    "also_target": (nodes.AlsoTarget, {"percent": "number", "id": "text"}),
    "example": (nodes.Example, {"cells": "cell+", "targeted": "flag", "action": "text?"}),
}
_FAMILIES = {"comparison": _COMPARISONS, "condition": _CONDITIONS, "statement": _STATEMENTS}
_NODES = _CONDITIONS | _STATEMENTS
_NAMES = {node: name for name, (node, _) in _NODES.items()}
_CELL = {"column": "operand", "value": "value?"}
_AGGREGATE = {
    "function": "function",
    "events": "text",
    "column": "text?",
    "filters": "condition*",
    "window": "window?",
}
# The objects that have no "type".
_RECORDS: dict[str, tuple[Callable[..., object], dict[str, str]]] = {
    "rule": (nodes.Rule, {"action": "text?", "condition": "condition"}),
    "aggregate": (aggregate, _AGGREGATE),
    "window": (nodes.Window, {"far": "period", "near": "period?"}),
    "period": (nodes.Period, {"length": "count", "unit": "unit"}),
}
# Numbers are strings because many JSON readers round them to doubles.
_SCALARS: dict[str, dict[str, Any]] = {
    "text": {"type": "string"},
    "number": {"type": "string", "pattern": r"^-?[0-9]+(\.[0-9]+)?$"},
    "date": {"type": "string", "pattern": r"^[0-9]{4}-[0-9]{2}-[0-9]{2}$"},
    "flag": {"type": "boolean"},
    "count": {"type": "integer", "minimum": 0},
    "relation": {"type": "string", "enum": list(get_args(nodes.Relation))},
    "function": {"type": "string", "enum": list(get_args(nodes.Function))},
    "unit": {"type": "string", "enum": list(get_args(nodes.Unit))},
}
_VALUES: dict[type, str] = {Decimal: "number", str: "text", bool: "flag", date: "date"}
# A level of the language is at most a connective, a negation and a phrase here.
_DEEPEST = 4 * MAX_DEPTH


def is_json(text: str) -> bool:
    return re.match(r'\ufeff?\s*\{\s*["}]', text) is not None


def english_in(text: str) -> str:
    """The policy's English text, comments included, from JSON that `from_json` has already accepted."""
    return str(json.loads(text.removeprefix("\ufeff")).get("english") or "")


def to_json(document: nodes.Document, english: str) -> str:
    statements = _write(document.statements, "statement+")
    whole = {"format": FORMAT, "version": VERSION, "english": english, "statements": statements}
    return json.dumps(whole, indent=2) + "\n"


def _write(value: Any, form: str) -> Any:
    if value is None:
        return None
    form = form.removesuffix("?")
    if form[-1] in "*+":
        return [_write(item, form[:-1]) for item in value]
    if form in _FAMILIES:
        name = _NAMES[type(value)]
        fields = _FAMILIES[form][name][1]
        return {"type": name} | _write_fields(value, fields)
    if form in _RECORDS:
        return _write_fields(value, _RECORDS[form][1])
    if form == "operand":
        return _write(value, "aggregate") if isinstance(value, nodes.Aggregate) else str(value)
    if form == "cell":
        return {"column": _write(value[0], "operand"), "value": _write(value[1], "value?")}
    if form == "value":
        return {_VALUES[type(value)]: _write(value, _VALUES[type(value)])}
    return f"{value:f}" if form == "number" else value.isoformat() if form == "date" else value


def _write_fields(node: nodes.Node, fields: dict[str, str]) -> dict[str, Any]:
    return {field: _write(getattr(node, _attribute(field, form)), form) for field, form in fields.items()}


def _attribute(field: str, form: str) -> str:
    """The syntax node's attribute for a JSON field of type `form`. A few are named differently in JSON."""
    return "operand" if form == "operand" else {"operand": "part", "operands": "parts"}.get(field, field)


def from_json(text: str, source: str = "<policy>") -> nodes.Document:
    """Parse a policy's JSON into a syntax tree. It must be one that English can state, within every limit."""
    try:
        whole = json.loads(text.removeprefix("\ufeff"), object_pairs_hook=_without_repeats)
        if not isinstance(whole, dict) or whole.get("format") != FORMAT:
            raise ValueError(f'it does not say "format": "{FORMAT}"')
        if whole.get("version") not in (1, VERSION) or type(whole["version"]) is not int:
            version = whole.get("version")
            raise ValueError(f"it is version {version!r}, and this targetif reads versions 1 to {VERSION}")
        fields = {"format": "text", "version": "count", "english": "text?", "statements": "statement+"}
        top = _fields({"english": None} | whole, fields, "", 0)
        document = nodes.Document(top["statements"])
        english = print_document(document) if top["english"] is None else top["english"]
    except RecursionError:
        raise PolicyError(f"{source} is nested deeper than the limit of {MAX_DEPTH} levels.") from None
    except ValueError as error:
        raise PolicyError(f"{source} is not a policy in JSON: {error}.") from None
    name = f"<{source} in English>"
    # Version 1 allowed wording that is now refused. Its statements say what ran, and still do.
    parsed, doubts = parse_with_doubts(english, name)
    if doubts and top["version"] > 1:
        raise ParseError.of(doubts)
    if parsed != document and without_number_lists(parsed) != without_number_lists(document):
        raise PolicyError(
            f"{source} has statements that do not mean what its English says. Edit the .policy file and "
            'compile it again. If you edited the statements, remove "english", and give each phrase its '
            "defined meaning."
        )
    return parsed if parsed.sentences and not doubts else parse_policy(print_document(upgrade(parsed)), name)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError("an object has the same key twice")
    return found


def _fields(found: Any, fields: dict[str, str], place: str, depth: int) -> dict[str, Any]:
    if not isinstance(found, dict) or found.keys() != fields.keys():
        raise ValueError(f"{place or 'the file'} must be an object with the fields {', '.join(fields)}")
    return {name: _read(found[name], form, f"{place}/{name}", depth + 1) for name, form in fields.items()}


def _read(found: Any, form: str, place: str, depth: int) -> Any:
    if depth > _DEEPEST:
        raise RecursionError
    if found is None and form.endswith("?"):
        return None
    form = form.removesuffix("?")
    if form[-1] in "*+":
        if not isinstance(found, list) or (form[-1] == "+" and not found):
            raise ValueError(f"{place} must be a list{' of one or more' if form[-1] == '+' else ''}")
        return tuple([_read(item, form[:-1], f"{place}/{at}", depth) for at, item in enumerate(found)])
    if form in _FAMILIES:
        name = found.get("type") if isinstance(found, dict) else None
        if not isinstance(name, str) or name not in _FAMILIES[form]:
            raise ValueError(f"{place}/type must be one of {', '.join(_FAMILIES[form])}")
        node, fields = _FAMILIES[form][name]
        values = _fields(found, {"type": "text"} | fields, place, depth)
        return node(**{_attribute(field, form): values[field] for field, form in fields.items()})
    if form in _RECORDS:
        make, fields = _RECORDS[form]
        values = _fields(found, fields, place, depth)
        if not all(map(print_filter, values.get("filters", ()))):
            raise ValueError(f"{place}/filters must each be one test of one column")
        return make(**values)
    if form == "operand":
        if isinstance(found, dict):
            return _read(found, "aggregate", place, depth)
        return nodes.ColumnRef(_scalar(found, "text", place))
    if form == "cell":
        column, value = _fields(found, _CELL, place, depth).values()
        return column.name if isinstance(column, nodes.ColumnRef) else column, value
    if form == "value":
        named = (kind for kind in _VALUES.values() if isinstance(found, dict) and kind in found)
        kind = next(named, "number")
        return _fields(found, {kind: kind}, place, depth)[kind]
    return _scalar(found, form, place)


def _scalar(found: Any, form: str, place: str) -> Any:
    rule = _SCALARS[form]
    if not (
        type(found).__name__ == {"string": "str", "boolean": "bool", "integer": "int"}[rule["type"]]
        and found in rule.get("enum", [found])
        and ("pattern" not in rule or re.fullmatch(rule["pattern"], found))
        and ("minimum" not in rule or found >= rule["minimum"])
    ):
        raise ValueError(f"{place} must fit {json.dumps(rule)}")
    if isinstance(found, str):
        found.encode()  # JSON can write half of a surrogate pair, which no file can hold.
    return Decimal(found) if form == "number" else date.fromisoformat(found) if form == "date" else found


def schema() -> dict[str, Any]:
    """The JSON Schema of a policy saved as JSON, as published in docs/policy.schema.json."""

    def refer(form: str) -> dict[str, Any]:
        if form.endswith("?"):
            return {"anyOf": [refer(form[:-1]), {"type": "null"}]}
        if form[-1] in "*+":
            return {"type": "array", "items": refer(form[:-1]), "minItems": int(form[-1] == "+")}
        return {"$ref": f"#/$defs/{form}"}

    def record(fields: dict[str, str], **fixed: object) -> dict[str, Any]:
        properties = {name: {"const": value} for name, value in fixed.items()}
        properties |= {name: refer(form) for name, form in fields.items()}
        required = [name for name in properties if name != "english"]
        closed = {"required": required, "additionalProperties": False}
        return {"type": "object", "properties": properties, **closed}

    # With if and then, a validator descends into the one shape that "type" names.
    families = {
        family: {
            "type": "object",
            "properties": {"type": {"enum": list(shapes)}},
            "required": ["type"],
            "allOf": [
                {"if": {"properties": {"type": {"const": name}}}, "then": refer(f"{name}_node")}
                for name in shapes
            ],
        }
        for family, shapes in _FAMILIES.items()
    }
    shapes = {f"{name}_node": record(fields, type=name) for name, (_, fields) in _NODES.items()}
    value = {"oneOf": [record({kind: kind}) for kind in _VALUES.values()]}
    records = {name: record(fields) for name, (_, fields) in _RECORDS.items()}
    records |= {
        "cell": record(_CELL),
        "value": value,
        "operand": {"oneOf": [refer("text"), refer("aggregate")]},
    }
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"A targetif policy, version {VERSION}",
        **record({"english": "text?", "statements": "statement+"}, format=FORMAT, version=VERSION),
        "$defs": families | shapes | records | _SCALARS,
    }
