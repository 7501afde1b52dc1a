"""Counts what a user must be told about frozen heldouts and their relatives."""

from pathlib import Path

import numpy as np

from corpus_assets.heldouts.joined_heldouts import frozen_leaders
from corpus_assets.kernels.keys import positions_in
from corpus_assets.release import layout as release
from corpus_assets.release.tables import read_batches, to_numpy
from corpus_assets.stages.clean.reasons import Reason
from corpus_assets.stages.tokenize.tokenized_corpus import Tokenized


def contaminated_heldouts(data: Tokenized) -> int:
    """The frozen heldouts that hold an item of a screen. They stay, since heldouts never change for that."""
    leaders = frozen_leaders(data.corpus)
    return sum(
        int(
            np.count_nonzero(
                data.duplicates.reason[np.unique(leaders[rows][block.signatures.matched_row])] == Reason.KEPT
            )
        )
        for block, rows in data.corpus.ranges()
        if block.piece is None and block.signatures.info.screened
    )


def excluded_heldouts(data: Tokenized) -> int:
    """The heldouts of the previous release that this one excludes."""
    were_kept = data.corpus.frozen_column(lambda frozen: frozen.former_reason, np.uint8) == Reason.KEPT
    were_kept &= ~data.corpus.frozen_column(lambda frozen: frozen.joined, bool)
    return int(np.count_nonzero(were_kept & (data.duplicates.reason[: data.corpus.frozen] != Reason.KEPT)))


def relatives_trained_on(data: Tokenized, previous: Path) -> int:
    """The documents in the previous release's train split whose text is now removed as a heldout's relative."""
    relatives = np.flatnonzero(data.duplicates.reason == Reason.HELDOUT_RELATIVE)
    if not len(relatives):
        return 0
    digests = np.concatenate(
        [data.corpus.blocks[number].text.text_digest[rows, 0] for number, rows, _ in data.corpus.by_block(relatives)]
    )
    # A short text in a heldout's group may be a copy of one in train, which it is too short to tie and which stays.
    for block, rows in data.corpus.ranges():
        if block.piece:
            kept = block.text.text_digest[data.duplicates.reason[rows] == Reason.KEPT, 0]
            digests = digests[positions_in(kept, digests) < 0]
    return sum(
        int(
            np.count_nonzero(
                np.isin(to_numpy(batch["digest"])[:, 0], digests) & (to_numpy(batch["split"]) == release.TRAIN)
            )
        )
        for batch in read_batches(previous / release.DOCUMENTS, ["digest", "split"])
    )
