"""Simulated inputs of awkward shapes, for breadth.py. A scale of 1 is the usual size.

Every input is a folder with a table, a study file, old.policy, new.policy and the folder `policies`.
"""

import json
import random
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from toolchain import typical_policy
from worlds import Customers, conversion

from targetif import format_text, parse

ROWS = 30_000
_SENTENCE = "Target a customer if x000 is above 50 and x001 is at most 80, or {}.\n"
_EXAMPLE = "Example: opted_out is true: do not target.\n"


def _experiment(rows, columns):
    random = np.random.default_rng(0)
    sample = conversion(Customers(random, random, int(rows), columns))
    return sample.table, sample.options, random


def _labels(random, rows, levels, pattern):
    """Texts whose frequencies fall off as those of towns or products do."""
    shares = 1 / np.arange(1, levels + 1)
    names = pa.array([pattern.format(level) for level in range(levels)])
    return names.take(random.choice(levels, rows, p=shares / shares.sum()))


def wide(scale):
    table, study, _ = _experiment(4000, int(250 * scale))
    return table, study, "x002 is at least 30"


def long(scale):
    table, study, _ = _experiment(100_000 * scale, 12)
    return table, study, "x002 is at least 30"


def text(scale):
    """Sixteen columns of wordy labels, an id and a free note, beside twelve numbers."""
    table, study, random = _experiment(ROWS * scale, 12)
    rows = len(table["outcome"])
    for number in range(16):
        table[f"label{number}"] = _labels(random, rows, 3 + 2 * number, 'Größe {}, "extra" long label')
    table["customer"] = [f"{row:09}" for row in range(rows)]
    table["note"] = [
        f"Called about order {it}, and asked us to write back." for it in random.permutation(rows)
    ]
    return table, study, 'label3 is not "Größe 1, ""extra"" long label"'


def blanks(scale):
    """Forty columns, from a fifth to nearly all blank."""
    table, study, random = _experiment(ROWS * scale, 40)
    for number, share in enumerate(np.linspace(0.2, 0.99, 40)):
        cells = table[f"x{number:03}"]
        table[f"x{number:03}"] = pa.array(cells, mask=random.random(len(cells)) < share)
    return table, study, "x030 is missing"


def categories(scale):
    """Six columns with up to a level for every third row, beside twelve numbers."""
    table, study, random = _experiment(ROWS * scale, 12)
    rows = len(table["outcome"])
    for rarity in (3, 10, 30, 100, 300, 1000):
        table[f"place{rarity}"] = _labels(random, rows, max(rows // rarity, 2), "Place {}")
    return table, study, 'place3 is one of "Place 1", "Place 7"'


def files(scale):
    return [typical_policy(seed) + _EXAMPLE for seed in range(int(100 * scale))]


def clauses(scale):
    """Pairs of thresholds on forty columns, up to the language's limit."""
    rng = random.Random(0)
    pairs = [
        f"x{first:03} is above {rng.randrange(60, 400)} and x{second:03} is at most {rng.randrange(1, 50)}"
        for first, second in (rng.sample(range(40), 2) for _ in range(int(49.9 * scale)))
    ]
    return [f"Target a customer if {', or '.join(pairs)}.\nNever target anyone if opted_out.\n{_EXAMPLE}"]


def lists(scale):
    values = ", ".join(f'"Place {2 * level}"' for level in range(int(5000 * scale)))
    return [f"{_SENTENCE.format(f'place is one of {values}')}Never target anyone if opted_out.\n{_EXAMPLE}"]


TABLES = {shape.__name__: shape for shape in (wide, long, text, blanks, categories)}
POLICIES = {shape.__name__: shape for shape in (files, clauses, lists)}


def write(shape, scale, folder):
    """Fill the folder, and return the table's path and a few words on the input's size."""
    if shape in TABLES:
        table, study, clause = TABLES[shape](scale)
        texts = [_SENTENCE.format(clause)]
        size = f"{len(table['outcome']):,} x {len(table) - 2:,}"
    else:
        table, study, random = _experiment(10_000, 40)
        table |= {
            "place": _labels(random, 10_000, 1000, "Place {}"),
            "opted_out": random.random(10_000) < 0.1,
        }
        texts = POLICIES[shape](scale)
        counts = {"files": len(texts), "clauses": parse(texts[0]).clauses, "lists": texts[0].count('"') // 2}
        size = f"{counts[shape]:,}"

    path = Path(folder, "table.parquet" if shape == "long" else "table.csv")
    (pyarrow.parquet.write_table if shape == "long" else pyarrow.csv.write_csv)(pa.table(table), path)
    Path(folder, "study.toml").write_text("".join(f"{key} = {json.dumps(it)}\n" for key, it in study.items()))
    Path(folder, "policies").mkdir()
    for number, policy in enumerate(map(format_text, texts)):
        Path(folder, "policies", f"{number}.policy").write_text(policy, "utf-8")
        parsed = parse(policy)
        dates = {name: "date" for name in parsed.columns if name.startswith("joined")}
        Path(folder, "policies", f"{number}.sql").write_text(parsed.to_sql(types=dates), "utf-8")
    Path(folder, "old.policy").write_text(texts[0], "utf-8")
    Path(folder, "new.policy").write_text(texts[0].replace("above", "at least", 1), "utf-8")
    return path, size
