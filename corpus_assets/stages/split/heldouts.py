"""Assigns whole families to test and validation, by seeded priority and per-source quotas."""

import numpy as np

from corpus_assets.kernels.greedy import Takers, fill_quotas
from corpus_assets.kernels.hashes import scramble
from corpus_assets.kernels.keys import positions_in, sum_by
from corpus_assets.kernels.stretches import stretches
from corpus_assets.release.layout import SMALL, SPLITS, TEST, VALIDATION
from corpus_assets.runtime.fingerprint import stable_number
from corpus_assets.runtime.info import Info
from corpus_assets.stages.context import Context
from corpus_assets.stages.mix.shares import apportion
from corpus_assets.stages.split.family_queue import QueuePart, family_queue
from corpus_assets.stages.tokenize.tokenized_corpus import Tokenized

TOLERANCE = 0.03
_TOO_LARGE = "its other families are too large for what remains, or are tied to sources whose quotas are full"
_NO_OTHER = "it has no other family that the tokenizer did not see"


class Quota(Info):
    """The number of tokens that one split should take from one source, and the number that it got."""

    split: str
    source: str
    quota: int
    tokens: int
    shortfall: str | None = None  # the cause, if the quota is missed


def _free_lengths(data: Tokenized, lengths: np.ndarray) -> np.ndarray:
    """Return `lengths` with 0 for every family that the tokenizer was trained on, since those must stay in train.

    The sampled documents are matched by uid, text and group, so they are found even if their files have moved.
    """
    corpus, tokenizer = data.corpus, data.tokenizer
    if not (tokenizer and tokenizer.info.sample):
        return lengths
    barred, groups = np.zeros(corpus.count, bool), np.setdiff1d(tokenizer.group_key, [0])
    barred[data.families.root[positions_in(tokenizer.uid, data.duplicates.uid) >= 0]] = True
    same_text = (
        positions_in(tokenizer.text_key, corpus.gather(lambda block: block.text.text_digest[:, 0], np.int64)) >= 0
    )
    barred[data.families.root[same_text | (positions_in(groups, corpus.groups()) >= 0)]] = True
    free = lengths.copy()
    for rows in stretches(corpus.count):
        free[rows][barred[data.families.root[rows]]] = 0
    return free


def choose_heldouts(
    context: Context, data: Tokenized, lengths: np.ndarray, mix: list[int], split: np.ndarray
) -> tuple[np.ndarray, list[Quota]]:
    """Assign families to test and validation in `split`. Return validation-small's documents, and the quotas.

    `lengths` is 0 for the documents that are not kept, and `mix` has each source's weight in the quotas.
    """
    settings, seed = context.recipe.split, context.recipe.split_seed
    assert settings
    names, sources, free = data.corpus.source_names, data.corpus.sources(), _free_lengths(data, lengths)
    free_supply = sum_by(sources, free, len(names))
    plan, by_root = [], np.zeros(data.corpus.count, np.int8)
    with family_queue(context, data, free, stable_number(seed, "heldouts")) as queue:
        for code, wanted in [(TEST, settings.test), (VALIDATION, settings.validation)]:
            quotas = np.array(apportion(wanted, mix))
            filled = fill_quotas(lambda: map(QueuePart.takers, queue), quotas, by_root, code)
            free_supply -= filled
            causes = [_TOO_LARGE if left else _NO_OTHER for left in free_supply]
            plan += _results(SPLITS[code], names, quotas, filled, causes)
    for rows in stretches(len(split)):
        codes = by_root[data.families.root[rows]]
        np.copyto(split[rows], codes, where=(codes != 0) & (free[rows] > 0))

    pool = np.flatnonzero(split == VALIDATION)
    pool = pool[np.argsort(scramble(data.duplicates.uid[pool], stable_number(seed, SMALL)))]
    quotas, taken = np.array(apportion(settings.validation_small, mix)), np.zeros(len(pool), np.int8)
    numbers = np.arange(len(pool) + 1)
    takers = Takers(numbers, sources[pool], lengths[pool].astype(np.int64), numbers[:-1].astype(np.int32))
    filled = fill_quotas(lambda: [takers], quotas, taken, 1)
    causes = [
        "its other validation documents are too long for what remains" if left else "validation has no more of it"
        for left in sum_by(takers.sources, takers.tokens, len(names)) - filled
    ]
    return np.sort(pool[taken == 1]), plan + _results(SMALL, names, quotas, filled, causes)


def _results(split: str, names: list[str], quotas: np.ndarray, filled: np.ndarray, causes: list[str]) -> list[Quota]:
    """Report each nonzero quota of a split, with the cause of any shortfall beyond `TOLERANCE`."""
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
