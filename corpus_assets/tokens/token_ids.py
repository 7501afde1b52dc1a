"""Encodes one block. Every document is encoded, even a duplicate, so that the result outlives a change elsewhere."""

import numpy as np

from corpus_assets.kernels.hashes import token_sums
from corpus_assets.kernels.keys import positions_of
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.runtime.store import Cache, Entry
from corpus_assets.tokenizer.encoder import encoder_in
from corpus_assets.tokenizer.vocabulary import token_dtype


def tokens_entry(cache: Cache, text: Entry, tokenizer: Entry | None) -> Entry:
    """Named by the tokenizer's checksum, so that ids of two tokenizers can never mix."""
    return cache.entry("tokens", text.rows_fingerprint, tokenizer and tokenizer.info["sha256"])


def encode_block(entry: Entry, text: Entry, tokenizer: Entry | None, batch_bytes: int) -> None:
    """The rows are bodies, with no framing. Without a tokenizer they are token ids already."""
    encoder = tokenizer and encoder_in(tokenizer.path, tokenizer.info["sha256"])
    largest = total = 0
    with entry.create() as draft:
        for first, rows in text.batches(batch_bytes if encoder else batch_bytes // 4):
            if tokenizer and encoder:
                ids = encoder.encode(rows)
                rows = Ragged(ids.values.astype(token_dtype(tokenizer.info["largest_id"])), ids.offsets)
                controls = positions_of(rows.values, tokenizer.info["control_ids"])
                draft.append(control_row=first + np.flatnonzero(rows.sum_by_row(controls)))
            draft.append_rows(rows)
            draft.append(checksum=token_sums(rows))
            largest, total = max(largest, int(rows.values.max(initial=0))), total + len(rows.values)
        draft.info.update(tokens=total, largest_id=largest, engine=encoder.engine if encoder else "none")
