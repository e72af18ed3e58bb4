"""The paper's Algorithms 1 and 2, written plainly, as references."""

from itertools import combinations, product

import numpy as np

JOIN = {"and": np.logical_and, "or": np.logical_or, "xor": np.logical_xor}


def every_mask(clauses, max_clauses, operators=tuple(JOIN)):
    """Yield (length, masks): no one and everyone, then the mask of every sentence of each length."""
    literals = np.concatenate([clauses.T, ~clauses.T])
    yield 0, np.array([np.zeros(len(clauses), bool), np.ones(len(clauses), bool)])
    masks = literals
    for length in range(1, max_clauses + 1):
        yield length, masks
        if length < max_clauses:
            masks = np.concatenate([JOIN[name](masks[:, None], literals[None]) for name in operators])
            masks = masks.reshape(-1, len(clauses))
            packed = np.ascontiguousarray(np.packbits(masks, axis=1))
            masks = masks[np.unique(packed.view(f"V{packed.shape[1]}"), return_index=True)[1]]


def brute_force(clauses, gains, max_clauses, operators=tuple(JOIN)):
    """The greatest value, and the fewest clauses that reach it."""
    values = [float((masks @ gains).max()) for _, masks in every_mask(clauses, max_clauses, operators)]
    return max(values), int(np.argmax(values))


def greedy_values(clauses, gains, max_clauses):
    """The value after each forced step."""
    literals = np.concatenate([clauses.T, ~clauses.T])
    options, values = literals, []
    for _ in range(max_clauses):
        mask = options[np.argmax(options @ gains)]
        values.append(float(mask @ gains))
        options = np.concatenate([join(mask, literals) for join in JOIN.values()])
    return values


def every_plan(clauses, max_clauses, arms, operators=tuple(JOIN)):
    """The arm of each row under every list of rules with at most `max_clauses` clauses in all."""
    sentences = dict(every_mask(clauses, max_clauses, operators))
    plans = [np.repeat(np.arange(arms + 1, dtype=np.int8)[:, None], len(clauses), axis=1)]
    for total in range(1, max_clauses + 1):
        longer = [
            np.where(sentences[length][:, None], np.int8(arm), plans[total - length][None])
            for length in range(1, total + 1)
            for arm in range(arms + 1)
        ]
        every = np.concatenate([plans[-1], *(part.reshape(-1, len(clauses)) for part in longer)])
        plans.append(every[np.unique(every.view(f"V{len(clauses)}"), return_index=True)[1]])
    return plans[-1]


def totals(assignments, amounts):
    """For each assignment of arms, the total of (rows, arms) amounts; arm 0 adds nothing."""
    return sum((assignments == arm + 1) @ line for arm, line in enumerate(amounts.T))


def every_shaped_mask(clauses, max_clauses):
    """The masks of each length from 1: any formula of and and or, which may have one checklist in it."""
    literals = np.concatenate([clauses.T, ~clauses.T])
    formulas, listed = {1: literals}, {}

    def joined(left, right):
        return [
            join(left[:, None], right[None]).reshape(-1, len(clauses))
            for join in (np.logical_and, np.logical_or)
        ]

    def distinct(parts):
        return np.unique(np.concatenate(parts), axis=0)

    for length in range(2, max_clauses + 1):
        sides = range(1, length // 2 + 1)
        formulas[length] = distinct(
            [own for side in sides for own in joined(formulas[side], formulas[length - side])]
        )
        counts = [
            (clauses[:, list(chosen)] ^ np.array(signs)).sum(axis=1)
            for chosen in combinations(range(clauses.shape[1]), length)
            for signs in product((False, True), repeat=length)
        ]
        lists = [(count >= needed)[None] for count in counts for needed in range(2, length)]
        longer = [own for size in listed for own in joined(listed[size], formulas[length - size])]
        if lists or longer:
            listed[length] = distinct(lists + longer)
    return {length: np.concatenate([own, listed.get(length, own[:0])]) for length, own in formulas.items()}
