"""Screens a piece's cleaned text for benchmark items, and computes its MinHash signatures.

Both start from the text's lexical tokens, so they share one pass.
"""

from dataclasses import dataclass

import numpy as np

from corpus_assets.kernels.coverage import best_covered
from corpus_assets.kernels.lexer import LEXED_BYTES, lex, shingle
from corpus_assets.kernels.minhash import band_keys, permutations, sign, sketches
from corpus_assets.recipe.sections import Near
from corpus_assets.runtime.info import Info
from corpus_assets.runtime.store import Column, Entry
from corpus_assets.stages.clean.screen_index import GRAM_TOKENS, ScreenIndex


class Permutations(Entry[Info]):
    """Stores MinHash's permutations, because importing datasketch takes each worker most of a second."""

    kind = "permutations"
    permutations = Column()

    def write(self, hashes: int) -> None:
        with self.create() as draft:
            draft.append(permutations=permutations(hashes))


class SignaturesInfo(Info):
    screened: bool
    signed: bool


class Signatures(Entry[SignaturesInfo]):
    kind = "signatures"
    # If screened, per document that holds a benchmark's item: its row, the item's passage, and the share covered.
    matched_row, passage, coverage = Column(), Column(), Column()
    # If signed, per document: its number of shingles, and a byte of each MinHash value.
    shingles, sketch = Column(), Column()

    def band(self, number: int) -> np.ndarray:
        """Return each document's key in LSH band `number`."""
        return self.mapped(f"band{number}")


@dataclass(frozen=True)
class Signer:
    """Screens texts against an index and computes their MinHash signatures. Either task may be left out."""

    screen: ScreenIndex | None = None
    near: Near | None = None
    permutations: Permutations | None = None

    def identity(self) -> list[object]:
        near = self.near and [self.near.shingle, self.near.hashes, self.near.band_count]
        return [self.screen and self.screen.key, near]

    def write(self, entry: Signatures, text: Entry) -> None:
        index = self.screen.grams() if self.screen and text.has("offsets") else None
        near = self.near if text.has("offsets") else None
        with entry.create() as draft:
            for first, texts in text.batches(LEXED_BYTES) if index or near else ():
                tokens = lex(texts)
                if index:
                    passage, coverage = best_covered(shingle(tokens, GRAM_TOKENS), index)
                    rows = np.flatnonzero(passage >= 0)
                    draft.append(matched_row=first + rows, passage=passage[rows], coverage=coverage[rows])
                if near and self.permutations:
                    shingles = shingle(tokens, near.shingle)
                    signatures = sign(shingles, self.permutations.permutations)
                    bands = band_keys(signatures, near.band_count)
                    draft.append(shingles=shingles.lengths.astype(np.uint32), sketch=sketches(signatures))
                    draft.append(**{f"band{number}": keys for number, keys in enumerate(bands)})
            draft.info = SignaturesInfo(screened=bool(index), signed=bool(near))
