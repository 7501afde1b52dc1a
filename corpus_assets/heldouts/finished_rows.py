"""Hands the frozen heldouts to the split stage as finished rows: their splits and lengths are decided already."""

import numpy as np

from corpus_assets.heldouts.frozen_heldouts import FrozenHeldouts
from corpus_assets.stages.split.selection import FinishedRows
from corpus_assets.stages.tokenize.tokenized_corpus import Tokenized


def finished_rows(heldouts: FrozenHeldouts, data: Tokenized, encoded_anew: bool) -> FinishedRows:
    """Return what the frozen rows keep. One that a budget cut short keeps its text, under any tokenizer."""
    lengths = np.empty(heldouts.count, np.int32)
    for number, rows, place in data.corpus.by_block(np.arange(heldouts.count)):
        lengths[place] = data.tokens[number].lengths(rows) + len(data.framing)
    cut, sizes = np.flatnonzero(heldouts.truncated), heldouts.bytes
    if encoded_anew and len(cut):
        lengths[cut] = np.minimum(_lengths_of_starts(data, cut, sizes[cut]), lengths[cut])
    else:
        lengths[cut] = heldouts.length[cut]
    return FinishedRows(heldouts.split, heldouts.small, lengths, sizes)


def _lengths_of_starts(data: Tokenized, documents: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Encode the first `sizes` bytes of each sorted document, and return its length with start and end tokens."""
    tokenizer = data.tokenizer.vocabulary().tokenizer if data.tokenizer else None
    texts = []
    for number, rows, place in data.corpus.by_block(documents):
        starts = data.texts[number].take(rows, sizes[place])
        texts += [starts[row].tobytes().decode(errors="ignore") for row in range(len(starts))]
    encoded = tokenizer.encode_batch_fast(texts, add_special_tokens=False) if tokenizer else texts
    return np.array(list(map(len, encoded))) + len(data.framing)
