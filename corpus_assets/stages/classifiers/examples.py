"""Draws a seeded sample of distinct documents from sources or files of examples, and takes it through their steps."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from corpus_assets.kernels.batches import chunks
from corpus_assets.kernels.hashes import scramble
from corpus_assets.kernels.lexer import LEXED_BYTES
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.runtime.fingerprint import fingerprint, stable_number
from corpus_assets.stages.clean.blocks import InputBlock
from corpus_assets.stages.clean.cleaned_text import CleanedText
from corpus_assets.stages.clean.cleaner import TokenLimits, clean_piece
from corpus_assets.stages.clean.reasons import Reason
from corpus_assets.stages.clean.signatures import Signatures
from corpus_assets.stages.clean.steps import Step, StepResult, identity_of
from corpus_assets.stages.context import Context
from corpus_assets.stages.ingest.damage import allows_damage
from corpus_assets.stages.ingest.pieces import Piece, pieces_of, spans_of, within_limit
from corpus_assets.stages.ingest.pilot_spans import pilot_spans
from corpus_assets.stages.ingest.probe import undamaged_part
from corpus_assets.stages.ingest.source_files import ListedSource
from corpus_assets.steps.protocol import Operator
from corpus_assets.tokenizer.chat_template import ChatFormat

FIRST_BYTES = 16_000_000  # of input, which show how much more must be read
_ENOUGH_TEXT = 400_000_000  # bytes; long documents make up for their small number
_WINDOWS = 32  # files are often sorted by site or subject, so a sample comes from at least this many places
_MOST_GROWTH, _MARGIN = 64, 1.25


class Supply(NamedTuple):
    """Files to draw from, and the steps that their documents go through first."""

    source: ListedSource
    steps: list[Operator]
    chat: ChatFormat | None = None


@dataclass(frozen=True)
class Examples:
    """Some documents of several blocks. An array with a value for each follows the order of `blocks` and `rows`."""

    blocks: list[InputBlock]
    rows: list[np.ndarray]

    def __len__(self) -> int:
        return sum(map(len, self.rows))

    def __add__(self, other: "Examples") -> "Examples":
        return Examples(self.blocks + other.blocks, self.rows + other.rows)

    def parts(self) -> Iterator[tuple[InputBlock, np.ndarray]]:
        return ((block, rows) for block, rows in zip(self.blocks, self.rows, strict=True) if len(rows))

    def digests(self) -> np.ndarray:
        """Return 64 bits of the digest of each text, with its whitespace collapsed."""
        return np.concatenate([np.empty(0, np.uint64), *(b.text.text_digest[rows, 0] for b, rows in self.parts())])

    def lengths(self) -> np.ndarray:
        return np.concatenate([np.empty(0, np.int64), *(block.text.lengths(rows) for block, rows in self.parts())])

    def source_codes(self) -> np.ndarray:
        return np.repeat([block.piece.code for block in self.blocks], list(map(len, self.rows)))

    def where(self, mask: np.ndarray) -> "Examples":
        masks = np.split(mask, np.cumsum(list(map(len, self.rows)), dtype=np.int64))
        return Examples(self.blocks, [rows[chosen] for rows, chosen in zip(self.rows, masks, strict=False)])

    def batches(self) -> Iterator[Ragged]:
        for block, rows in self.parts():
            for batch in chunks(block.text.lengths(rows), LEXED_BYTES):
                yield block.text.take(rows[batch])


def draw(context: Context, supplies: list[Supply], count: int) -> Examples:
    """Return up to `count` documents that pass their steps. Each has the same chance, and no text occurs twice."""
    seed = stable_number(context.recipe.seed, "examples")
    spans = [within_limit(context, supply.source, spans_of(supply.source)) for supply in supplies]
    share = FIRST_BYTES / max(sum(span.size for of_source in spans for span in of_source), FIRST_BYTES)
    while True:
        pieces = [
            (piece, supply)
            for supply, of_source in zip(supplies, spans, strict=True)
            for piece in pieces_of(supply.source, pilot_spans(supply.source.settings, of_source, share, seed, _WINDOWS))
        ]
        found = _cleaned(context, _undamaged(context, pieces))
        _, firsts = np.unique(scramble(found.digests(), seed), return_index=True)
        progress = max(len(firsts) / count, found.lengths().sum() / _ENOUGH_TEXT)
        if progress >= 1 or share == 1:
            return found.where(np.isin(np.arange(len(found)), firsts[:count]))
        share = min(share * _MARGIN / max(progress, 1 / _MOST_GROWTH), 1)


def _undamaged(context: Context, pieces: list[tuple[Piece, Supply]]) -> list[tuple[Piece, Supply]]:
    """Leave the damaged files out of the pieces. Cleaning, which comes later, holds each source to its limit."""
    if not any(allows_damage(piece.source) for piece, _ in pieces):
        return pieces
    parts = context.run("Checking examples", undamaged_part, [(piece,) for piece, _ in pieces])
    damaged = {
        span.file.name
        for part, (piece, _) in zip(parts, pieces, strict=True)
        for span in piece.spans
        if span not in part.spans
    }
    return [(rest, supply) for piece, supply in pieces if (rest := piece.without(damaged)).spans]


def _cleaned(context: Context, pieces: list[tuple[Piece, Supply]]) -> Examples:
    """Run each piece through its steps, unless that is stored, and return the documents that are left."""
    store, blocks, tasks = context.store, [], []
    for piece, (_, operators, chat) in pieces:
        spans = [(span.file.location, span.file.stamp, span.identity()) for span in piece.spans]
        key, steps = fingerprint(spans, piece.source.reading(), chat), []
        for operator in operators:
            steps.append(Step(operator, store.entry(StepResult, key, identity_of(operator))))
            key = steps[-1].result.key
        text = store.entry(CleanedText, key)
        blocks.append(InputBlock(text, store.entry(Signatures, key), False, piece, (), None))
        if not text.ready():
            tasks.append((text, piece, steps, TokenLimits(), context.sizes.column_batch_bytes, chat))
    context.run("Drawing examples", clean_piece, tasks)
    filled = [block for block in blocks if block.count]
    return Examples(filled, [np.flatnonzero(block.text.reason == Reason.KEPT) for block in filled])
