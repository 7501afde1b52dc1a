"""Finds what the recipe's `exclude` names, with its copies, near copies and quotations, among inputs and heldouts.

A release remembers digests and signatures of what it excluded. So a text stays out when its uid or its group changes,
and after its record has left the inputs.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.heldouts.barred_texts import Searched, distinct, find_matches, with_quotation_rule
from corpus_assets.heldouts.frozen_heldouts import FrozenHeldouts
from corpus_assets.heldouts.joined_heldouts import drop_with_excluded_files
from corpus_assets.heldouts.named_documents import (
    NO_ENTRY,
    Takedown,
    digests_of,
    entries_remembered,
    first_of_run,
    named_documents,
)
from corpus_assets.heldouts.named_texts import Named, sign_named, sign_stored
from corpus_assets.heldouts.probes import near_copies
from corpus_assets.heldouts.remembered import with_uid_entries
from corpus_assets.heldouts.unchanged_files import UnchangedFiles
from corpus_assets.kernels.keys import positions_in
from corpus_assets.kernels.similarity import FIXED, PROBE
from corpus_assets.recipe.exclusions import Exclusions
from corpus_assets.recipe.sections import Near
from corpus_assets.release.tables import EXCLUDED, EXCLUDED_SIGNATURES, digest_array, to_numpy
from corpus_assets.stages.clean.corpus import Corpus
from corpus_assets.stages.clean.reasons import Reason
from corpus_assets.stages.context import Context
from corpus_assets.stages.dedup.exact import PARENT, SharedKeys
from corpus_assets.stages.dedup.near import ABSENT

# The names of the two tables of `Excluded`, in the entries that store them.
EXCLUDED_TABLE, SIGNATURES_TABLE = "excluded", "signatures"


class Excluded(NamedTuple):
    """Holds the tables by which a release remembers what it excluded."""

    documents: pa.Table
    signatures: pa.Table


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
) -> Excluded:
    """Mark the excluded documents in `reasons`.

    `uids` are those of `assign_uids`, and `record_of` is each frozen row's record.
    """
    named, near = takedown.named, corpus.near or Near()
    entry, remembered, signatures = named_documents(context, corpus, takedown, uids, unchanged, reasons)
    entry = _with_records(entry, record_of)  # per document, the number of the entry that excludes it
    is_named = entry != NO_ENTRY  # only these take their near copies along, or each build would reach further
    entry = np.where(is_named, entry, entries_remembered(corpus, named, remembered))

    copied = keys.where(keys.kind != PARENT)
    originals = copied.where(is_named[copied.document])
    _extend_to_copies(entry, originals, copied)
    # A document that shares only a solution goes with its text, which may have copies of its own.
    texts = copied.where(copied.is_text)
    _extend_to_copies(entry, texts.where(entry[texts.document] != NO_ENTRY), texts)
    is_named[copied.document[copied.is_text & np.isin(copied.key, originals.key[originals.is_text])]] = True
    if is_named.any():
        roles = np.where(is_named, np.uint8(FIXED), np.where(entry == NO_ENTRY, np.uint8(PROBE), np.uint8(ABSENT)))
        similar = near_copies(context, corpus, heldouts, near, roles)
        entry[similar.documents] = entry[similar.twins]

    documents = np.flatnonzero(is_named)
    sources = Named(documents, uids[documents], named.entries.take(entry[documents]))
    signed = np.concatenate([to_numpy(table["uid"]) for table in signatures])
    signatures += sign_named(context, corpus, sources, takedown.reading, signed)
    signatures += _sign_uncut(context, heldouts, sources)
    table = distinct([*(with_uid_entries(table, named) for table in signatures), _placeholders(named)])
    table = _bar_by_signature(context, corpus, heldouts, named, table, is_named, entry)

    entry = _with_merged_records(_with_records(entry, record_of), reasons)
    documents = np.flatnonzero(entry != NO_ENTRY)
    reasons[documents] = Reason.EXCLUDED
    drop_with_excluded_files(heldouts, reasons)
    columns = [
        uids[documents],
        named.entries.take(entry[documents]),
        is_named[documents],
        *digests_of(corpus, documents),
    ]
    return Excluded(
        _without_repeats(with_uid_entries(pa.concat_tables([remembered, pa.table(columns, EXCLUDED)]), named)), table
    )


def _extend_to_copies(entry: np.ndarray, originals: SharedKeys, keys: SharedKeys) -> None:
    """Give each document without an entry that of an original with which it shares a key."""
    found = positions_in(originals.key.astype(np.int64), keys.key.astype(np.int64))
    copies = (found >= 0) & (entry[keys.document] == NO_ENTRY)
    entry[keys.document[copies]] = entry[originals.document[found[copies]]]


def _with_merged_records(entry: np.ndarray, reasons: np.ndarray) -> np.ndarray:
    """Give each record that `join` merged the entry of its document, so that it is listed as excluded too."""
    if len(merged := np.flatnonzero((reasons == Reason.JOINED) & (entry == NO_ENTRY))):
        entry[merged] = entry[first_of_run(reasons)[merged]]
    return entry


def _sign_uncut(context: Context, heldouts: FrozenHeldouts, named: Named) -> list[pa.Table]:
    """Sign the text that named heldouts had before they were edited."""
    if not heldouts.uncut:
        return []
    places = positions_in(named.uids, heldouts.uncut_uids)
    uncut = named.take(places[places >= 0])._replace(rows=np.flatnonzero(places >= 0), are_files=True)
    return sign_stored(heldouts.uncut.text, uncut, context.sizes.batch_bytes)


def _bar_by_signature(
    context: Context,
    corpus: Corpus,
    heldouts: FrozenHeldouts,
    named: Exclusions,
    signatures: pa.Table,
    is_named: np.ndarray,
    entry: np.ndarray,
) -> pa.Table:
    """Give an entry to each document that matches a signature. Return the signatures with `bars_quotations` set."""
    separators = {number: block.separator for number, block in corpus.inputs.items()}
    searched = [
        Searched(block.text, rows.start, ~is_named[rows], separators.get(number))
        for number, (block, rows) in enumerate(corpus.ranges())
        if not block.pretokenized
    ]
    if heldouts.uncut:
        searched.append(
            Searched(heldouts.uncut.text, corpus.count, ~is_named[positions_in(heldouts.uid, heldouts.uncut_uids)])
        )
    matches = find_matches(context, signatures, (corpus.near or Near()).threshold, searched)
    uncut = matches.document >= corpus.count
    matches.document[uncut] = positions_in(heldouts.uid, heldouts.uncut_uids)[matches.document[uncut] - corpus.count]
    signatures = with_quotation_rule(signatures, matches)
    matches = matches.where(entry[matches.document] == NO_ENTRY).barred(signatures)
    np.maximum.at(entry, matches.document, to_numpy(pc.index_in(signatures["entry"], named.entries))[matches.signature])
    return signatures


def _with_records(values: np.ndarray, record_of: np.ndarray) -> np.ndarray:
    """Give a frozen row and its record the greater of their two values."""
    rows = np.flatnonzero(record_of >= 0)
    values[rows] = values[record_of[rows]] = np.maximum(values[rows], values[record_of[rows]])
    return values


def _without_repeats(table: pa.Table) -> pa.Table:
    rows = table.group_by(EXCLUDED.names, use_threads=False).aggregate([])
    return rows.select(EXCLUDED.names).sort_by([(name, "ascending") for name in EXCLUDED.names])


def _placeholders(named: Exclusions) -> pa.Table:
    """Return a signature of no text for each entry, which tells later builds that the entry has been looked up."""
    zeros, no_hashes = (
        np.zeros(len(named.entries), np.int64),
        pa.repeat(pa.scalar([], EXCLUDED_SIGNATURES.field("hashes").type), len(named.entries)),
    )
    blank = digest_array(np.zeros((len(zeros), 2), np.uint64))
    return pa.table(
        [zeros - 1, named.entries, zeros > 0, blank, zeros, zeros, no_hashes, zeros > 0], EXCLUDED_SIGNATURES
    )
