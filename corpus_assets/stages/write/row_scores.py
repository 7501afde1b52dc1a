"""Scores packed rows for each curriculum order. The lowest score comes first, and ties keep their order."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from corpus_assets.errors import CorpusError
from corpus_assets.outputs.settings import Ordering
from corpus_assets.stages.tokenize.vocabularies import StoredTokenizer
from corpus_assets.tokenizer.vocabulary import Vocabulary

_FIXED_POINT = 2**32  # whole numbers add up the same in any order, so equal rows tie exactly


@dataclass(frozen=True)
class Scorer:
    """Scores each packed row as the sum of its tokens' weights."""

    weights: np.ndarray | None = None
    counted_id: int | None = None  # stands for a weight of -1 on this id and 0 on all others
    first_weights: np.ndarray | None = None  # the weights of a row's first token, if they differ
    decoder: StoredTokenizer | None = None  # decodes the rows in which a weight of -1 means "depends on neighbours"

    def score(self, rows: np.ndarray) -> np.ndarray:
        if self.weights is None:
            return -np.count_nonzero(rows == self.counted_id, axis=1).astype(np.int64)
        weights = self.weights[rows]
        if self.first_weights is not None:
            weights[:, 0] = self.first_weights[rows[:, 0]]
        scores = weights.sum(axis=1, dtype=np.int64)
        if self.decoder and len(unsure := np.flatnonzero((weights < 0).any(axis=1))):
            texts = _tokenizer(self.decoder).decode_batch(rows[unsure].tolist(), skip_special_tokens=False)
            scores[unsure] = list(map(len, texts))
        return scores


@lru_cache(maxsize=1)
def _tokenizer_in(folder: Path) -> Tokenizer:
    return Vocabulary.read(folder).tokenizer


def _tokenizer(entry: StoredTokenizer | None, order: str = "") -> Tokenizer:
    if entry is None:
        raise CorpusError(f"outputs: pack.order {order} needs the sources' tokenizer; add tokenizer: {{load: ...}}")
    return _tokenizer_in(entry.path)


def scorer_for(
    order: Ordering, tokenizer: StoredTokenizer | None, separator: int | None, counts: np.ndarray | None
) -> Scorer:
    """Build the scorer for a curriculum order. The unigram orders need `counts`, each id's frequency in the rows."""
    if counts is not None:
        logs = np.log2((counts + 1) / (counts.sum() + len(counts)))
        return Scorer(np.round(logs * _FIXED_POINT).astype(np.int64) * (1 if order == "unigram-curriculum" else -1))
    if order == "word-length-curriculum":
        return _decoded_lengths(_tokenizer(tokenizer, order), tokenizer)
    counted = separator if order == "fragment-curriculum" else _tokenizer(tokenizer, order).token_to_id(".")
    if counted is None:
        missing = "the separator" if order == "fragment-curriculum" else "the token '.'"
        raise CorpusError(f"outputs: pack.order {order} counts {missing}, and there is none; choose another order")
    return Scorer(counted_id=counted)


def _decoded_lengths(tokenizer: Tokenizer, entry: StoredTokenizer | None) -> Scorer:
    """Build a scorer that gives each row the number of characters that it decodes to."""
    ids = range(max(tokenizer.get_vocab().values()) + 1)
    alone = tokenizer.decode_batch([[id] for id in ids], skip_special_tokens=False)
    lead = next(id for id in ids if alone[id].isascii() and alone[id].isalpha())
    following = tokenizer.decode_batch([[lead, id] for id in ids], skip_special_tokens=False)
    # A token that is part of a character decodes to U+FFFD on its own.
    first = np.array([-1 if "\ufffd" in text else len(text) for text in alone], np.int32)
    later = np.array([len(text) - len(alone[lead]) for text in following], np.int32)
    return Scorer(np.where(first < 0, -1, later), first_weights=first, decoder=entry)
