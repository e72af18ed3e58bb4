"""The free words between `Target` and `if`. They name who gets what, and must not state a condition."""

from itertools import pairwise

from targetif.grammar.scanner import QUOTES, Piece
from targetif.grammar.source import Source

_EVERYONE = {
    ("everyone",): True,
    ("everybody",): True,
    ("all",): True,
    ("all", "customers"): True,
    ("every", "customer"): True,
    ("no", "one"): False,
    ("no", "-", "one"): False,
    ("nobody",): False,
}
_ANYTHING = {("anything",), ("anything", "to", "anyone"), ("anyone", "anything"), ("to", "anyone")}
_EXCEPTIONS = frozenset(["unless", "except", "excluding"])
_CONDITIONS = _EXCEPTIONS | {
    *("who", "whose", "that", "which", "where", "when", "without", "not", "no", "nobody", "none"),
    *("over", "under", "above", "below", "is", "are", "<", ">", "=", "<=", ">="),
}
_FORM = "Write `Target a customer if CONDITION.`, `Target everyone.` or `Target no one.`"


def read_audience(pieces: list[Piece], at: int, source: Source) -> tuple[str, object, int]:
    """An AUDIENCE token's noun and offer, or an EVERYONE token's truth; and the piece after it."""
    after = at
    while pieces[after].key not in ("if", ".", ""):
        after += 1
    words = pieces[at:after]
    keys = tuple(piece.key for piece in words)
    is_never = pieces[at - 2].key in ("never", "not", "don't")
    form = "Write `Never target anyone if CONDITION.`" if is_never else _FORM
    if pieces[at - 1].key == "send":
        if keys in _ANYTHING and pieces[after].key == "if":
            return "AUDIENCE", ("anyone", None), after
        advice = f"{form} To hold back one action, add `and not (CONDITION)` to its rule."
        raise source.error(pieces[at], "A `Never` rule overrides every action.", advice)
    if pieces[after].key != "if":
        if keys in _EVERYONE and not is_never:
            return "EVERYONE", _EVERYONE[keys], after
        culprit = next((piece for piece in words if piece.key in _CONDITIONS), pieces[after])
        raise source.error(culprit, "A condition starts with `if`.", form)
    if _EVERYONE.get(keys) is False:
        problem = "This says who is left out, but not who is targeted."
        raise source.error(words[0], problem, "Write `Never target anyone if CONDITION.` beside a `Target`.")
    split = keys.index("with") if "with" in keys else len(keys)
    noun, offer = words[:split], words[split + 1 :]
    if not noun or (split < len(keys) and not offer):
        raise source.error(pieces[at + split], "Some words are missing here.", form)
    if is_never and (offer or len(noun) > 1 + (keys[0] in ("a", "an", "any", "the"))):
        raise source.error(words[0], "A `Never` rule covers everyone who meets its condition.", form)
    for piece in words:
        if piece.key in ("...", "…"):
            raise source.error(piece, "`...` stands only for a clause.", form)
        if piece.key in (_CONDITIONS if piece.start <= noun[-1].start else _EXCEPTIONS):
            problem = f"`{piece.text}` reads as a condition, but only what follows `if` is checked."
            raise source.error(piece, problem, f"Move it after `if`. {form}")
        if piece.kind == "mark" and piece.key in QUOTES:
            raise source.error(piece, "This quote is never closed.", f"Close it with {piece.text}.")
    return "AUDIENCE", (_written(noun), _written(offer) if offer else None), after


def _written(words: list[Piece]) -> str:
    """The author's words, with one space wherever there was any."""
    gaps = ["", *(" " if right.start > left.end else "" for left, right in pairwise(words))]
    return "".join(gap + _on_one_line(piece) for gap, piece in zip(gaps, words, strict=True))


def _on_one_line(piece: Piece) -> str:
    return " ".join(piece.text.split()) if piece.kind in ("text", "name") else piece.text
