"""Turns the spans of a chat's text into the loss mask of its tokens, and reads the masks that a block stores."""

from typing import NamedTuple

import numpy as np

from corpus_assets.kernels.batches import chunks
from corpus_assets.kernels.loss_masks import checksum_terms
from corpus_assets.kernels.ragged import Ragged, copy_rows, offsets_from
from corpus_assets.runtime.store import Draft, Entry
from corpus_assets.stages.tokenize.markup import Markup
from corpus_assets.tokenizer.encoder import Encoder
from corpus_assets.tokenizer.spellings import spellings_of
from corpus_assets.tokenizer.token_spans import tokens_in
from corpus_assets.tokenizer.vocabulary import Framing

# Columns of a block's token ids: the mask of each id, and of each document's start tokens and end tokens.
_BODY, _START, _END = "loss", "start_loss", "end_loss"
_CHUNK_TOKENS = 2_000_000


def store_masks(
    draft: Draft, texts: Ragged, ids: Ragged, spans: Ragged, markups: list[Markup | None], encoder: Encoder
) -> None:
    """Store the mask of each text's `ids`, given its spans and the markup that it was encoded with."""
    body, whole = np.ones(len(ids.values), np.uint8), spans.lengths == 0
    ends = whole.copy()
    for row in np.flatnonzero(~whole).tolist():
        text = texts[row].tobytes()
        body[ids.offsets[row] : ids.offsets[row + 1]] = _mask(text, ids[row], spans[row], markups[row], encoder)
        ends[row] = spans[row][-1] > len(text)
    draft.append(**{_BODY: body, _START: whole.view(np.uint8), _END: ends.view(np.uint8)})


def _mask(text: bytes, ids: np.ndarray, bounds: np.ndarray, markup: Markup | None, encoder: Encoder) -> np.ndarray:
    bos = markup.bos.encode() if markup and markup.bos else b""
    skipped = len(bos) if text.startswith(bos) else 0  # the framing gives it, so the ids lack it
    if ranges := encoder.token_bytes.ranges(ids, text[skipped:]):
        return tokens_in(bounds - skipped, *ranges)
    # The tokenizer normalizes the text or adds spaces to it, or the text has a quoted marker.
    starts = [text[:bound].decode(errors="ignore") for bound in bounds.tolist()]
    if not (markup and markup.chat):
        return tokens_in(np.array(list(map(len, starts))), *encoder.character_ranges(text.decode()))
    stretches = markup.stretches(Ragged.from_texts([text.decode()]), encoder.marked.ids)
    splits = map(spellings_of(markup.chat.markers).split, starts)
    places = [sum(map(len, plain)) + len(markers) for plain, markers in splits]
    return tokens_in(np.array(places), *encoder.marked.character_ranges(stretches))


def has_masks(tokens: Entry) -> bool:
    return tokens.has(_BODY)


def without_loss(tokens: Entry, rows: np.ndarray, lengths: np.ndarray, framing: Framing) -> Ragged:
    """Return the positions of the tokens without loss in these rows of a block, framed and cut to `lengths`."""
    if not has_masks(tokens):
        return Ragged(np.empty(0, np.int64), np.zeros(len(rows) + 1, np.int64))
    offsets, bodies, whole = offsets_from(lengths), lengths - len(framing), tokens.mapped(_START)[rows]
    mask = np.repeat(whole, lengths)
    copy_rows(tokens.mapped(_BODY), tokens.offsets[rows], mask, offsets[:-1] + len(framing.before), bodies)
    # The end token after a chat that the budget cut short is not the assistant's.
    ends = np.where(bodies < tokens.lengths(rows), whole, tokens.mapped(_END)[rows])
    for place in range(-len(framing.after), 0):
        mask[offsets[1:] + place] = ends
    places = np.flatnonzero(mask == 0)
    edges = np.searchsorted(places, offsets)
    return Ragged(places - np.repeat(offsets[:-1], np.diff(edges)), edges)


class MaskFacts(NamedTuple):
    """What the provenance records of each document's mask."""

    loss_tokens: np.ndarray
    loss_checksum: np.ndarray


def mask_facts(tokens: Entry, rows: np.ndarray, lengths: np.ndarray, framing: Framing) -> MaskFacts:
    """Count the tokens with loss in these rows of a block, framed and cut to `lengths`, and sum their checksums."""
    lengths = np.clip(lengths, len(framing), tokens.lengths(rows) + len(framing))  # a removed document's may be any
    facts = MaskFacts(lengths.astype(np.int32), np.zeros(len(rows), np.uint32))
    for chunk in chunks(lengths, _CHUNK_TOKENS) if has_masks(tokens) else ():
        positions = without_loss(tokens, rows[chunk], lengths[chunk], framing)
        facts.loss_tokens[chunk] -= positions.lengths.astype(np.int32)
        facts.loss_checksum[chunk] = np.diff(offsets_from(checksum_terms(positions.values))[positions.offsets])
    return facts
