"""Screens a piece's cleaned text for benchmark items, and computes its MinHash signatures, in one pass over it."""

import itertools
from dataclasses import dataclass

import numpy as np

from corpus_assets.kernels.batches import chunk_edges
from corpus_assets.kernels.lexer import LEXED_BYTES, lex, shingle
from corpus_assets.kernels.minhash import band_keys, permutations, sign, sketches
from corpus_assets.recipe.sections import Near
from corpus_assets.runtime.info import Info
from corpus_assets.runtime.store import Column, Draft, Entry
from corpus_assets.stages.clean.screen_index import ScreenIndex
from corpus_assets.stages.clean.screen_search import Matches

_WRITTEN_BYTES = 4 * LEXED_BYTES  # of text, whose results are stored together since each column costs a write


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
    version = 2
    # If screened, per pair of a document and an item that it holds: the row, the item, and the share covered.
    hit_row, hit_item, hit_coverage = Column(), Column(), Column()
    # The same per document that a screen removes, for its best covered item.
    matched_row, item, coverage = Column(), Column(), Column()
    # If signed, per document: its number of shingles, and a byte of each MinHash value.
    shingles, sketch = Column(), Column()

    def matches(self) -> Matches:
        """Return every match of a screened block, including those that are only reported."""
        return Matches(self.hit_row, self.hit_item, self.hit_coverage)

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
        screen = self.screen if text.has("offsets") else None
        searcher = screen.searcher() if screen else None
        near = self.near if text.has("offsets") else None
        permutation = self.permutations.permutations if near and self.permutations else None
        with entry.create() as draft:
            for first, texts in text.batches(_WRITTEN_BYTES) if screen or near else ():
                hits, counts, signatures = [], [], []
                for start, stop in itertools.pairwise(chunk_edges(texts.offsets, LEXED_BYTES)):
                    if searcher:
                        found = searcher.matches(texts.slice(start, stop))
                        hits.append(found._replace(row=first + start + found.row))
                    if near and permutation is not None:
                        shingles = shingle(lex(texts.slice(start, stop)), near.shingle)
                        counts.append(shingles.lengths.astype(np.uint32))
                        signatures.append(sign(shingles, permutation))
                if screen:
                    _store_matches(draft, screen, Matches(*map(np.concatenate, zip(*hits, strict=True))))
                if near:
                    _store_signatures(draft, np.concatenate(counts), np.concatenate(signatures), near.band_count)
            draft.info = SignaturesInfo(screened=bool(screen), signed=bool(near))


def _store_matches(draft: Draft[SignaturesInfo], screen: ScreenIndex, hits: Matches) -> None:
    best = hits.best(screen.removes[screen.screens_of(hits.item)]) if len(hits.row) else hits
    draft.append(hit_row=hits.row, hit_item=hits.item, hit_coverage=hits.coverage)
    draft.append(matched_row=best.row, item=best.item, coverage=best.coverage)


def _store_signatures(draft: Draft[SignaturesInfo], shingles: np.ndarray, signatures: np.ndarray, bands: int) -> None:
    draft.append(shingles=shingles, sketch=sketches(signatures))
    draft.append(**{f"band{number}": keys for number, keys in enumerate(band_keys(signatures, bands))})
