"""Computes the columns that let transformers' `Trainer` and TRL's `SFTTrainer` take rows of tokens as they are."""

import numpy as np

from corpus_assets.kernels.ragged import Ragged, offsets_from

IGNORED = -100  # the label that transformers gives no loss
LABELS, POSITIONS, SEQUENCES = "labels", "position_ids", "seq_lengths"


def trainer_columns(rows: Ragged, mask: np.ndarray | None, documents: Ragged | None) -> dict[str, Ragged]:
    """Return the `labels` of these rows. For packed rows, also return `position_ids` and `seq_lengths`.

    `documents` has the lengths of the documents in each packed row, and padding fills the rest of it. Labels are not
    shifted, since the models do that. So a document's first label is ignored: it would follow from the one before.
    """
    labels = rows.values.astype(np.int32)
    if mask is not None:
        labels[mask == 0] = IGNORED
    if documents is None:
        labels[rows.offsets[:-1][rows.lengths > 0]] = IGNORED
        return {LABELS: Ragged(labels, rows.offsets)}
    padding = rows.lengths - np.diff(offsets_from(documents.values)[documents.offsets])
    padded = padding > 0
    # The padding is a sequence of its own, since TRL needs lengths that add up to the row's.
    lengths = np.insert(documents.values, documents.offsets[1:][padded], padding[padded]).astype(np.int32)
    is_padding = np.insert(np.zeros(len(documents.values), bool), documents.offsets[1:][padded], True)
    positions = (np.arange(len(labels)) - np.repeat(offsets_from(lengths)[:-1], lengths)).astype(np.int32)
    labels[(positions == 0) | np.repeat(is_padding, lengths)] = IGNORED
    return {
        LABELS: Ragged(labels, rows.offsets),
        POSITIONS: Ragged(positions, rows.offsets),
        SEQUENCES: Ragged(lengths, documents.offsets + offsets_from(padded)),
    }


def lengths_in_rows(offsets: np.ndarray, starts: np.ndarray, length: int) -> Ragged:
    """Return the lengths of the parts of documents in the rows of `length` tokens that begin at `starts` in a stream.

    `offsets` has the start of each document in that stream, followed by its end.
    """
    first = np.searchsorted(offsets, starts, "right") - 1
    counts = np.searchsorted(offsets, starts + length) - first
    edges, row_starts = offsets_from(counts), np.repeat(starts, counts)
    documents = np.arange(edges[-1]) - np.repeat(edges[:-1] - first, counts)
    lengths = np.minimum(offsets[documents + 1], row_starts + length) - np.maximum(offsets[documents], row_starts)
    return Ragged(lengths.astype(np.int32), edges)
