"""Hands the frozen heldouts to the split stage as finished rows: their splits and lengths are decided already."""

from collections.abc import Mapping

import numpy as np

from corpus_assets.heldouts.frozen_heldouts import FrozenHeldouts
from corpus_assets.stages.split.marked_cuts import MarkedCuts
from corpus_assets.stages.split.selection import FinishedRows
from corpus_assets.stages.tokenize.markup import Markup
from corpus_assets.stages.tokenize.tokenized_corpus import Tokenized


def finished_rows(
    heldouts: FrozenHeldouts, data: Tokenized, encoded_anew: bool, markups: Mapping[str, Markup]
) -> FinishedRows:
    """Return what the frozen rows keep. One that a budget cut short keeps its text, under any tokenizer."""
    lengths = np.empty(heldouts.count, np.int32)
    for number, rows, place in data.corpus.by_block(np.arange(heldouts.count)):
        lengths[place] = data.tokens[number].lengths(rows) + len(data.framing)
    cut, sizes = np.flatnonzero(heldouts.truncated), heldouts.bytes
    if encoded_anew and len(cut):
        lengths[cut] = np.minimum(_lengths_of_starts(data, cut, sizes[cut], markups), lengths[cut])
    else:
        lengths[cut] = heldouts.length[cut]
    return FinishedRows(heldouts.split, heldouts.small, lengths, sizes)


def _lengths_of_starts(
    data: Tokenized, documents: np.ndarray, sizes: np.ndarray, markups: Mapping[str, Markup]
) -> np.ndarray:
    """Encode the first `sizes` bytes of each sorted document, and return its length with start and end tokens."""
    tokenizer = data.tokenizer.vocabulary().tokenizer if data.tokenizer else None
    lengths = []
    for number, rows, place in data.corpus.by_block(documents):
        starts = data.texts[number].take(rows, sizes[place])
        for at, code in enumerate(data.corpus.blocks[number].sources(rows)):
            start = starts[at].tobytes().decode(errors="ignore")
            if cuts := MarkedCuts.of(markups.get(data.corpus.source_names[code]), tokenizer):
                lengths.append(cuts.tokens_of(start, data.tokens[number].take(rows[at : at + 1])[0]))
            else:
                lengths.append(len(tokenizer.encode(start, add_special_tokens=False) if tokenizer else start))
    return np.array(lengths) + len(data.framing)
