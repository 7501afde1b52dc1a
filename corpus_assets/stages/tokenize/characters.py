"""Measures documents in characters, for a recipe that has no tokenizer."""

import numpy as np
import pyarrow.compute as pc

from corpus_assets.kernels.hashes import token_sums
from corpus_assets.runtime.store import Entry
from corpus_assets.stages.tokenize.token_ids import TokenIds, TokensInfo


class CharacterCounts(TokenIds):
    """Stands in for a block's token ids, with each text's length in code points and the checksum of its bytes."""

    kind = "characters"


def count_characters(entry: CharacterCounts, text: Entry, batch_bytes: int) -> None:
    """Write the number of characters and the checksum of each of a block's texts to `entry`."""
    total = 0
    with entry.create() as draft:
        draft.append(offsets=np.zeros(1, np.int64), control_row=np.empty(0, np.int64))
        for _, rows in text.batches(batch_bytes):
            ends = total + np.cumsum(pc.utf8_length(rows.strings()).to_numpy(), dtype=np.int64)
            draft.append(offsets=ends, checksum=token_sums(rows))
            total = int(ends[-1])
        draft.info = TokensInfo(tokens=total, largest_id=0, engine="none")


def whole_characters(texts: Entry, rows: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Round each of `sizes` down to a UTF-8 character boundary within the text of its row."""
    starts, full = texts.take(rows, sizes + 1), texts.lengths(rows)
    sizes = np.minimum(sizes, full)
    for _ in range(3):
        cut = np.flatnonzero(sizes < full)
        sizes[cut] -= starts.values[starts.offsets[cut] + sizes[cut]] & 0xC0 == 0x80
    return sizes


def bytes_of_characters(texts: Entry, rows: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return, for each row, the number of bytes in the first `counts` characters of its text."""
    starts = texts.take(rows, 4 * counts.astype(np.int64))
    return np.array(
        [len(starts[row].tobytes().decode(errors="ignore")[:count].encode()) for row, count in enumerate(counts)]
    )
