"""Counts what a user must be told about frozen heldouts and their relatives."""

from pathlib import Path

import numpy as np

from corpus_assets.heldouts.frozen_heldouts import FrozenHeldouts
from corpus_assets.kernels.keys import positions_in
from corpus_assets.release import layout as release
from corpus_assets.release.tables import read_batches, to_numpy
from corpus_assets.stages.clean.corpus import NumberedBlocks
from corpus_assets.stages.clean.reasons import Reason
from corpus_assets.stages.dedup.duplicates import Duplicates
from corpus_assets.stages.tokenize.tokenized_corpus import Tokenized


def carried_heldouts(duplicates: Duplicates) -> np.ndarray:
    """Return the frozen heldouts that stay although their records have changed or vanished."""
    records = duplicates.record
    return np.flatnonzero((records < 0) & (duplicates.reason[: len(records)] == Reason.KEPT))


def contaminated_heldouts(data: Tokenized, heldouts: FrozenHeldouts) -> int:
    """Count the frozen heldouts that hold an item of a screen. They stay, since heldouts never change for that."""
    matched = [np.empty(0, np.int64)]
    for block, rows in NumberedBlocks(heldouts.blocks).ranges():
        if block.signatures.info.screened:
            matched.append(rows.start + block.signatures.matched_row)
    documents = np.unique(heldouts.leaders()[np.concatenate(matched)])
    return int(np.count_nonzero(data.duplicates.reason[documents] == Reason.KEPT))


def excluded_heldouts(data: Tokenized, heldouts: FrozenHeldouts) -> int:
    """Count the heldouts of the previous release that this one excludes."""
    were_kept = (heldouts.former_reason == Reason.KEPT) & ~heldouts.joined
    return int(np.count_nonzero(were_kept & (data.duplicates.reason[: heldouts.count] != Reason.KEPT)))


def relatives_trained_on(data: Tokenized, previous: Path) -> int:
    """Count the documents in the previous release's train split that are now removed as a heldout's relative."""
    relatives = np.flatnonzero(data.survivors.reason == Reason.HELDOUT_RELATIVE)
    if not len(relatives):
        return 0
    digests = np.concatenate(
        [data.corpus.blocks[number].text.text_digest[rows, 0] for number, rows, _ in data.corpus.by_block(relatives)]
    )
    # A short text in a heldout's group may be a copy of one in train, which it is too short to tie and which stays.
    for block, rows in data.corpus.input_ranges():
        kept = block.text.text_digest[data.survivors.reason[rows] == Reason.KEPT, 0]
        digests = digests[positions_in(kept, digests) < 0]
    return sum(
        int(
            np.count_nonzero(
                np.isin(to_numpy(batch["digest"])[:, 0], digests) & (to_numpy(batch["split"]) == release.TRAIN)
            )
        )
        for batch in read_batches(previous / release.DOCUMENTS, ["digest", "split"])
    )


def heldouts_cleaned_otherwise(data: Tokenized, heldouts: FrozenHeldouts) -> np.ndarray:
    """Return the sorted records of the frozen heldouts whose text today's steps would not leave as it was."""
    corpus, records = data.corpus, data.duplicates.record
    rows = np.flatnonzero((records >= 0) & (heldouts.former_reason == Reason.KEPT))
    rows = rows[data.duplicates.reason[records[rows]] != Reason.EXCLUDED]
    rows = rows[np.argsort(records[rows])]

    def digests_of(documents: np.ndarray) -> np.ndarray:
        order, found = np.argsort(documents), np.empty(len(documents), np.uint64)
        for number, block_rows, place in corpus.by_block(documents[order]):
            found[order[place]] = corpus.blocks[number].text.text_digest[block_rows, 0]
        return found

    return records[rows][digests_of(rows) != digests_of(records[rows])]
