"""Signs protected texts, and finds the documents that are their copies, near copies or whole quotations."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.kernels.hashes import digests
from corpus_assets.kernels.keys import first_equal
from corpus_assets.kernels.lexer import LEXED_BYTES
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.release.signatures import (
    QUOTED_SHARE,
    SAMPLED_SHINGLES,
    SHINGLE_TOKENS,
    are_quotable,
    named_by_own_uid,
)
from corpus_assets.release.tables import EXCLUDED_SIGNATURES, digest_array, to_numpy
from corpus_assets.runtime.store import Entry, delete_entries
from corpus_assets.stages.context import Context
from corpus_assets.stages.dedup.sampled_texts import SampleIndex, Samples, stored_samples

MOST_QUOTATIONS = 10  # a text that more documents quote is taken for a licence or a notice, unless its uid is named
_STANDARD_ERRORS = 3  # by which an estimated similarity may fall short of the threshold
_LEAST_EXCERPT_HASHES = 16
_LEAST_PART_CHARS = 16


class Searched(NamedTuple):
    """Says which rows of an entry of text to search, and how."""

    text: Entry
    first: int  # the number of its first document
    rows: np.ndarray  # a mask
    separator: str | None = None  # between the records that `join` merged, which are then also compared one by one
    excerpts: bool = False  # whether a document that lies within a signed text counts like a quotation of it


class Matches(NamedTuple):
    """Lists pairs of a document and a row of the signatures: the first row that has the text."""

    document: np.ndarray
    signature: np.ndarray
    is_near: np.ndarray  # otherwise one of the two only holds the other
    key: np.ndarray  # a hash of the document's text

    def where(self, mask: np.ndarray) -> "Matches":
        return Matches(*(column[mask] for column in self))

    def barred(self, signatures: pa.Table) -> "Matches":
        """Keep the near copies, and the quotations of texts that may not be quoted."""
        return self.where(self.is_near | to_numpy(signatures["bars_quotations"])[self.signature])


def signatures_of(
    texts: Ragged,
    uids: np.ndarray,
    entries: pa.Array,
    separator: str | None = None,
    are_files: np.ndarray | bool = False,
) -> pa.Table:
    """Sign texts, each with its uid and its entry of `exclude`. With a `separator`, also sign each part between two."""
    count, owners = len(texts), np.arange(len(texts))
    if separator:
        parts, part_owners = _split(texts, separator)
        texts, owners = Ragged.joined([texts, parts]), np.append(owners, part_owners)
    samples, is_split = Samples.of(texts, SHINGLE_TOKENS, SAMPLED_SHINGLES), np.arange(len(texts)) >= count
    is_part = is_split | np.broadcast_to(are_files, count)[owners]
    columns = [
        uids[owners],
        entries.take(owners),
        is_part,
        digest_array(samples.digest),
        samples.chars,
        samples.shingles,
    ]
    table = pa.table([*columns, samples.hashes.lists(), np.zeros(len(texts), bool)], EXCLUDED_SIGNATURES)
    return table.filter(samples.chars >= np.where(is_split, _LEAST_PART_CHARS, 1))


def _split(texts: Ragged, separator: str) -> tuple[Ragged, np.ndarray]:
    parts = pc.split_pattern(texts.strings().cast(pa.large_binary()), separator)
    return Ragged.from_strings(parts.flatten()), np.asarray(pc.list_parent_indices(parts))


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
    """Set `bars_quotations` for each text that few of the matched documents quote, or whose own uid is named."""
    quoting, first = matches.where(~matches.is_near), first_equal(to_numpy(signatures["digest"]))
    pairs = np.unique(np.stack([quoting.signature.astype(np.uint64), quoting.key], axis=1), axis=0)
    bars = np.bincount(pairs[:, 0].astype(np.int64), minlength=len(signatures)) <= MOST_QUOTATIONS
    bars[first[named_by_own_uid(signatures)]] = True
    return signatures.set_column(
        signatures.column_names.index("bars_quotations"), "bars_quotations", pa.array(bars[first])
    )


def find_matches(context: Context, signatures: pa.Table, threshold: float, searched: Sequence[Searched]) -> Matches:
    """Search texts for the signed ones. `threshold` is the similarity of a near copy."""
    parts = [Matches(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, bool), np.empty(0, np.uint64))]
    searched = [texts for texts in searched if texts.rows.any()]
    if len(signatures) and searched:
        rows, places = np.unique(first_equal(to_numpy(signatures["digest"])), return_inverse=True)
        quotable, index = np.zeros(len(rows), bool), context.store.entry(SampleIndex, uuid.uuid4().hex)
        quotable[places[are_quotable(signatures)]] = True
        index.write(stored_samples(signatures.take(rows)))
        search = _Search(index, quotable, threshold)
        for found in context.run("Searching for protected text", search.run, [(texts,) for texts in searched]):
            parts.append(found._replace(signature=rows[found.signature]))
        delete_entries([index])
    return Matches(*map(np.concatenate, zip(*parts, strict=True)))


@dataclass(frozen=True)
class _Search:
    index: SampleIndex
    quotable: np.ndarray
    threshold: float

    def run(self, searched: Searched) -> Matches:
        parts = []
        for first, texts in searched.text.batches(LEXED_BYTES):
            texts = texts.emptied(~searched.rows[first : first + len(texts)])
            rows, signatures, is_near = self._compare(texts, searched.excerpts)
            if searched.separator:
                records, owners = _split(texts, searched.separator)
                equal = self.index.copies(records)
                rows, signatures = np.append(rows, owners[equal.row]), np.append(signatures, equal.text)
                is_near = np.append(is_near, np.zeros(len(equal.row), bool))
            matched, places = np.unique(rows, return_inverse=True)
            parts.append(
                Matches(searched.first + first + rows, signatures, is_near, digests(texts.take(matched))[places, 0])
            )
        return Matches(*map(np.concatenate, zip(*parts, strict=True)))

    def _compare(self, texts: Ragged, excerpts: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the pairs of a row and a signed text that match, and whether each is a near copy."""
        found, threshold = self.index.overlaps(texts, SHINGLE_TOKENS), self.threshold
        sampled, shingles = np.maximum(self.index.lengths(found.text), 1), self.index.shingles[found.text]
        error = np.sqrt(threshold * (1 - threshold) / sampled * np.maximum(1 - sampled / np.maximum(shingles, 1), 0))
        is_near = found.similarity >= threshold - _STANDARD_ERRORS * error
        holds = (found.of_text >= QUOTED_SHARE) & self.quotable[found.text]
        if excerpts:
            holds |= (found.of_document >= QUOTED_SHARE) & (found.shared >= _LEAST_EXCERPT_HASHES)
        pairs = np.flatnonzero(is_near | holds)
        return found.row[pairs], found.text[pairs], is_near[pairs]
