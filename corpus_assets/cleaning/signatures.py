"""One pass over a piece's cleaned text that screens it and signs it, since both start from its lexical tokens."""

from dataclasses import dataclass

import numpy as np

from corpus_assets.cleaning.reasons import Reason
from corpus_assets.decontam.screen_index import GRAM_TOKENS, load_index
from corpus_assets.kernels.coverage import best_covered
from corpus_assets.kernels.lexer import LEXED_BYTES, lex, shingle
from corpus_assets.kernels.minhash import band_keys, permutations, sign, sketches
from corpus_assets.recipe.sections import Near
from corpus_assets.runtime.store import Entry


@dataclass(frozen=True)
class Marker:
    screen: Entry | None = None
    near: Near | None = None
    permutations: Entry | None = None

    def identity(self) -> list[object]:
        return [
            self.screen and self.screen.key,
            self.near and [self.near.shingle, self.near.hashes, self.near.band_count],
        ]


def save_permutations(entry: Entry, hashes: int) -> None:
    """They are cached because importing datasketch takes each worker most of a second."""
    with entry.create() as draft:
        draft.append(permutations=permutations(hashes))


def mark_piece(entry: Entry, text: Entry, marker: Marker) -> None:
    reasons = text.load("reason") if text.info["count"] else np.empty(0, np.uint8)
    index = marker.screen and load_index(marker.screen)
    with entry.create() as draft:
        if len(reasons) and (index or marker.near):
            permutation = marker.permutations.load("permutations") if marker.permutations else None
            for first, texts in text.batches(LEXED_BYTES):
                tokens = lex(texts)
                if index:
                    passage, coverage = best_covered(shingle(tokens, GRAM_TOKENS), index)
                    rows = np.flatnonzero(passage >= 0)
                    reasons[first + rows] = Reason.CONTAMINATED
                    draft.append(matched_row=first + rows, passage=passage[rows], coverage=coverage[rows])
                if marker.near and permutation is not None:
                    shingles = shingle(tokens, marker.near.shingle)
                    signatures = sign(shingles, permutation)
                    bands = band_keys(signatures, marker.near.band_count)
                    draft.append(shingles=shingles.lengths.astype(np.uint32), sketch=sketches(signatures))
                    draft.append(**{f"band{number}": keys for number, keys in enumerate(bands)})
        draft.append(reason=reasons)
        draft.info["reasons"] = np.bincount(reasons).tolist()
