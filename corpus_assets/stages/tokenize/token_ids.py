"""Encodes one block. Every document is encoded, even a duplicate, so that the result outlives a change elsewhere."""

from typing import Self

import numpy as np

from corpus_assets.kernels.hashes import token_sums
from corpus_assets.kernels.keys import positions_of
from corpus_assets.kernels.ragged import Ragged, offsets_from
from corpus_assets.runtime.info import Info
from corpus_assets.runtime.store import Column, Entry, Store
from corpus_assets.stages.tokenize.markup import Markup
from corpus_assets.stages.tokenize.vocabularies import StoredTokenizer
from corpus_assets.tokenizer.encoder import Encoder, encoder_for
from corpus_assets.tokenizer.marked_encoder import NO_MARKER
from corpus_assets.tokenizer.vocabulary import token_dtype


class TokensInfo(Info):
    tokens: int
    largest_id: int
    engine: str
    markers: list[list[int]] = []  # for each of the block's `Markups`, the ids that it put in


# That of a piece's source; or for frozen heldouts, one for each source. Empty where there is none.
Markups = tuple[Markup | None, ...]


class TokenIds(Entry[TokensInfo]):
    """The rows are documents' ids, with their markers but nothing before or after them."""

    kind = "tokens"
    version = 2
    checksum = Column()  # per document
    control_row = Column()  # the documents whose own text was encoded to a control id

    @classmethod
    def of(cls, store: Store, text: Entry, tokenizer: StoredTokenizer | None, markups: Markups = ()) -> Self:
        """Named by the tokenizer's checksum, so that ids of two tokenizers can never mix."""
        marked = [markups, _is_frozen(text) and text.key] if markups else []
        return store.entry(cls, text.rows_fingerprint, tokenizer and tokenizer.info.sha256, *marked)


def _is_frozen(text: Entry) -> bool:
    """Only frozen heldouts come from several sources, and say which."""
    return text.has("source")


def encode_block(
    entry: TokenIds, text: Entry, tokenizer: StoredTokenizer | None, markups: Markups, batch_bytes: int
) -> None:
    """Writes `entry` from the rows of `text`. Without a tokenizer they are token ids already."""
    encoder = encoder_for(tokenizer.info.sha256, tokenizer.vocabulary) if tokenizer else None
    used = [set[int]() for _ in markups]
    largest = total = 0
    with entry.create() as draft:
        for first, rows in text.batches(batch_bytes if encoder else batch_bytes // 4):
            if tokenizer and encoder:
                controls = tokenizer.info.control_ids
                if markups:
                    frozen = _is_frozen(text)
                    chosen = text.mapped("source")[first : first + len(rows)] if frozen else np.zeros(len(rows), int)
                    ids, intended = _with_markers(rows, chosen, markups, encoder, controls, used)
                else:
                    ids, intended = encoder.encode(rows), np.zeros(len(rows), np.int64)
                rows = Ragged(ids.values.astype(token_dtype(tokenizer.info.largest_id)), ids.offsets)
                found = rows.sum_by_row(positions_of(rows.values, controls))
                draft.append(control_row=first + np.flatnonzero(found != intended))
            draft.append_rows(rows)
            draft.append(checksum=token_sums(rows), control_row=np.empty(0, np.int64))
            largest, total = max(largest, int(rows.values.max(initial=0))), total + len(rows.values)
        engine = encoder.engine if encoder else "none"
        draft.info = TokensInfo(tokens=total, largest_id=largest, engine=engine, markers=[sorted(own) for own in used])


def _with_markers(
    texts: Ragged, chosen: np.ndarray, markups: Markups, encoder: Encoder, controls: list[int], used: list[set[int]]
) -> tuple[Ragged, np.ndarray]:
    """The ids of each text under its `chosen` markup, and how many of its markers are control ids. Adds to `used`."""
    parts, intended, marked = [], np.zeros(len(texts), np.int64), encoder.marked
    for number in np.unique(chosen).tolist():
        rows = np.flatnonzero(chosen == number)
        if markup := markups[number]:
            stretches = markup.stretches(texts.take(rows), marked.ids)
            parts.append(marked.encode(stretches))
            intended[rows] = np.diff(offsets_from(np.isin(stretches.markers, controls))[stretches.edges])
            used[number] |= set(np.unique(stretches.markers).tolist()) - {NO_MARKER}
        else:
            parts.append(encoder.encode(texts.take(rows)))
    return Ragged.joined(parts).take(np.argsort(np.argsort(chosen, kind="stable"))), intended
