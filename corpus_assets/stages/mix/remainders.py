"""Meets a stratum's quota to the token, by choosing among the few documents around its last draw.

Whole documents nearly always add up to the quota, which is a subset sum. Only where they do not is one cut short.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

_MOST_SUMS = 2**22  # a search holds a bit for each sum and document


@dataclass
class Candidate:
    """Holds a document of which the phase may take one more draw."""

    document: int
    length: int
    repeat: int
    earlier: int  # the copies that the phase has of it without that draw
    taken: bool

    @property
    def tokens(self) -> int:
        return self.length * self.repeat

    @property
    def draws(self) -> int:
        return self.earlier // self.repeat + self.taken


class Cut(NamedTuple):
    """Says that a candidate's copies have a shorter `length`, and that its last draw lacks `missing` of them."""

    candidate: Candidate
    length: int
    missing: int

    @property
    def tokens(self) -> int:
        return self.length * (self.candidate.draws * self.candidate.repeat - self.missing)


def exchange(candidates: list[Candidate], owed: int) -> int:
    """Change which candidates are taken, to add as many of the `owed` tokens as possible. Return what is still owed."""
    free, wanted = _narrowed(candidates, owed)
    sums = _sums(free, wanted)
    best = sums[0].bit_length() - 1
    _take(free, sums, best)
    return wanted - best


def cut(candidates: list[Candidate], victim: Candidate, owed: int, shortest: int) -> Cut | None:
    """Add exactly the `owed` tokens by taking `victim` as little shortened as possible, if there is a way."""
    others = [candidate for candidate in candidates if candidate is not victim]
    before = [candidate.taken for candidate in others]
    free, wanted = _narrowed(others, owed + victim.taken * victim.tokens)
    sums = _sums(free, wanted)
    bits = np.frombuffer(sums[0].to_bytes(sums[0].bit_length() // 8 + 1, "little"), np.uint8)
    reached = np.flatnonzero(np.unpackbits(bits, bitorder="little"))
    for copies in dict.fromkeys([victim.repeat, max(victim.repeat - 1, 1), 1]):
        lengths, left_over = np.divmod(wanted - reached + victim.earlier * victim.length, victim.earlier + copies)
        if len(ways := np.flatnonzero((left_over == 0) & (lengths >= shortest) & (lengths <= victim.length))):
            _take(free, sums, int(reached[ways[0]]))
            victim.taken = True
            return Cut(victim, int(lengths[ways[0]]), victim.repeat - copies)
    for candidate, taken in zip(others, before, strict=True):
        candidate.taken = taken
    return None


def cut_two(candidates: list[Candidate], owed: int, shortest: int) -> list[Cut]:
    """Add exactly the `owed` tokens with two cuts, as documents of one length may need. Return none if that fails too.

    The first is trimmed by a few tokens, until the rest is long enough for the second and divides among its copies.
    """
    drawn = [candidate for candidate in candidates if candidate.draws]
    for trimmed in drawn[-1:] + drawn[:1]:
        others, copies = [one for one in candidates if one is not trimmed], trimmed.draws * trimmed.repeat
        for victim in others[-1:] + others[:1]:
            for less in range(1, min(trimmed.length - shortest, victim.earlier + victim.repeat + shortest) + 1):
                if made := cut(others, victim, owed + copies * less, shortest):
                    return [Cut(trimmed, trimmed.length - less, 0), made]
    return []


def _narrowed(candidates: list[Candidate], owed: int) -> tuple[list[Candidate], int]:
    """Take candidates in order until a search is small enough. Return the others, and the tokens wanted of them."""
    free, wanted = [], owed + sum(candidate.tokens for candidate in candidates if candidate.taken)
    for candidate in candidates:
        candidate.taken = wanted > _MOST_SUMS and candidate.tokens <= wanted
        if candidate.taken:
            wanted -= candidate.tokens
        elif candidate.tokens <= wanted:
            free.append(candidate)
    return free, wanted


def _sums(candidates: list[Candidate], most: int) -> list[int]:
    """Return, for the candidates from each one on, the sums up to `most` that some of them have, as bits."""
    sums, mask = [1], (2 << min(most, _MOST_SUMS)) - 1
    for candidate in reversed(candidates):
        sums.append((sums[-1] | sums[-1] << candidate.tokens) & mask)
    return sums[::-1]


def _take(candidates: list[Candidate], sums: list[int], total: int) -> None:
    """Take the earliest candidates that add up to `total`."""
    for candidate, later_sums in zip(candidates, sums[1:], strict=True):
        candidate.taken = candidate.tokens <= total and bool(later_sums >> (total - candidate.tokens) & 1)
        total -= candidate.taken * candidate.tokens
