"""A reading test: whether someone who has not seen the manual decides customers as found sentences do.

    python benchmarks/reading.py ask FOLDER      # writes questions.txt, and key.json to keep from the reader
    python benchmarks/reading.py mark FOLDER     # marks answers.txt, whose lines read "7: yes no no yes no"

The sentences come from searches of the public experiments in TARGETIF_DATA, each on a random part of the
rows and at a cost near the average effect. The prices are assumed.
"""

import argparse
import json
import os
from itertools import count, cycle
from pathlib import Path

import numpy as np
import pandas as pd

import targetif
from targetif.grammar import walk
from targetif.grammar.printer import print_condition

DATA = Path(os.environ.get("TARGETIF_DATA", Path(__file__).parents[2] / "shared" / "data"))
SENTENCES, CUSTOMERS, MOST_ROWS = 50, 5, 40_000


def experiments():
    """Yield each experiment's table, with its treatment, control, outcome and earlier columns."""
    mail = pd.read_csv(DATA / "hillstrom.csv.gz")
    columns = ["recency", "history", "mens", "womens", "zip_code", "newbie", "channel"]
    for arm in ("Mens E-Mail", "Womens E-Mail"):
        yield mail[mail.segment.isin([arm, "No E-Mail"])], "segment", "No E-Mail", "visit", columns
    voters = pd.read_csv(DATA / "social_pressure.csv.gz")
    columns = ["age", "hh_size", "primary_00", "general_00", "primary_02", "general_02", "primary_04"]
    for arm in ("Neighbors", "Self"):
        rows = voters[voters.treatment.isin([arm, "No Postcard"])]
        yield rows, "treatment", "No Postcard", "primary_06", columns
    donors = pd.read_csv(DATA / "karlan_list.csv.gz", na_values=[-999]).dropna(subset="out_gavedum")
    columns = ["hpa", "freq", "years", "mrm2", "red0", "redcty", "median_hhincome", "powner", "couple"]
    yield donors, "treatment", 0, "out_gavedum", columns
    patients = pd.read_csv(DATA / "actg175.txt", sep=" ")
    columns = ["age", "wtkg", "karnof", "preanti", "strat", "symptom", "cd40", "cd80", "drugs"]
    for arm in (1, 3):
        yield patients[patients.arms.isin([0, arm])], "arms", 0, "cd420", columns


def sentences():
    """Yield different policies of two clauses or more, each with the table that it was found on."""
    seen = set()
    for seed, (table, treatment, control, outcome, columns) in zip(count(), cycle(list(experiments()))):
        random = np.random.default_rng(seed)
        rows = table.sample(min(int(0.8 * len(table)), MOST_ROWS), random_state=seed)
        rows = rows[[treatment, outcome, *columns]]
        means = rows.groupby(rows[treatment] != control)[outcome].mean()
        cost = float(max(means[True] - means[False], 0) * random.uniform(0.7, 1.3))
        roles = {"treatment": treatment, "control": control, "outcome": outcome, "before": columns}
        experiment = targetif.Experiment(rows, margin=1, cost=cost, features=columns, **roles)
        try:
            policy = targetif.find_policy(experiment, holdout=0).policy
        except targetif.TargetifError as error:
            print(f"Skipping seed {seed}: {str(error).splitlines()[0]}")
            continue
        if policy.clauses > 1 and policy.sentence not in seen:
            seen.add(policy.sentence)
            yield policy, rows


def ask(folder):
    """Choose customers on whom the clauses come out differently, so that the grouping matters."""
    questions, key = [], {}
    for number, (policy, rows) in zip(range(1, SENTENCES + 1), sentences(), strict=False):
        clauses = walk.sentence_clauses(policy.document)
        ways = [
            targetif.parse(f"Target a customer if {print_condition(clause)}.").mask(rows)
            for clause in clauses
        ]
        firsts = np.unique(np.transpose(ways), axis=0, return_index=True)[1]
        random = np.random.default_rng(number)
        chosen = rows.iloc[[*random.permutation(firsts), *random.permutation(len(rows))][:CUSTOMERS]]
        key[number] = {"sentence": policy.sentence, "targeted": policy.mask(chosen).tolist()}
        questions.append(f"{number}. {policy.sentence}")
        for letter, (_, row) in zip("abcde", chosen.iterrows(), strict=True):
            cells = (f"{name} = {'(blank)' if pd.isna(row[name]) else row[name]}" for name in policy.columns)
            questions.append(f"   {letter}) {', '.join(cells)}")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "questions.txt").write_text("\n".join(questions) + "\n")
    (folder / "key.json").write_text(json.dumps(key, indent=1))


def mark(folder):
    key = json.loads((folder / "key.json").read_text())
    answers = dict(line.split(":") for line in (folder / "answers.txt").read_text().splitlines() if line)
    right = 0
    for number, question in key.items():
        given = [word == "yes" for word in answers[number].split()]
        right += (same := sum(own == true for own, true in zip(given, question["targeted"], strict=True)))
        if same < CUSTOMERS:
            print(f"{same} of {CUSTOMERS}: {number}. {question['sentence']}")
    print(f"{right} of {len(key) * CUSTOMERS} decisions were right.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=["ask", "mark"])
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    {"ask": ask, "mark": mark}[arguments.job](arguments.folder)
