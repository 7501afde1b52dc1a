"""Works out the share of a phase that each stratum should have, from the recipe and the strata's tokens."""

from collections import Counter
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from corpus_assets.errors import CorpusError
from corpus_assets.recipe.mix import ROUNDING, Division, Mix
from corpus_assets.settings import suggestion

Stratum = tuple[str, ...]  # its value of each `by`, from the outermost division inwards
_MOST_NAMES_SHOWN = 30


class Shares(NamedTuple):
    """Holds each stratum's wanted share and pool.

    Strata in natural proportion form one pool, in which others make up for one that runs out. Any other stratum is its
    own pool.
    """

    wanted: list[Fraction]
    pools: np.ndarray

    def of_pools(self) -> list[Fraction]:
        shares = [Fraction()] * (int(self.pools.max()) + 1)
        for pool, share in zip(self.pools.tolist(), self.wanted, strict=True):
            shares[pool] += share
        return shares


def apportion(total: int, weights: Sequence[int | float | Fraction]) -> list[int]:
    """Split `total` into whole numbers in proportion to `weights`, by the largest remainder method."""
    exact = [Fraction(str(weight)) for weight in weights]
    whole = sum(exact) or 1
    parts = [divmod(total * weight, whole) for weight in exact]
    shares = [int(part) for part, _ in parts]
    for index in sorted(range(len(parts)), key=lambda index: -parts[index][1])[: total - sum(shares)]:
        shares[index] += 1
    return shares


def shares_of(mix: Mix, strata: Sequence[Stratum], supply: Sequence[int]) -> Shares:
    """Return the shares of strata with this `supply` of tokens. Raise if the mix gives a share to no document."""
    if not any(supply):
        raise CorpusError(f"{mix.key}: it admits no document of train; correct its where")
    found = _divide(mix, mix.key, (), Fraction(1), dict(zip(strata, supply, strict=True)))
    numbers: dict[Stratum, int] = {}
    pools = [numbers.setdefault(found[stratum][1], len(numbers)) for stratum in strata]
    return Shares([found[stratum][0] for stratum in strata], np.array(pools))


def _divide(
    division: Division, key: str, path: Stratum, whole: Fraction, supply: Mapping[Stratum, int]
) -> dict[Stratum, tuple[Fraction, Stratum]]:
    """Divide the share `whole` among the strata below `path`. Return each one's share, and a name for its pool."""
    totals = Counter[str]()
    for stratum, tokens in supply.items():
        totals[stratum[len(path)]] += tokens
    given, nested = division.given_shares, division.nested
    shares = _shares_by_value(division, " / ".join([key, *path]), totals) if whole else dict.fromkeys(totals, whole)
    found: dict[Stratum, tuple[Fraction, Stratum]] = {}
    for value in totals:
        below, share = (*path, value), whole * shares[value]
        if value in nested:
            inner = {stratum: tokens for stratum, tokens in supply.items() if stratum[: len(below)] == below}
            found |= _divide(nested[value], key, below, share, inner)
        else:
            found[below] = (share, path if value not in given and division.alpha is None else below)
    return found


def _shares_by_value(division: Division, key: str, totals: Counter[str]) -> dict[str, Fraction]:
    given = {value: Fraction(str(share)) for value, share in division.given_shares.items()}
    for value in division.shares or ():
        if given.get(value, 1) and not totals[value]:
            known = [name for name, tokens in totals.most_common(_MOST_NAMES_SHOWN) if tokens]
            raise CorpusError(
                f"{key}: shares names {value!r}, and no document that it admits has that {division.by}; "
                + suggestion(value, known, "values")
            )
    power = 1 if division.alpha is None else division.alpha
    weights = {value: Fraction(tokens**power) for value, tokens in totals.items() if tokens and value not in given}
    rest, named = 1 - sum(given.values(), Fraction()), sum(given.values())
    if rest <= ROUNDING:
        return {value: given.get(value, Fraction()) / named for value in totals}
    if not weights:
        raise CorpusError(
            f"{key}: shares add up to {float(named):g}, and no other {division.by} has documents for the rest; "
            "make them add up to 1"
        )
    per_weight = rest / sum(weights.values(), Fraction())
    return {value: given.get(value, weights.get(value, 0) * per_weight) for value in totals}
