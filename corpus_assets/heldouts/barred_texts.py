"""Signs excluded texts, and finds the documents that are their copies, near copies or whole quotations."""

import shutil
import uuid
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.kernels.hashes import digests
from corpus_assets.kernels.lexer import LEXED_BYTES
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.recipe.sections import Near
from corpus_assets.release.signatures import LEAST_QUOTED_CHARS, QUOTED_SHARE, SAMPLED_SHINGLES, SHINGLE_TOKENS
from corpus_assets.release.tables import EXCLUDED_SIGNATURES, digest_array, to_numpy
from corpus_assets.runtime.store import Entry
from corpus_assets.stages.context import Context
from corpus_assets.stages.dedup.sampled_texts import SampleIndex, Samples, stored_samples

MOST_QUOTATIONS = 50  # a text that more documents quote is taken for a licence or a notice, unless its uid is named
_STANDARD_ERRORS = 3  # by which an estimated similarity may fall short of the threshold
_LEAST_EXCERPT_HASHES = 16


class Matches(NamedTuple):
    """Lists pairs of a document and a row of the signatures."""

    document: np.ndarray
    signature: np.ndarray
    is_near: np.ndarray  # otherwise one of the two only holds the other
    key: np.ndarray  # a hash of the document's text

    def where(self, mask: np.ndarray) -> "Matches":
        return Matches(*(column[mask] for column in self))

    def barred(self, signatures: pa.Table) -> "Matches":
        """Keep the near copies, and the quotations of texts that may not be quoted."""
        return self.where(self.is_near | to_numpy(signatures["bars_quotations"])[self.signature])


def signatures_of(texts: Ragged, uids: np.ndarray, entries: pa.Array, separator: str | None = None) -> pa.Table:
    """Sign texts, each with its uid and its entry of `exclude`. With a `separator`, also sign each part between two."""
    is_part, owners = np.zeros(len(texts), bool), np.arange(len(texts))
    if separator:
        split = pc.split_pattern(texts.strings().cast(pa.large_binary()), separator)
        texts = Ragged.joined([texts, Ragged.from_strings(split.flatten())])
        owners = np.append(owners, pc.list_parent_indices(split))
        is_part = np.arange(len(texts)) >= len(is_part)
    samples = Samples.of(texts, SHINGLE_TOKENS, SAMPLED_SHINGLES)
    columns = [uids[owners], entries.take(owners), is_part, digest_array(samples.digest), samples.chars]
    table = pa.table(
        [*columns, samples.shingles, samples.hashes.lists(), np.zeros(len(texts), bool)], EXCLUDED_SIGNATURES
    )
    return table.filter(samples.chars >= np.where(is_part, LEAST_QUOTED_CHARS, 1))


def distinct(tables: Sequence[pa.Table]) -> pa.Table:
    """Merge tables of signatures into one with a row for each text and entry, in an order that repeats."""
    table = pa.concat_tables([EXCLUDED_SIGNATURES.empty_table(), *tables])
    table = table.sort_by([(name, "ascending") for name in ("entry", "digest", "part", "uid")]).combine_chunks()
    if len(table) < 2:
        return table
    later, earlier = table[1:], table[:-1]
    repeats = pc.and_(pc.equal(later["entry"], earlier["entry"]), pc.equal(later["digest"], earlier["digest"]))
    return table.filter(np.append(True, ~to_numpy(repeats)))


def with_quotation_rule(signatures: pa.Table, matches: Matches) -> pa.Table:
    """Decide for each text whether its quotations go: not if it is short, or common and not named by its uid."""
    quoting = matches.where(~matches.is_near)
    pairs = np.unique(np.stack([quoting.signature.astype(np.uint64), quoting.key], axis=1), axis=0)
    is_rare = np.bincount(pairs[:, 0].astype(np.int64), minlength=len(signatures)) <= MOST_QUOTATIONS
    is_named = to_numpy(pc.starts_with(signatures["entry"], "uid ")) & ~to_numpy(signatures["part"])
    bars = (is_rare | is_named) & (to_numpy(signatures["chars"]) >= LEAST_QUOTED_CHARS)
    return signatures.set_column(signatures.column_names.index("bars_quotations"), "bars_quotations", pa.array(bars))


def find_matches(
    context: Context, signatures: pa.Table, near: Near, texts: Sequence[tuple[Entry, int]], excerpts: bool
) -> Matches:
    """Search entries of text, each given with the number of its first document.

    With `excerpts`, a document that lies within an excluded text counts like a quotation of it.
    """
    parts = [Matches(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, bool), np.empty(0, np.uint64))]
    if len(signatures) and texts:
        index = context.store.entry(SampleIndex, uuid.uuid4().hex)
        index.write(stored_samples(signatures))
        tasks = [(index, text, first, near.threshold, excerpts) for text, first in texts]
        parts += context.run("Searching for excluded text", _search, tasks)
        shutil.rmtree(index.path)
    return Matches(*map(np.concatenate, zip(*parts, strict=True)))


def _search(index: SampleIndex, text: Entry, first_document: int, threshold: float, excerpts: bool) -> Matches:
    parts = []
    for first, texts in text.batches(LEXED_BYTES):
        found = index.overlaps(texts, SHINGLE_TOKENS)
        sampled = np.maximum(index.lengths(found.text), 1)
        unsampled_share = np.maximum(1 - sampled / np.maximum(index.shingles[found.text], 1), 0)
        error = np.sqrt(threshold * (1 - threshold) / sampled * unsampled_share)
        is_near = found.similarity >= threshold - _STANDARD_ERRORS * error
        holds = found.of_text >= QUOTED_SHARE
        if excerpts:
            holds |= (found.of_document >= QUOTED_SHARE) & (found.shared >= _LEAST_EXCERPT_HASHES)
        pairs = np.flatnonzero(is_near | holds)
        keys = digests(texts.take(found.row[pairs]))[:, 0]
        parts.append(Matches(first_document + first + found.row[pairs], found.text[pairs], is_near[pairs], keys))
    return Matches(*map(np.concatenate, zip(*parts, strict=True)))
