"""Encodes one block to token ids. Duplicates are encoded too, so that changes to other blocks leave the ids valid."""

from typing import Self

import numpy as np

from corpus_assets.kernels.hashes import token_sums
from corpus_assets.kernels.keys import positions_of
from corpus_assets.kernels.ragged import Ragged, offsets_from
from corpus_assets.runtime.info import Info
from corpus_assets.runtime.store import Column, Entry, Store
from corpus_assets.stages.clean.loss_spans import has_spans, stored_spans
from corpus_assets.stages.tokenize.loss_masks import store_masks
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


# The markup of a piece's source or, for frozen heldouts, of each source. It is empty if no markup applies.
Markups = tuple[Markup | None, ...]


class TokenIds(Entry[TokensInfo]):
    """Stores each document's token ids, with its markers but without the tokens that frame a document."""

    kind = "tokens"
    version = 2
    checksum = Column()  # per document
    control_row = Column()  # the documents whose own text was encoded to a control id

    @classmethod
    def of(cls, store: Store, text: Entry, tokenizer: StoredTokenizer | None, markups: Markups, cleaned: Entry) -> Self:
        """Return the entry for the ids of `text`. Its key has the tokenizer's checksum, so tokenizers never mix.

        `cleaned` is the block's text before any corpus step, which holds the spans of its loss masks.
        """
        marked: list[object] = [markups, _is_frozen(text) and text.key] if markups else []
        marked += [cleaned.key] if has_spans(cleaned) else []
        return store.entry(cls, text.rows_fingerprint, tokenizer and tokenizer.info.sha256, *marked)


def _is_frozen(text: Entry) -> bool:
    """Return whether `text` holds frozen heldouts. Only they mix sources, so only they have a `source` column."""
    return text.has("source")


def encode_block(
    entry: TokenIds, text: Entry, tokenizer: StoredTokenizer | None, markups: Markups, cleaned: Entry, batch_bytes: int
) -> None:
    """Encode the rows of `text` and write the ids to `entry`. Without a tokenizer, the rows are token ids already."""
    encoder = encoder_for(tokenizer.info.sha256, tokenizer.vocabulary) if tokenizer else None
    used, spans = [set[int]() for _ in markups], stored_spans(cleaned)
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
                if spans is not None:
                    applied = [markups[number] for number in chosen.tolist()] if markups else [None] * len(rows)
                    store_masks(draft, rows, ids, spans.slice(first, first + len(rows)), applied, encoder)
                rows = Ragged(ids.values.astype(token_dtype(tokenizer.info.largest_id)), ids.offsets)
                found = rows.sum_by_row(positions_of(rows.values, controls))
                draft.append(control_row=first + np.flatnonzero(found != intended))
            draft.append_rows(rows)
            draft.append(checksum=token_sums(rows), control_row=np.empty(0, np.int64))
            largest, total = max(largest, int(rows.values.max(initial=0))), total + len(rows.values)
        engine = encoder.engine if encoder else "none"
        markers = [sorted(marker_ids) for marker_ids in used]
        draft.info = TokensInfo(tokens=total, largest_id=largest, engine=engine, markers=markers)


def _with_markers(
    texts: Ragged, chosen: np.ndarray, markups: Markups, encoder: Encoder, controls: list[int], used: list[set[int]]
) -> tuple[Ragged, np.ndarray]:
    """Encode each text with its `chosen` markup. Return the ids, and how many of each text's markers are control ids.

    The ids of the markers that each markup inserted are added to `used`.
    """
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
