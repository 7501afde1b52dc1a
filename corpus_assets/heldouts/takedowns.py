"""Finds what the recipe's `exclude` names, with its copies and near copies, among the inputs and the frozen heldouts.

A release remembers the digests of what it excluded. So a document stays out when its uid or its group changes.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.heldouts.frozen_heldouts import FrozenHeldouts
from corpus_assets.heldouts.joined_heldouts import drop_with_excluded_files
from corpus_assets.heldouts.joined_uids import named_by_document, named_by_path
from corpus_assets.heldouts.probes import near_copies
from corpus_assets.heldouts.unchanged_files import UnchangedFiles
from corpus_assets.kernels.keys import positions_in
from corpus_assets.kernels.similarity import FIXED, PROBE
from corpus_assets.recipe.exclusions import Exclusions
from corpus_assets.release import layout as release
from corpus_assets.release.group_keys import keys_named
from corpus_assets.release.tables import EXCLUDED, digest_array, kept_tables, read_batches, to_numpy
from corpus_assets.stages.clean.corpus import Corpus
from corpus_assets.stages.clean.reasons import Reason
from corpus_assets.stages.context import Context
from corpus_assets.stages.dedup.exact import PARENT, SharedKeys
from corpus_assets.stages.dedup.near import ABSENT
from corpus_assets.stages.dedup.uids import format_1_uids

NO_ENTRY = -1
EXCLUDED_TABLE = "excluded"  # what `apply_takedown` returned, among the tables of `Duplicates`


@dataclass(frozen=True)
class Takedown:
    """Holds what `exclude` names, and the release that the build continues from."""

    named: Exclusions
    previous: Path | None = None

    def identity(self) -> list[object]:
        return [self.named.digest, self.previous and self.previous.name] if self.named else []


def apply_takedown(
    context: Context,
    corpus: Corpus,
    heldouts: FrozenHeldouts,
    takedown: Takedown,
    uids: np.ndarray,
    record_of: np.ndarray,
    keys: SharedKeys,
    unchanged: UnchangedFiles | None,
    reasons: np.ndarray,
) -> pa.Table:
    """Mark the excluded documents in `reasons`, and return the table by which the release remembers them.

    `uids` are those of `assign_uids`, and `record_of` is each frozen row's record.
    """
    named = takedown.named
    remembered = _remembered(takedown)
    if unchanged:
        remembered = pa.concat_tables([remembered, _as_read_now(corpus, named, remembered, uids, unchanged)])
    entry = _entries_naming(corpus, named, uids)  # per document, the number of the entry that excludes it
    if takedown.previous and len(named.uids):
        for find in (named_by_document, named_by_path):
            found = find(corpus, uids, named.uids, takedown.previous)
            entry = np.where((entry == NO_ENTRY) & (found >= 0), found + len(named.groups), entry)
    entry = _with_records(
        np.maximum(entry, _entries_remembered(corpus, named, remembered.filter(remembered["named"]))), record_of
    )
    is_named = entry != NO_ENTRY  # only these take their near copies along, or each build would reach further
    entry = np.where(is_named, entry, _entries_remembered(corpus, named, remembered))

    copied = keys.where(keys.kind != PARENT)
    originals = copied.where(is_named[copied.document])
    found = positions_in(originals.key.astype(np.int64), copied.key.astype(np.int64))
    copies = (found >= 0) & (entry[copied.document] == NO_ENTRY)
    entry[copied.document[copies]] = entry[originals.document[found[copies]]]
    is_named[copied.document[copied.is_text & np.isin(copied.key, originals.key[originals.is_text])]] = True
    if corpus.near and is_named.any():
        roles = np.where(is_named, np.uint8(FIXED), np.where(entry == NO_ENTRY, np.uint8(PROBE), np.uint8(ABSENT)))
        near = near_copies(context, corpus, heldouts, corpus.near, roles)
        entry[near.documents] = entry[near.twins]
    entry = _with_records(entry, record_of)
    documents = np.flatnonzero(entry != NO_ENTRY)
    reasons[documents] = Reason.EXCLUDED
    drop_with_excluded_files(heldouts, reasons)
    return _table(corpus, documents, uids, named.entries.take(entry[documents]), is_named, remembered)


def _with_records(values: np.ndarray, record_of: np.ndarray) -> np.ndarray:
    """Give a frozen row and its record the greater of their two values."""
    rows = np.flatnonzero(record_of >= 0)
    values[rows] = values[record_of[rows]] = np.maximum(values[rows], values[record_of[rows]])
    return values


def _entries_naming(corpus: Corpus, named: Exclusions, uids: np.ndarray) -> np.ndarray:
    """Return the number of the entry that names each document by its group or uid, or NO_ENTRY."""
    groups = corpus.gather(lambda block: block.text.group, np.int64)
    by_group = positions_in(keys_named(named.groups).ravel(), groups)
    entry = np.where(by_group < 0, NO_ENTRY, by_group // 3)
    for spelling in (uids, format_1_uids(corpus)) if len(named.uids) else ():
        by_uid = positions_in(named.uids, spelling)
        entry = np.where(by_uid < 0, entry, by_uid + len(named.groups))
    return entry


def _remembered(takedown: Takedown) -> pa.Table:
    """Return what the previous release excluded for an entry that still stands, or kept under a uid that is named."""
    parts, named = [EXCLUDED.empty_table()], takedown.named
    if takedown.previous and (takedown.previous / release.EXCLUDED).exists():
        parts += [
            batch.filter(pc.is_in(batch["entry"], named.entries))
            for batch in read_batches(takedown.previous / release.EXCLUDED)
        ]
    for file in kept_tables(takedown.previous) if takedown.previous and len(named.uids) else ():
        for batch in read_batches(file, ["uid", "digest"]):
            found = positions_in(named.uids, to_numpy(batch["uid"]))
            kept, numbers = batch.filter(found >= 0), found[found >= 0] + len(named.groups)
            blank = digest_array(np.zeros((len(kept), 2), np.uint64))
            parts.append(
                pa.table(
                    [kept["uid"], named.entries.take(numbers), np.ones(len(kept), bool), kept["digest"], blank],
                    EXCLUDED,
                )
            )
    return pa.concat_tables(parts).combine_chunks()


def _as_read_now(
    corpus: Corpus, named: Exclusions, remembered: pa.Table, uids: np.ndarray, unchanged: UnchangedFiles
) -> pa.Table:
    """Return rows of `EXCLUDED` with today's digests, for the excluded records that have another uid and text now."""
    by_uid = pa.table(
        {"uid": named.uids, "entry": named.entries[len(named.groups) :], "named": np.ones(len(named.uids), bool)}
    )
    known = pa.concat_tables([remembered.select(by_uid.column_names), by_uid], promote_options="permissive")
    lost = known.filter(positions_in(uids[corpus.first_record :], to_numpy(known["uid"])) < 0)
    lost_uids, places = np.unique(to_numpy(lost["uid"]), return_inverse=True)
    documents = unchanged.documents_of(lost_uids)[places]
    found = np.flatnonzero(documents >= 0)
    found = found[np.argsort(documents[found], kind="stable")]
    return pa.table([*lost.take(found).columns, *_digests(corpus, documents[found])], EXCLUDED)


def _digests(corpus: Corpus, documents: np.ndarray) -> tuple[pa.Array, pa.Array]:
    """Return the digests of the sorted documents' texts, as cleaned and as read. A blank text has none."""
    texts, reads = np.zeros((2, len(documents), 2), np.uint64)
    for number, rows, place in corpus.by_block(documents):
        text = corpus.blocks[number].text
        texts[place], reads[place] = text.text_digest[rows] * (text.text_chars[rows, None] > 0), text.read_digest[rows]
    return digest_array(texts), digest_array(reads)


def _entries_remembered(corpus: Corpus, named: Exclusions, table: pa.Table) -> np.ndarray:
    """Return for each document the entry of a row of `table` that has its text, as read or as cleaned."""
    entry = np.full(corpus.count, NO_ENTRY, np.int32)
    if len(table):
        numbers = np.tile(to_numpy(pc.index_in(table["entry"], named.entries)), 2)
        known = np.concatenate([to_numpy(table[name])[:, 0] for name in ("text_digest", "read_digest")])
        for digests in (
            corpus.gather(lambda block: block.text.text_digest[:, 0], np.uint64),
            corpus.gather(lambda block: block.text.read_digest[:, 0], np.uint64),
        ):
            found = positions_in(known, digests)
            entry = np.where((found >= 0) & (digests != 0), numbers[found], entry)
    return entry


def _table(
    corpus: Corpus,
    documents: np.ndarray,
    uids: np.ndarray,
    entries: pa.Array,
    is_named: np.ndarray,
    remembered: pa.Table,
) -> pa.Table:
    """Return a row for each excluded document and for each remembered one, without repeats."""
    found = pa.table([uids[documents], entries, is_named[documents], *_digests(corpus, documents)], EXCLUDED)
    distinct = pa.concat_tables([remembered, found]).group_by(EXCLUDED.names, use_threads=False).aggregate([])
    return distinct.select(EXCLUDED.names).sort_by([(name, "ascending") for name in EXCLUDED.names])
