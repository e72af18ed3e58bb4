"""Text in SQL, compared as `compiler.cells.fold` compares it, whatever the engine's collation or locale."""

from collections.abc import Sequence

from sqlglot import exp

from targetif.compiler.kinds import SPACES, fold
from targetif.compiler.sql.dialects import Engine, Sql, any_of, as_text, call, cast, character, joined, one_of

# Letters that fold to a letter whose own capital is another.
_ODD_CAPITALS = "İ\u212a\u212b\u2126ẞϴς"


def capitals(letter: str) -> list[str]:
    """The other characters that fold to `letter`."""
    candidates = dict.fromkeys((letter.upper(), letter.title(), *_ODD_CAPITALS))
    return [other for other in candidates if len(other) == 1 and other != letter and fold(other) == letter]


def trimmed(engine: Engine, text: Sql) -> Sql:
    if engine.name == "sqlite":
        return call("TRIM", text, call("CHAR", *(exp.Literal.number(ord(space)) for space in SPACES)))
    if engine.name == "mysql":
        # Its TRIM removes one string, not a set of characters.
        spaces = "[" + "".join(f"\\x{ord(space):02X}" for space in SPACES) + "]+"
        return call(
            "REGEXP_REPLACE", text, exp.Literal.string(f"^{spaces}|{spaces}\\z"), exp.Literal.string("")
        )
    plain = "".join(filter(str.isascii, SPACES))
    escaped = (
        exp.ByteString(this=plain) if engine.name in ("duckdb", "postgres") else exp.Literal.string(plain)
    )
    others = [character(ord(space)) for space in SPACES if not space.isascii()]
    return exp.Trim(this=text.copy(), expression=joined([escaped, *others]))


def among_exactly(engine: Engine, cell: Sql, values: Sequence[str]) -> Sql:
    texts = [as_text(cell)]
    if engine.name == "postgres" and any(value.endswith(" ") for value in values):
        texts.append(call("CONCAT", cell))  # Unlike a cast, it keeps the padding of a CHAR, as exports do.
    if engine.name == "sqlite":
        texts = [exp.Collate(this=texts[0], expression=exp.Var(this="BINARY"))]
    return any_of([_among(engine, _uncollated(engine, text), values) for text in texts])


def _uncollated(engine: Engine, text: Sql) -> Sql:
    """A column's collation may ignore case or accents. Other engines compare bytes, in `_among`."""
    if engine.name in ("postgres", "duckdb"):
        return exp.Collate(this=text.copy(), expression=exp.to_identifier("C", quoted=True))
    return call("COLLATE", text, exp.Literal.string("utf8")) if engine.name == "snowflake" else text


def among_folded(engine: Engine, text: Sql, values: Sequence[str]) -> Sql:
    """Is the folded text one of `values`? Only letters that occur in them need folding."""
    text = trimmed(engine, _uncollated(engine, text))
    letters = sorted(set("".join(values)))
    unknown = {other: letter for letter in letters for other in capitals(letter) if not _knows(engine, other)}
    if engine.name == "sqlite" and len(unknown) > 2:
        # Its parser cannot nest a REPLACE for each letter of an alphabet.
        return any_of(
            [exp.Glob(this=text.copy(), expression=engine.string(_glob(value))) for value in values]
        )
    if engine.name == "postgres":
        if unknown:
            text = call("TRANSLATE", text, *map(engine.string, map("".join, (unknown, unknown.values()))))
    else:
        for other, letter in unknown.items():
            text = call("REPLACE", text, engine.string(other), engine.string(letter))
    return _among(engine, exp.Lower(this=text), values)


def _knows(engine: Engine, capital: str) -> bool:
    if engine.lower == "ascii":
        return capital.isascii()
    return capital not in ("ς" if engine.lower == "simple" else "İΣς")


def _glob(value: str) -> str:
    classes = (letter + "".join(capitals(letter)) for letter in value)
    return "".join(f"[{letters}]" if letters[1:] or letters in "*?[" else letters for letters in classes)


def _among(engine: Engine, text: Sql, values: Sequence[str]) -> Sql:
    listed = list(map(engine.string, values))
    if engine.name in ("bigquery", "spark"):
        listed = [cast(value, "binary") for value in listed]
    return one_of(cast(text, "binary") if engine.name in ("mysql", "bigquery", "spark") else text, listed)
