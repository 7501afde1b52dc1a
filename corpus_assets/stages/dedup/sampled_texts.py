"""Remembers texts by a digest and a sample of their shingles, and finds the documents that overlap them."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from corpus_assets.kernels.containment import HashIndex, candidates, compare, index_hashes, no_samples, smallest
from corpus_assets.kernels.hashes import digests
from corpus_assets.kernels.lexer import as_sets, lex, shingle, squeeze
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.release.signatures import hashes_in
from corpus_assets.release.tables import to_numpy
from corpus_assets.runtime.info import Info
from corpus_assets.runtime.store import Column, Entry

_INDEXED_HASHES = 32  # of each sample; they are enough to propose a document, and the index takes the most memory


def _shingles(texts: Ragged, width: int) -> Ragged:
    """Return the texts' shingles without the token `>`, which a block quotation puts before each line."""
    tokens = lex(texts)
    marks = np.flatnonzero(tokens.values == lex(Ragged.from_texts([">"])).values[0])
    return shingle(
        Ragged(np.delete(tokens.values, marks), tokens.offsets - np.searchsorted(marks, tokens.offsets)), width
    )


class Samples(NamedTuple):
    """Holds what is remembered of each of some texts."""

    digest: np.ndarray  # with whitespace collapsed
    chars: np.ndarray
    shingles: np.ndarray  # the number of distinct ones
    hashes: Ragged  # the smallest of them

    @classmethod
    def of(cls, texts: Ragged, width: int, size: int) -> Self:
        """Sample at most `size` of each text's shingles of `width` tokens."""
        normalized, characters = squeeze(texts)
        sets = as_sets(_shingles(texts, width))
        return cls(digests(normalized), characters, sets.lengths, smallest(sets, size))

    @classmethod
    def joined(cls, parts: Sequence["Samples"]) -> Self:
        parts = [cls(np.empty((0, 2), np.uint64), np.empty(0, np.uint32), np.empty(0, np.int64), no_samples()), *parts]
        digest, chars, shingles, hashes = zip(*parts, strict=True)
        return cls(np.concatenate(digest), np.concatenate(chars), np.concatenate(shingles), Ragged.joined(hashes))


class Overlaps(NamedTuple):
    """Lists pairs of a document and a sampled text. A copy has all of the shares 1, however short it is."""

    row: np.ndarray
    text: np.ndarray
    is_copy: np.ndarray
    similarity: np.ndarray  # Jaccard, estimated from the sample
    of_text: np.ndarray  # the share of the text's shingles that the document has
    of_document: np.ndarray  # the share of the document's shingles that the text has
    shared: np.ndarray  # the sampled shingles that both have


class SampleIndex(Entry[Info]):
    """Holds sampled texts in the scratch folder, for the workers to search. Its rows are the samples."""

    shingles = Column()
    keys, key_owners = Column(), Column()  # the first half of each text's digest, sorted, and the texts in that order

    def write(self, samples: Samples) -> None:
        order = np.argsort(samples.digest[:, 0], kind="stable")
        with self.create() as draft:
            draft.append_rows(samples.hashes)
            draft.append(shingles=samples.shingles, keys=samples.digest[order, 0], key_owners=order)
            draft.append(**index_hashes(smallest(samples.hashes, _INDEXED_HASHES))._asdict())

    def overlaps(self, documents: Ragged, width: int) -> Overlaps:
        """Compare documents with the texts that they are copies of, or share enough sampled shingles with."""
        shingles, samples = _shingles(documents, width), Ragged(self.values, self.offsets)
        rows, texts = candidates(shingles, HashIndex(*map(self.mapped, HashIndex._fields)), samples.offsets)
        distinct, places = np.unique(rows, return_inverse=True)
        sizes = self.lengths(texts)
        shared, compared = compare(
            as_sets(shingles.take(distinct)), places, samples, texts, sizes == self.shingles[texts]
        )
        shares = shared / (sizes + compared - shared), shared / sizes, shared / np.maximum(compared, 1)
        similar = Overlaps(rows, texts, np.zeros(len(rows), bool), *shares, shared)
        return Overlaps(*map(np.concatenate, zip(self.copies(documents), similar, strict=True)))

    def copies(self, documents: Ragged) -> Overlaps:
        """Find the texts that each document equals, whitespace aside."""
        normalized, characters = squeeze(documents)
        keys, known = digests(normalized)[:, 0], self.keys
        low, high = np.searchsorted(known, keys), np.searchsorted(known, keys, "right")
        owners = Ragged.from_ranges(self.key_owners, low, np.where(characters > 0, high - low, 0))
        rows, all_of_it = np.repeat(np.arange(len(keys)), owners.lengths), np.ones(len(owners.values))
        return Overlaps(
            rows, owners.values, all_of_it > 0, all_of_it, all_of_it, all_of_it, self.lengths(owners.values)
        )


def stored_samples(signatures: pa.Table) -> Samples:
    """Return the samples in a release's table of signatures."""
    digest, chars, shingles = (to_numpy(signatures[name]) for name in ("digest", "chars", "shingles"))
    return Samples(digest, chars, shingles, hashes_in(signatures))
