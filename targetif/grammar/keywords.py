"""The words of the language: each terminal of policy.lark, and every way that it may be written."""

import re
from collections.abc import Sequence
from typing import Generic, TypeVar

from targetif.grammar.nodes import Period

_T = TypeVar("_T")

_SPANS = {
    "hour": Period(1, "hour"),
    "day": Period(1),
    "week": Period(7),
    "month": Period(1, "month"),
    "year": Period(1, "year"),
}

# (terminal, the value that its token carries): wordings, split at `|`, with a space between pieces.
_WORDINGS: dict[tuple[str, object], str] = {
    ("TARGET", None): "target",
    ("SEND", None): "send",
    ("_THEN", None): "send|, send",
    ("NOTHING", None): "nothing",
    ("RECIPIENT", "everyone"): "to everyone|to everybody|to all|to all customers|to every customer|to anyone",
    ("RECIPIENT", "the rest"): "to everyone else|to the rest",
    ("RECIPIENT", "a customer"): "to a customer|to the customer|to customers|to her|to him|to them",
    ("HOLE", None): "...|…",
    ("_IF", None): "if|if :",
    ("NEVER", None): "never target|do not target|don't target|never send|do not send|don't send",
    ("DEFINE", None): "define",
    ("_AS", None): "as",
    ("_OTHERWISE", None): ", otherwise|; otherwise|otherwise",
    ("CALL", None): "call",
    ("_IN_UNIT", None): ", in",
    ("TREAT", None): "treat",
    ("_AS_MISSING", None): "as missing|as blank",
    ("_AS_TEXT", None): "as text",
    ("COUNT_DAYS", None): "count days in",
    ("EVENTS", None): "events in",
    ("_DATED_BY", None): "are dated by",
    ("_MATCHED_BY", None): "and matched by|, and matched by|and are matched by",
    ("_ONE_IS", None): ", and one is called",
    ("WITH", None): "with|and with|whose|and whose|where",
    ("NAME_POLICY", None): "name this policy",
    ("HOLD_OUT", None): "hold out",
    ("ALSO_TARGET", None): "also target",
    ("_OF_TARGETED", None): "of those targeted , by|of those targeted by",
    ("_OF_THE_REST", None): "of the rest , by|of the rest by",
    ("USE", None): "use",
    ("EXAMPLE", None): "example :",
    ("VERDICT", True): ": target",
    ("VERDICT", False): ": do not target|: don't target",
    ("_IS_SENT", None): ": send",
    ("STOP", None): ".",
    ("AND", False): "and|but|&|&&",
    ("AND", True): ", and|, but",
    ("OR", False): "or",
    ("OR", True): ", or",
    ("XOR", False): "xor",
    ("XOR", True): ", xor",
    ("COMMA", True): ",",
    ("NOT", None): "not|!",
    ("EITHER", None): "either",
    ("NOT_BOTH", None): "but not both|, but not both|( but not both )",
    ("NEITHER", None): "neither",
    ("_NOR", None): "nor|, nor",
    ("OPEN", None): "(|[",
    ("CLOSE", None): ")|]",
    ("IS", True): "is|are|was|=|==|equals|is equal to|equal to|is equals to",
    ("IS", False): "is not|are not|was not|isn't|aren't|wasn't|!=|<>|≠|does not equal|doesn't equal"
    "|is not equal to|not equal to|is anything but|is other than|is different from",
    ("BOTH", None): "both",
    ("RELATION", ">"): ">|above|over|more than|greater than|higher than|larger than|bigger than|exceeds",
    ("RELATION", ">="): ">=|= >|≥|at least|greater than or equal to|more than or equal to|at or above"
    "|no less than|no fewer than|no lower than",
    ("RELATION", "<"): "<|below|under|less than|fewer than|lower than|smaller than",
    ("RELATION", "<="): "<=|= <|≤|at most|less than or equal to|at or below|no more than|no greater than"
    "|no higher than",
    ("WHEN", "="): "on",
    ("WHEN", ">"): "after|later than",
    ("WHEN", ">="): "on or after|no earlier than",
    ("WHEN", "<"): "before|earlier than|prior to",
    ("WHEN", "<="): "on or before|no later than",
    ("OR_BEYOND", ">="): "or more|or above|or over|or higher|or greater|or older|or later|or after"
    "|and above|and over|and up|+",
    ("OR_BEYOND", "<="): "or less|or fewer|or below|or under|or lower|or younger|or earlier|or before"
    "|and below|and under",
    ("BETWEEN", None): "between",
    ("INCLUSIVE", None): "inclusive|( inclusive )",
    ("ONE_OF", None): "one of|any of|in|among",
    ("EXACTLY", None): "exactly|exactly one of",
    ("WITHIN", None): "within the last|within the past|in the last|in the past",
    **{("DAYS", span): f"{word}|{word}s" for word, span in _SPANS.items()},
    **{("AGO", span): f"{word} ago|{word}s ago" for word, span in _SPANS.items()},
    ("MISSING", None): "missing|blank|null|empty",
    ("TRUTH", True): "true|yes",
    ("TRUTH", False): "false|no",
}

STATEMENT_WORDS = ("Target", "Send", "Never", "Define", "Call", "Treat", "Use", "Count", "Events", "Example")
PRONOUNS = frozenset(["she", "he", "they", "it"])
DETERMINERS = frozenset(["her", "his", "their", "its", "the"])
# What may follow a complete clause. The empty key is the end of the text.
CLAUSE_ENDS = frozenset(
    ["", ".", ",", ";", ")", "]", "&", "&&", "and", "or", "xor", "but", "nor", "otherwise"]
)
VALUE_WORDS = frozenset(["missing", "blank", "null", "empty", "true", "false", "yes", "no"])
NUMBER_WORDS = "zero one two three four five six seven eight nine ten".split()  # noqa: SIM905
# A column with one of these names goes in backticks.
RESERVED = (
    CLAUSE_ENDS | VALUE_WORDS | PRONOUNS | {"not", "either", "neither", "both", "if", "is", "in", "unless"}
)
# The terminals that begin a test, and go on to a value.
TESTS = frozenset(["RELATION", "WHEN", "BETWEEN", "ONE_OF", "EXACTLY", "WITHIN"])

AUXILIARIES = frozenset(["is", "has", "was", "had", "does", "did", "can", "cannot", "will", "never"])

_NEGATIVE = re.compile(r"\b(not|never|no)\b|n['’]t\b", re.IGNORECASE)
_PLAIN = re.compile(r"[^\W\d]\w*")


class Trie(Generic[_T]):
    """A prefix tree that files entries under sequences of words, to look up wordings of several words."""

    __slots__ = ("entries", "next")

    def __init__(self) -> None:
        self.entries: list[_T] = []
        self.next: dict[str, Trie[_T]] = {}

    def add(self, keys: Sequence[str], entry: _T) -> None:
        node = self
        for key in keys:
            node = node.next.get(key) or node.next.setdefault(key, Trie())
        node.entries.append(entry)

    def matches(self, keys: Sequence[str], at: int) -> list[tuple[int, _T]]:
        """Each entry whose words occur in `keys` at index `at`, as (end index, entry), longest first."""
        found: list[tuple[int, _T]] = []
        node = self.next.get(keys[at])
        while node is not None:
            at += 1
            for entry in node.entries:
                found.insert(0, (at, entry))
            node = node.next.get(keys[at])
        return found


KEYWORDS: Trie[tuple[str, object]] = Trie()
for _meaning, _wordings in _WORDINGS.items():
    for _wording in _wordings.split("|"):
        KEYWORDS.add(_wording.split(), _meaning)
KEYWORDS.add(["||"], ("OR", False))
KEYWORDS.add(["|"], ("OR", False))


def wordings(*terminals: str) -> list[str]:
    return [one for (name, _), many in _WORDINGS.items() if name in terminals for one in many.split("|")]


def is_plain(name: str) -> bool:
    """Whether a column's name can be written without backticks."""
    return _PLAIN.fullmatch(name) is not None and name.casefold() not in RESERVED


def one_event(plural: str) -> str:
    """The usual singular of an event table's name: `order` for `orders`, `delivery` for `deliveries`."""
    for ending, stem in ((r"(?<=[^aeiou])ies", "y"), (r"(?<=ss|ch|sh)es|(?<=x)es|(?<=..)(?<![su])s", "")):
        if (word := re.sub(f"(?:{ending})$", stem, plural)) != plural:
            return word if is_plain(word) else plural
    return plural


def not_runs_on(first: str, second: str) -> bool:
    """Whether a reader takes the `not` of one phrase to cover the next: `has not opened or clicked`."""
    verb = second.casefold().partition(" ")[0]
    has_own_verb = verb.endswith(("s", "n't", "n’t")) or verb in AUXILIARIES
    return _NEGATIVE.search(first) is not None and not has_own_verb


def extends_clause(phrase: Sequence[str]) -> bool:
    """Whether a phrase could be taken for more of the clause before it: `age is missing or over 65`."""
    if any(" ".join([connective, *phrase]) in wordings("OR_BEYOND") for connective in ("or", "and")):
        return True
    rest = [*phrase[phrase[0] == "is" :], ""]
    start = next((end for end, (name, _) in KEYWORDS.matches(rest, 0) if name in TESTS), 0)
    value, *more = rest[start:]
    is_value = value in VALUE_WORDS or value.lstrip("-+$€£.")[:1].isdigit()
    return (
        is_value
        and (more[0] in CLAUSE_ENDS or more[0].removesuffix("s") in ("day", "week"))
        and len(more) <= 3
    )
