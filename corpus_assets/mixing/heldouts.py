"""Gives whole families to test and validation, by seeded priority and per-source quotas."""

from typing import NamedTuple

import numpy as np

from corpus_assets.cleaning.corpus import Corpus
from corpus_assets.kernels.greedy import fill_quotas
from corpus_assets.kernels.hashes import scramble
from corpus_assets.kernels.keys import positions_in, sum_by
from corpus_assets.mixing.budget import apportion
from corpus_assets.recipe.sections import Split
from corpus_assets.release.layout import SMALL, SPLITS, TEST, VALIDATION
from corpus_assets.runtime.fingerprint import stable_number
from corpus_assets.runtime.info import Info
from corpus_assets.tokens.vocabularies import StoredTokenizer

TOLERANCE = 0.03


class Quota(Info):
    """The tokens that one split wanted of one source, and those that it got."""

    split: str
    source: str
    quota: int
    tokens: int
    shortfall: str | None = None  # the cause, if the quota is missed


class Kept(NamedTuple):
    """Columns over all documents, and their mix. `lengths` is 0 for those that are not kept."""

    uids: np.ndarray
    sources: np.ndarray
    lengths: np.ndarray
    roots: np.ndarray
    mix: list[int]  # per source, its weight in the quotas


def seen_by_tokenizer(
    corpus: Corpus, uids: np.ndarray, roots: np.ndarray, tokenizer: StoredTokenizer | None
) -> np.ndarray:
    """Marks the roots of the families that the tokenizer's sample drew on, even if their files have since moved."""
    barred = np.zeros(corpus.count, bool)
    if tokenizer and tokenizer.info.sample:
        text_keys = corpus.gather(lambda block: block.text.text_digest[:, 0], np.uint64)
        barred[roots[positions_in(tokenizer.text_key, text_keys) >= 0]] = True
        del text_keys
        barred[roots[positions_in(tokenizer.uid, uids) >= 0]] = True
        groups = np.setdiff1d(tokenizer.group_key, [0])
        barred[roots[positions_in(groups, corpus.groups()) >= 0]] = True
    return barred


def choose_heldouts(
    settings: Split, seed: int, kept: Kept, barred: np.ndarray, names: list[str], split: np.ndarray
) -> tuple[np.ndarray, list[Quota]]:
    """Moves families in `split`. Returns the documents of validation-small, and each quota with its result."""
    documents = np.flatnonzero((kept.lengths > 0) & ~barred[kept.roots]).astype(np.int32)
    free_supply = sum_by(kept.sources[documents], kept.lengths[documents], len(names))
    priority = scramble(kept.uids[kept.roots[documents]], stable_number(seed, "heldouts"))
    order = np.argsort(priority, kind="stable")  # within a family, documents stay in the order of their sources
    documents = documents[order]
    del order, priority
    new_family = np.diff(kept.roots[documents], prepend=np.int32(-1)) != 0
    sources = kept.sources[documents]
    cells = np.flatnonzero(new_family | (np.diff(sources, prepend=np.int16(-1)) != 0))
    tokens = np.add.reduceat(kept.lengths[documents], cells, dtype=np.int64) if len(cells) else cells
    offsets = np.append(np.flatnonzero(new_family[cells]), len(cells))
    sources = sources[cells]
    del cells
    family = np.cumsum(new_family, dtype=np.int32) - 1

    plan = []
    free = np.ones(len(offsets) - 1, bool)
    for code, wanted in [(TEST, settings.test), (VALIDATION, settings.validation)]:
        quotas = np.array(apportion(wanted, kept.mix))
        taken = fill_quotas(offsets, sources, tokens, free, quotas)
        free &= ~taken
        chosen = documents[taken[family]]
        split[chosen] = code
        filled = sum_by(kept.sources[chosen], kept.lengths[chosen], len(names))
        free_supply -= filled
        too_large = "its other families are too large for what remains, or are tied to sources whose quotas are full"
        causes = [
            too_large if left else "it has no other family that the tokenizer did not see" for left in free_supply
        ]
        plan += _results(SPLITS[code], names, quotas, filled, causes)

    pool = np.flatnonzero(split == VALIDATION)
    pool = pool[np.argsort(scramble(kept.uids[pool], stable_number(seed, SMALL)))]
    quotas = np.array(apportion(settings.validation_small, kept.mix))
    lengths = kept.lengths[pool].astype(np.int64)
    small = np.sort(pool[fill_quotas(np.arange(len(pool) + 1), kept.sources[pool], lengths, lengths > 0, quotas)])
    filled = sum_by(kept.sources[small], kept.lengths[small], len(names))
    causes = [
        "its other validation documents are too long for what remains" if left else "validation has no more of it"
        for left in sum_by(kept.sources[pool], lengths, len(names)) - filled
    ]
    return small, plan + _results(SMALL, names, quotas, filled, causes)


def _results(split: str, names: list[str], quotas: np.ndarray, filled: np.ndarray, causes: list[str]) -> list[Quota]:
    return [
        Quota(
            split=split,
            source=name,
            quota=quota,
            tokens=tokens,
            shortfall=cause if tokens < quota * (1 - TOLERANCE) else None,
        )
        for name, quota, tokens, cause in zip(names, quotas.tolist(), filled.tolist(), causes, strict=True)
        if quota
    ]
