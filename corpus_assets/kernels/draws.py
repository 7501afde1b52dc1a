"""Counts and chooses the draws of one phase, given those of the other phases.

`draws` has a row for each phase and a column for each document, and `caps` has each phase's `max_repeat`. A draw's cost
is the number of draws that the document has had before it. One that breaks a cap costs `levels` + 1 more, so it is the
last resort, and no draw costs exactly `levels`.
"""

import numpy as np

from corpus_assets.kernels.compiler import kernel


@kernel
def _standing(draws: np.ndarray, caps: np.ndarray, phase: int, document: int) -> tuple[int, int]:
    """Return the document's draws by the other phases, and how many by `phase` the caps allow."""
    others, room = 0, caps[phase]
    for other in range(len(caps)):
        others += draws[other, document] if other != phase else 0
    for limiting in range(len(caps) if others else 0):
        if limiting == phase or (draws[limiting, document] and caps[limiting] >= caps[phase]):
            counted = 0
            for other in range(len(caps)):
                counted += draws[other, document] if other != phase and caps[other] <= caps[limiting] else 0
            room = min(room, caps[limiting] - counted)
    return others, room


@kernel
def _cost(draw: int, others: int, room: int, levels: int) -> int:
    return others + draw + (0 if draw < room else levels + 1)


@kernel
def tokens_by_cost(
    draws: np.ndarray,
    caps: np.ndarray,
    phase: int,
    levels: int,
    strata: np.ndarray,
    lengths: np.ndarray,
    repeats: np.ndarray,
    count: int,
) -> np.ndarray:
    """Return the tokens that each of `count` strata offers at each cost."""
    offered = np.zeros((count, 2 * levels + 2), np.int64)
    for document in range(len(strata)):
        if strata[document] >= 0:
            others, room = _standing(draws, caps, phase, document)
            tokens = np.int64(lengths[document]) * repeats[document]
            for draw in range(caps[phase]):
                offered[strata[document], _cost(draw, others, room, levels)] += tokens
    return offered


@kernel
def fill(
    draws: np.ndarray,
    caps: np.ndarray,
    phase: int,
    levels: int,
    strata: np.ndarray,
    lengths: np.ndarray,
    repeats: np.ndarray,
    last_cost: np.ndarray,
    allowance: np.ndarray,
    width: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Take each stratum's draws below its `last_cost`, and those at that cost until one exceeds its `allowance`.

    It lowers `allowance` by what it takes. It returns, for each stratum, the last `width` documents that it took at
    that cost and the first `width` that it left, with -1 where there are fewer.
    """
    taken, left = np.full((len(allowance), width), -1, np.int32), np.full((len(allowance), width), -1, np.int32)
    taken_count, left_count = np.zeros(len(allowance), np.int64), np.zeros(len(allowance), np.int64)
    for document in range(len(strata)):
        stratum, own = strata[document], 0
        if stratum < 0:
            continue
        others, room = _standing(draws, caps, phase, document)
        while own < caps[phase] and _cost(own, others, room, levels) < last_cost[stratum]:
            own += 1
        if own < caps[phase] and _cost(own, others, room, levels) == last_cost[stratum]:
            tokens = np.int64(lengths[document]) * repeats[document]
            if not left_count[stratum] and tokens <= allowance[stratum]:
                allowance[stratum] -= tokens
                taken[stratum, taken_count[stratum] % width] = document
                taken_count[stratum] += 1
                own += 1
            elif left_count[stratum] < width:
                left[stratum, left_count[stratum]] = document
                left_count[stratum] += 1
        draws[phase, document] = own
    return taken, left


@kernel
def survey(
    draws: np.ndarray,
    caps: np.ndarray,
    phase: int,
    levels: int,
    strata: np.ndarray,
    lengths: np.ndarray,
    repeats: np.ndarray,
    count: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each stratum's drawn tokens, the highest cost of a draw that it made, and the lowest of one it did not."""
    tokens, dearest, cheapest = np.zeros(count, np.int64), np.full(count, -1), np.full(count, 2 * levels + 2)
    for document in range(len(strata)):
        stratum, own = strata[document], np.int64(draws[phase, document])
        if stratum < 0:
            continue
        others, room = _standing(draws, caps, phase, document)
        if own:
            tokens[stratum] += own * lengths[document] * repeats[document]
            dearest[stratum] = max(dearest[stratum], _cost(own - 1, others, room, levels))
        if own < caps[phase]:
            cheapest[stratum] = min(cheapest[stratum], _cost(own, others, room, levels))
    return tokens, dearest, cheapest


@kernel
def take_all(draws: np.ndarray, caps: np.ndarray, phase: int, strata: np.ndarray) -> bool:
    """Draw each admitted document once, where the caps allow it. Tell whether that changed any draw."""
    changed = False
    for document in range(len(strata)):
        own = strata[document] >= 0 and _standing(draws, caps, phase, document)[1] > 0
        changed |= draws[phase, document] != own
        draws[phase, document] = own
    return changed


@kernel
def stratum_totals(strata: np.ndarray, lengths: np.ndarray, copies: np.ndarray, count: int) -> np.ndarray:
    """Return each of `count` strata's tokens. If `copies` is empty, each document counts once."""
    totals = np.zeros(count, np.int64)
    for document in range(len(strata)):
        if strata[document] >= 0:
            totals[strata[document]] += np.int64(lengths[document]) * (copies[document] if len(copies) else 1)
    return totals
