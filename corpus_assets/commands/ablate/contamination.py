"""Measures how much of an evaluation set is in a release's train, with the n-gram search of `screen`."""

from functools import cache
from pathlib import Path

import numpy as np

from corpus_assets.commands.ablate.candidates import Candidate
from corpus_assets.commands.ablate.eval_sets import EvalSet
from corpus_assets.commands.ablate.passages import cut_passages
from corpus_assets.kernels.coverage import Passages, covered, index_grams
from corpus_assets.kernels.letters import fold, folding_table, padded, sample_grams, without_digits
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.runtime.files import read_sealed, write_sealed
from corpus_assets.runtime.fingerprint import fingerprint
from corpus_assets.stages.clean.screen_passages import DISTINCTIVE_LETTERS

SEARCHED_BYTES = 1_000_000_000  # of each release, which takes seconds; a larger one is searched in part
_VERSION = 1
_STRETCH_BYTES = 500  # short, so that a quoted paragraph is found too
_THRESHOLD = 0.6  # of a stretch's n-grams in one document, as for a screen
_folding = cache(folding_table)


def share_in_train(candidate: Candidate, eval_set: EvalSet, folder: Path) -> float:
    """Return the share of the set's bytes that train holds, whatever their case, spacing, digits and punctuation."""
    file = folder / fingerprint(_VERSION, candidate.train_identity, eval_set.identity)
    if (share := read_sealed(file)) is None:
        write_sealed(file, share := _search(candidate, eval_set))
    return float(share)


def _letters(texts: Ragged) -> Ragged:
    return without_digits(fold(texts, _folding()))


def _search(candidate: Candidate, eval_set: EvalSet) -> float:
    stretches = cut_passages(eval_set.passages, _STRETCH_BYTES)
    letters = _letters(stretches)
    rows = np.flatnonzero(letters.lengths >= DISTINCTIVE_LETTERS)
    count = len(rows)
    if not count:
        return 0.0
    passages = Passages(
        item=np.arange(count),
        benchmark=np.zeros(count, np.int32),
        threshold=np.full(count, _THRESHOLD),
        is_phrase=np.zeros(count, bool),
        unless_stock=np.zeros(count, bool),
        partner_length=np.zeros(count, np.int64),
        partner_checksum=np.zeros(count, np.uint64),
    )
    index, scores, found = index_grams(padded(letters.take(rows)), passages), np.zeros(count), np.zeros(count, bool)
    for share, portions in candidate.phases:
        for texts in candidate.train_texts(portions, share * SEARCHED_BYTES, np.random.default_rng(0)):
            folded = _letters(texts)
            found[covered(folded, sample_grams(folded), index, scores).passage] = True
    return int(stretches.lengths[rows[found]].sum()) / eval_set.bytes
