"""Samples documents so that train, validation and test hold exactly `budget.tokens`."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from corpus_assets.cleaning.corpus import Corpus
from corpus_assets.cleaning.reasons import Reason
from corpus_assets.errors import CorpusError
from corpus_assets.kernels.hashes import scramble
from corpus_assets.recipe.model import Recipe
from corpus_assets.runtime.fingerprint import stable_number


def apportion(total: int, weights: Sequence[int | float]) -> list[int]:
    """Whole numbers in proportion to `weights` that add up to `total`, by largest remainder."""
    exact = [Fraction(str(weight)) for weight in weights]
    whole = sum(exact) or 1
    parts = [divmod(total * weight, whole) for weight in exact]
    shares = [int(part) for part, _ in parts]
    for index in sorted(range(len(parts)), key=lambda index: -parts[index][1])[: total - sum(shares)]:
        shares[index] += 1
    return shares


def apply_budget(
    recipe: Recipe, corpus: Corpus, uids: np.ndarray, reasons: np.ndarray, lengths: np.ndarray, framing: int
) -> None:
    """Marks what is left out in `reasons`, and shortens the boundary documents in `lengths`."""
    budget = recipe.budget
    assert budget
    lengths[reasons != Reason.KEPT] = 0
    names = [source.name for source in recipe.sources]
    strata = _strata(corpus, len(names))
    supply = [sum(int(lengths[rows].sum(dtype=np.int64)) for rows in own) for own in strata]
    frozen = np.zeros(len(corpus.source_names), np.int64)
    np.add.at(frozen, corpus.frozen_column(lambda frozen: frozen.source, np.int16), lengths[: corpus.frozen])
    if budget.shares:
        retired = int(frozen[len(names) :].sum())
        targets = apportion(budget.tokens - retired, [budget.shares[name] for name in names])
        pools = [([code], targets[code] - int(frozen[code])) for code in range(len(names))]
        for ([code], wanted), target in zip(pools, targets, strict=True):
            if not 0 <= wanted <= supply[code]:
                has = f"supplies {supply[code] + frozen[code]:,}" if wanted > 0 else f"has {frozen[code]:,} held out"
                raise CorpusError(
                    f"budget.shares: source {names[code]} is to give {target:,} tokens, but {has}; "
                    "change its share or budget.tokens"
                )
    else:
        sampled = [code for code, name in enumerate(names) if name in (budget.sample or names)]
        most = sum(supply) + int(frozen.sum())
        least = most - sum(supply[code] for code in sampled)
        if budget.tokens > most:
            raise CorpusError(
                f"budget.tokens: {budget.tokens:,} is above the {most:,} that the sources supply; lower it"
            )
        if budget.tokens < least:
            raise CorpusError(
                f"budget.tokens: {budget.tokens:,} is below the {least:,} tokens that are kept whole; "
                "raise it, or add sources to budget.sample"
            )
        pools = [(sampled, budget.tokens - least)]
    seed = stable_number(recipe.seed, "budget")
    for codes, wanted in pools:
        _sample([rows for code in codes for rows in strata[code]], wanted, uids, seed, reasons, lengths, framing)


def _strata(corpus: Corpus, source_count: int) -> list[list[slice]]:
    """Each source's files. Files of one document each form one stratum, or every one of them would be cut."""
    strata: list[list[slice]] = [[] for _ in range(source_count)]
    merging = False
    for rows in corpus.files:
        own = strata[rows.code]
        start = own.pop().start if own and merging and rows.count <= 1 else rows.first
        own.append(slice(start, rows.first + rows.count))
        merging = rows.count <= 1
    return strata


def _sample(
    strata: list[slice],
    wanted: int,
    uids: np.ndarray,
    seed: int,
    reasons: np.ndarray,
    lengths: np.ndarray,
    framing: int,
) -> None:
    quotas = apportion(wanted, [int(lengths[rows].sum(dtype=np.int64)) for rows in strata])
    boundaries = []  # each stratum's first document that was not taken whole, and its full length
    owed = 0
    for rows, quota in zip(strata, quotas, strict=True):
        documents = np.flatnonzero(lengths[rows]) + rows.start
        documents = documents[np.argsort(scramble(uids[documents], seed))]
        ends = np.cumsum(lengths[documents], dtype=np.int64)
        whole = int(np.searchsorted(ends, quota + owed, "right"))
        owed += quota - (int(ends[whole - 1]) if whole else 0)
        if whole < len(documents):
            boundary = documents[whole]
            boundaries.append((boundary, int(lengths[boundary])))
            lengths[documents[whole:]], reasons[documents[whole:]] = 0, Reason.OVER_BUDGET
            # A remainder with no room for any text is passed on to the next file.
            if owed > framing:
                lengths[boundary], reasons[boundary], owed = owed, Reason.KEPT, 0
    for boundary, full in sorted(boundaries, key=lambda pair: lengths[pair[0]] == 0):
        extra = min(owed, full - int(lengths[boundary]))
        if extra and lengths[boundary] + extra >= framing:
            lengths[boundary] += extra
            reasons[boundary], owed = Reason.KEPT, owed - extra
    if owed:
        raise CorpusError(f"budget.tokens: the last {owed} cannot hold a document; raise it by {framing + 1}")
