"""Where the parser stopped, and what it could have taken there."""

from targetif.grammar.clause_printer import visible
from targetif.grammar.keywords import CLAUSE_ENDS
from targetif.grammar.lexer import Lexer, Token

Hint = tuple[str, str] | None

CLAUSES = '`spend is above 10`, `city is "Chicago"`, `newbie is true` or `age is missing`'
# What to say is expected, by the first of these terminals that the parser accepts.
EXPECTED = {
    "TARGET": "a statement: `Target`, `Send`, `Never target`, `Define`, `Call`, `Treat`, `Use`, "
    "`Count days in`, `Events in`, `Name this policy`, `Hold out`, `Also target` or `Example:`",
    "PERCENT": "a percentage, as in `Hold out 10% of those targeted, by customer_id.`",
    "_OF_TARGETED": "`of those targeted, by` and the column of ids",
    "_OF_THE_REST": "`of the rest, by` and the column of ids",
    "NOTHING": 'an action in quotes, as in `send "Catalog"`, or `send nothing`',
    "RECIPIENT": '`if`, as in `Send "Catalog" if CONDITION.`, or `to everyone`',
    "PHRASE": f"a clause, such as {CLAUSES}",
    "NAME": "the name of a column",
    "MISSING": 'a test, such as `above 10`, `between 1 and 5`, `"Web"`, `before 2024-01-31` or `missing`',
    "DATE": 'a value, such as `10`, `"Web"` or `2024-01-31`',
    "NUMBER": "a number of days, as in `is within the last 30 days`",
    "DAYS": "the span in `hours`, `days`, `weeks`, `months` or `years`",
    "TEXT": 'words in quotes, as in `Define "lives in Chicago" as ...` or `Call xmas "Christmas items"`',
    "_DATED_BY": "`are dated by`, as in `Events in orders are dated by day and matched by customer_id.`",
    "_MATCHED_BY": "`and matched by`, and then the column of ids that both tables have",
    "_AS": '`as`, as in `Define "lives in Chicago" as city is "Chicago".`',
    "_AS_MISSING": "`as missing` or `as text` after one code, as in `Treat -999 as missing in age.`",
    "VERDICT": 'a comma, `: target.`, `: do not target.` or `: send "ACTION".`',
    "_NOR": "`nor`, as in `neither A nor B`",
    "IS": f"`is`, as in {CLAUSES}",
    "CLOSE": "`and`, `or` or a closing parenthesis",
    "STOP": "`and`, `or` or a full stop",
    "$END": "`and`, `or` or the end of the condition",
    "OR": "`or`, as in `either A or B but not both`; put a longer side in parentheses",
    "_IF": "`if`",
    "ONE_OF": "`in` and the names of the columns",
    "ALSO": "`and`, as in `is between 1 and 5`",
}


class Failure:
    """A syntax error: the token that the parser refused, those before it, and the terminals it accepts."""

    def __init__(self, lexer: Lexer, tokens: list[Token], token: Token, accepted: set[str]) -> None:
        self.lexer, self.tokens, self.token, self.accepted = lexer, tokens, token, accepted
        self.piece = lexer.pieces[token.first]
        self.key = self.piece.key
        self.before = tokens[-1].type if tokens else ""
        self.name = next((earlier for earlier in reversed(tokens) if earlier.type == "NAME"), None)
        self.column = self.name.text if self.name else "spend"

    def rest(self, at: int) -> int:
        """The index of the first word or mark from `at` on that ends a clause, such as `and` or `.`."""
        while self.lexer.keys[at] not in CLAUSE_ENDS:
            at += 1
        return at

    def words(self, first: int, after: int) -> str:
        pieces = self.lexer.pieces
        return self.lexer.source.words(pieces[first].start, pieces[max(first, after - 1)].end)[:80]


def is_typo(typed: str, word: str) -> bool:
    """Whether one slip of a letter, and of no digit, makes the one into the other.

    A looser match could advise the opposite of what was meant: `older than` is near `lower than`.
    """
    differences = (at for at, (one, two) in enumerate(zip(typed, word, strict=False)) if one != two)
    same = next(differences, min(len(typed), len(word)))
    typed, word = typed[same:], word[same:]
    slips = typed[1:] == word[1:], typed[1:] == word, typed == word[1:], typed[1::-1] + typed[2:] == word
    return any(slips) and same + len(word) > 3 and not any(map(str.isdigit, typed[:1] + word[:1]))


def unexpected(failure: Failure) -> tuple[str, str]:
    wanted = next((words for name, words in EXPECTED.items() if name in failure.accepted), "something else")
    shown = failure.token.text[:40]
    if failure.piece.kind == "end":
        whole = "text" if failure.piece is failure.lexer.pieces[-1] else "statement"
        return f"The {whole} ends too soon.", f"Write {wanted}."
    return f"`{visible(shown)}` cannot go here.", f"Write {wanted}."
