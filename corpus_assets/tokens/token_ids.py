"""Encodes one block. Every document is encoded, even a duplicate, so that the result outlives a change elsewhere."""

from typing import Self

import numpy as np

from corpus_assets.kernels.hashes import token_sums
from corpus_assets.kernels.keys import positions_of
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.runtime.info import Info
from corpus_assets.runtime.store import Column, Entry, Store
from corpus_assets.tokenizer.encoder import encoder_for
from corpus_assets.tokenizer.vocabulary import token_dtype
from corpus_assets.tokens.vocabularies import StoredTokenizer


class TokensInfo(Info):
    tokens: int
    largest_id: int
    engine: str


class TokenIds(Entry[TokensInfo]):
    """The rows are documents' ids, with no framing."""

    kind = "tokens"
    checksum = Column()  # per document
    control_row = Column()  # the documents that were encoded to a control id

    @classmethod
    def of(cls, store: Store, text: Entry, tokenizer: StoredTokenizer | None) -> Self:
        """Named by the tokenizer's checksum, so that ids of two tokenizers can never mix."""
        return store.entry(cls, text.rows_fingerprint, tokenizer and tokenizer.info.sha256)


def encode_block(entry: TokenIds, text: Entry, tokenizer: StoredTokenizer | None, batch_bytes: int) -> None:
    """Writes `entry` from the rows of `text`. Without a tokenizer they are token ids already."""
    encoder = encoder_for(tokenizer.info.sha256, tokenizer.vocabulary) if tokenizer else None
    largest = total = 0
    with entry.create() as draft:
        for first, rows in text.batches(batch_bytes if encoder else batch_bytes // 4):
            if tokenizer and encoder:
                ids = encoder.encode(rows)
                rows = Ragged(ids.values.astype(token_dtype(tokenizer.info.largest_id)), ids.offsets)
                controls = positions_of(rows.values, tokenizer.info.control_ids)
                draft.append(control_row=first + np.flatnonzero(rows.sum_by_row(controls)))
            draft.append_rows(rows)
            draft.append(checksum=token_sums(rows), control_row=np.empty(0, np.int64))
            largest, total = max(largest, int(rows.values.max(initial=0))), total + len(rows.values)
        draft.info = TokensInfo(tokens=total, largest_id=largest, engine=encoder.engine if encoder else "none")
