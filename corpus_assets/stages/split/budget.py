"""Samples sources, file by file, so that train, validation and test hold exactly `budget.tokens`.

This serves a budget that has no keys but `tokens`, `sample` and a share for every source. `stages/mix` plans any other.
"""

from typing import NamedTuple

import numpy as np

from corpus_assets.errors import CorpusError
from corpus_assets.kernels.keys import sum_by, where
from corpus_assets.kernels.sorting import shuffled
from corpus_assets.recipe.mix import SOURCE
from corpus_assets.recipe.model import Recipe
from corpus_assets.release.manifest import PhaseEntry, StratumEntry
from corpus_assets.runtime.fingerprint import stable_number
from corpus_assets.stages.clean.corpus import Corpus
from corpus_assets.stages.clean.reasons import Reason
from corpus_assets.stages.mix.shares import apportion


class Candidates(NamedTuple):
    """The per-document columns that the budget works on.

    `lengths` is 0 for a document that is not kept. The budget edits every column but `uids` in place.
    """

    uids: np.ndarray
    reasons: np.ndarray
    lengths: np.ndarray
    copies: np.ndarray

    def tokens(self, documents: np.ndarray | slice) -> np.ndarray:
        """Return the tokens that each of these documents takes of the budget, counting all of its copies."""
        return np.multiply(self.lengths[documents], self.copies[documents], dtype=np.int64)

    def keep(self, document: int, length: int, copies: int) -> None:
        self.reasons[document], self.lengths[document], self.copies[document] = Reason.KEPT, length, copies


def apply_budget(
    recipe: Recipe, corpus: Corpus, candidates: Candidates, heldouts: np.ndarray, framing: int
) -> PhaseEntry:
    """Sample the candidates down to exactly `budget.tokens`, editing them in place. Return the mix by source.

    Documents that are left out are marked as over budget, and those at a quota's boundary are truncated. The documents
    in `heldouts` count first, and all stay. `framing` is the number of start and end tokens per document.
    """
    lengths, sources, names = candidates.lengths, corpus.sources(), corpus.source_names
    whole = sum_by(sources, lengths, len(names)).tolist()
    held_lengths = lengths[heldouts]
    lengths[heldouts] = 0
    strata = _strata(corpus, len(recipe.sources))
    supply = [sum(int(candidates.tokens(rows).sum()) for rows in source_strata) for source_strata in strata]
    held = sum_by(sources[heldouts], held_lengths, len(names))
    seed = stable_number(recipe.seed, "budget")
    for codes, wanted in _pools(recipe, supply, held):
        _sample([rows for code in codes for rows in strata[code]], wanted, candidates, seed, framing)
    tokens = held.tolist()
    for code, source_strata in enumerate(strata):
        tokens[code] += sum(int(candidates.tokens(rows).sum()) for rows in source_strata)
    lengths[heldouts] = held_lengths
    shares = (recipe.budget and recipe.budget.given_shares) or {}
    by_source = [
        StratumEntry(name=[name], supply=whole[code], share=shares.get(name), tokens=tokens[code])
        for code, name in enumerate(names)
    ]
    documents = int(np.count_nonzero(lengths))
    return PhaseEntry(name="train", by=[SOURCE], documents=documents, counts_heldouts=True, strata=by_source)


def _pools(recipe: Recipe, supply: list[int], held: np.ndarray) -> list[tuple[list[int], int]]:
    """List the pools of sources that are sampled together, each with the number of tokens to take from it.

    `held` has each source's heldout tokens. Raise `CorpusError` if the sources cannot meet the budget.
    """
    budget, names = recipe.budget, [source.name for source in recipe.sources]
    assert budget and budget.tokens
    if budget.shares:
        retired = int(held[len(names) :].sum())
        targets = apportion(budget.tokens - retired, [budget.given_shares[name] for name in names])
        pools = [([code], targets[code] - int(held[code])) for code in range(len(names))]
        for ([code], wanted), target in zip(pools, targets, strict=True):
            if not 0 <= wanted <= supply[code]:
                has = f"supplies {supply[code] + held[code]:,}" if wanted > 0 else f"has {held[code]:,} held out"
                raise CorpusError(
                    f"budget.shares: source {names[code]} is to give {target:,} {recipe.unit}, but {has}; "
                    "change its share or budget.tokens"
                )
    else:
        sampled = [code for code, name in enumerate(names) if name in (budget.sample or names)]
        most = sum(supply) + int(held.sum())
        least = most - sum(supply[code] for code in sampled)
        if budget.tokens > most:
            raise CorpusError(
                f"budget.tokens: {budget.tokens:,} is above the {most:,} that the sources supply; lower it"
            )
        if budget.tokens < least:
            raise CorpusError(
                f"budget.tokens: {budget.tokens:,} is below the {least:,} {recipe.unit} that are kept whole; "
                "raise it, or add sources to budget.sample"
            )
        pools = [(sampled, budget.tokens - least)]
    return pools


def _strata(corpus: Corpus, source_count: int) -> list[list[slice]]:
    """Return each source's strata for sampling: a range of documents for each file.

    Consecutive files of one document each form a single stratum, since otherwise every one of them would be truncated.
    """
    strata: list[list[slice]] = [[] for _ in range(source_count)]
    merging = False
    for rows, records in zip(corpus.files, corpus.records.files, strict=True):
        source_strata = strata[rows.code]
        start = source_strata.pop().start if source_strata and merging and records.count <= 1 else rows.first
        source_strata.append(slice(start, rows.first + rows.count))
        merging = records.count <= 1
    return strata


def _sample(strata: list[slice], wanted: int, candidates: Candidates, seed: int, framing: int) -> None:
    """Keep exactly `wanted` tokens, drawing documents in seeded order from each stratum in proportion to its size."""
    uids, reasons, lengths, copies = candidates
    quotas = apportion(wanted, [int(candidates.tokens(rows).sum()) for rows in strata])
    boundaries = []  # each stratum's first document that was not taken whole, and its full length
    spare = spare_lengths = np.empty(0, np.int64)  # the longest leftover of a stratum with repeats, boundary first
    owed = 0
    for rows, quota in zip(strata, quotas, strict=True):
        documents = shuffled(where(lengths[rows] > 0) + np.int32(rows.start), uids, seed)
        ends = np.cumsum(candidates.tokens(documents))
        whole = int(np.searchsorted(ends, quota + owed, "right"))
        owed += quota - (int(ends[whole - 1]) if whole else 0)
        if len(left := documents[whole:]):
            boundary, times = left[0], int(copies[left[0]])
            boundaries.append((boundary, int(lengths[boundary])))
            if times > 1 and len(left) > len(spare):
                spare, spare_lengths = left, lengths[left]
            lengths[left], reasons[left] = 0, Reason.OVER_BUDGET
            # A remainder with no room for any text is passed on to the next file.
            if owed // times > framing:
                candidates.keep(boundary, owed // times, times)
                owed %= times
    for boundary, full in sorted(boundaries, key=lambda pair: lengths[pair[0]] == 0):
        length, times = int(lengths[boundary]), int(copies[boundary])
        extra = min(owed // times, full - length)
        if extra and length + extra >= framing:
            candidates.keep(boundary, length + extra, times)
            owed -= extra * times
    if owed and len(spare):
        if _fill_with_fewer_copies(candidates, spare, spare_lengths, owed, framing):
            raise CorpusError(
                f"budget.tokens: too few documents are left over to make up the last {owed} from a source with "
                "repeat; lower it a little, or raise repeat"
            )
    elif owed:
        raise CorpusError(
            f"budget.tokens: a remainder of {owed} is too small to hold a document; raise it by {framing + 1}"
        )


def _fill_with_fewer_copies(
    candidates: Candidates, spare: np.ndarray, lengths: np.ndarray, owed: int, framing: int
) -> int:
    """Make up a remainder that is no multiple of a boundary document's copies, and return the tokens still owed.

    `spare` holds that document and those after it, and `lengths` their full lengths. The boundary document is dropped,
    and one of `spare` is truncated and written once. While none is long enough for that, they are taken whole, as often
    as they fit.
    """
    owed += int(candidates.tokens(spare[:1])[0])
    candidates.lengths[spare[0]], candidates.reasons[spare[0]] = 0, Reason.OVER_BUDGET
    longest_ahead = np.maximum.accumulate(lengths[::-1])[::-1]
    for place, document in enumerate(spare):
        if owed < max(framing, 1):
            break
        if owed <= longest_ahead[place]:
            candidates.keep(spare[place + np.argmax(lengths[place:] >= owed)], owed, 1)
            return 0
        length = int(lengths[place])
        times = min(int(candidates.copies[document]), owed // length)
        candidates.keep(document, length, times)
        owed -= times * length
    return owed
