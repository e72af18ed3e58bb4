"""The lottery: who is held out of a policy's action, and who gets one although the sentence gives none.

A customer's *draw* is the MD5 of the policy's name, a colon and her id, in hex. It is compared as text with
limits of eight digits, so every engine draws the same people. `compile --to python` copies `read_draw`.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from hashlib import md5
from typing import Any

from targetif.compiler.cells import BLANKS, SPACES, find_cell, fold
from targetif.compiler.checked_form import AnyOf, Formula, Test
from targetif.compiler.lower import Lowering
from targetif.grammar import nodes, walk

# A whole number as pandas or a spreadsheet writes it once it has been a float.
FLOAT_ID = r"-?[0-9]+\.0+|[0-9][.,][0-9]+[Ee]\+[0-9]+"


def read_draw(row: Mapping[str, Any], name: str, policy: str) -> str:
    """The draw of the customer whose id is in column `name`. An id has one spelling: 7, and never 7.0."""
    cell = row[name] if name in row else find_cell(row, name)
    if fold(text := str(cell).strip(SPACES)) in BLANKS:
        raise ValueError(f"`{name}` is blank, and the lottery is drawn by it.")
    if not isinstance(cell, str):
        if (isinstance(cell, float) and abs(cell) >= 2**53) or not re.fullmatch(r"-?\d+(\.0+)?", text):
            raise ValueError(f"`{name}` holds {text}, which is not an id. Give a whole number or text.")
        text = text.partition(".")[0]
    elif re.fullmatch(FLOAT_ID, text):
        raise ValueError(f'`{name}` is "{text}", which would be drawn unlike the id without its decimals.')
    return md5(f"{policy}:{text}".encode(), usedforsecurity=False).hexdigest()


@dataclass(frozen=True)
class Lottery:
    """A policy's lottery, by its `name` and the column `id`. No draw treats a customer who is `barred`.

    A share `held` of those with an action get none. A share `explored` of the rest get one of the `actions`.
    """

    name: str
    id: str
    held: Decimal
    explored: Decimal
    actions: int
    barred: Formula[Test]

    @classmethod
    def of(cls, document: nodes.Document) -> "Lottery | None":
        if not document.draws:
            return None
        held, explored = (
            sum((draw.percent / 100 for draw in document.draws if isinstance(draw, kind)), Decimal(0))
            for kind in (nodes.HoldOut, nodes.AlsoTarget)
        )
        rules = (Lowering.of(document).formula(never.condition) for never in document.all(nodes.Never))
        actions = len(walk.decisions(document)) - 1
        return cls(str(document.name), document.draws[0].id, held, explored, actions, AnyOf(tuple(rules)))

    def chance(self, choice: int, action: int | None = None) -> Decimal:
        """The chance of one `action`, or of any, for a customer whose sentence gives `choice`."""
        if choice:
            return (1 - self.held) * (action in (None, choice))
        return self.explored if action is None else round(self.explored / self.actions, 12).normalize()

    @property
    def held_below(self) -> str:
        """The limit below which a draw is held out."""
        return _limit(self.held)

    @property
    def explored_below(self) -> list[str]:
        """For each action in turn, the limit below which a draw among the rest gets it or an earlier one."""
        counts = range(1, self.actions + 1) if self.explored else ()
        return [_limit(self.explored * count / self.actions) for count in counts]


def _limit(share: Decimal) -> str:
    return f"{int(share * 16**8):08x}"
