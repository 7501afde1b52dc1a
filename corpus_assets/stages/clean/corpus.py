"""All cleaned pieces as one table. A document is its number in it.

The order is that of sources, file names and rows, after any frozen heldouts. It does not depend on how files are cut
into pieces, so neither does any result.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike

from corpus_assets.errors import CorpusError
from corpus_assets.heldouts.frozen_text import FrozenText
from corpus_assets.heldouts.uncut_text import UncutText
from corpus_assets.kernels.ragged import offsets_from
from corpus_assets.readers.files import InputFile
from corpus_assets.recipe.sections import Near
from corpus_assets.release.group_keys import scoped_keys
from corpus_assets.runtime.fingerprint import fingerprint
from corpus_assets.stages.clean.cleaned_text import CleanedText
from corpus_assets.stages.clean.reasons import CODES, Reason
from corpus_assets.stages.clean.signatures import Signatures
from corpus_assets.stages.clean.verdicts import Judgement, Verdicts
from corpus_assets.stages.ingest.pieces import Piece

MAX_DOCUMENTS = 2**31 - 1


@dataclass(frozen=True)
class Block:
    """A cleaned piece, or (with no piece) frozen heldouts."""

    piece: Piece | None
    pretokenized: bool
    text: CleanedText
    signatures: Signatures
    step_reasons: tuple[int, ...] = ()  # the code, in this recipe, of each of the piece's steps
    judgement: Judgement | None = None  # if there is a `where`

    @property
    def count(self) -> int:
        return self.text.info.count

    @property
    def frozen(self) -> FrozenText:
        assert isinstance(self.text, FrozenText)
        return self.text

    def ready(self) -> bool:
        return self.text.ready() and self.signatures.ready() and all(own.ready() for own in self._verdicts)

    @property
    def _verdicts(self) -> list[Verdicts]:
        return [self.judgement.verdicts] if self.judgement else []

    def details(self, rows: np.ndarray) -> np.ndarray:
        """For the sorted `rows`: why each is unreadable, or the rule or condition that it failed, or None."""
        return self.text.details(rows, *self._verdicts)

    def groups(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """The group keys of these rows, as the provenance gives them."""
        if self.piece:
            return scoped_keys(self.text.group[rows], self.piece.source.group_scope)
        return self.frozen.group_key[rows]

    def sources(self, rows: np.ndarray) -> np.ndarray:
        """The code of each row's source."""
        return np.full(len(rows), self.piece.code, np.int16) if self.piece else self.frozen.source[rows]

    def group_names(self, rows: np.ndarray) -> pa.Array:
        return self.text.group_names((self.text.group if self.piece else self.frozen.group_key)[rows])

    def identity(self) -> list[object]:
        return [self.text.key, self.signatures.key, self.step_reasons, *(own.key for own in self._verdicts)]

    def reasons(self) -> np.ndarray:
        """Each document's reason after cleaning, `where` and screening."""
        codes = np.arange(CODES, dtype=np.uint8)
        codes[Reason.STEP : Reason.STEP + len(self.step_reasons)] = self.step_reasons
        reasons = codes[self.text.reason] if self.count else codes[:0]
        if self.piece and self.signatures.info.screened:
            reasons[self.signatures.matched_row] = Reason.CONTAMINATED
        for verdicts in self._verdicts:
            reasons[verdicts.filtered_row] = Reason.FILTERED
        return reasons


@dataclass
class FileRows:
    code: int
    file: InputFile
    first: int
    count: int


class Corpus:
    def __init__(
        self, blocks: list[Block], source_names: list[str], near: Near | None = None, uncut: Block | None = None
    ) -> None:
        self.near = near  # how the blocks were signed
        self.uncut = uncut  # what frozen heldouts were before their cuts; its rows have no numbers here
        self.all_blocks = blocks
        self.blocks = [block for block in blocks if block.count]
        self.source_names = source_names  # the recipe's sources, then those that only frozen heldouts come from
        self.offsets = offsets_from([block.count for block in self.blocks])
        self.count = int(self.offsets[-1])
        self.frozen = sum(block.count for block in blocks if block.piece is None)
        if self.count > MAX_DOCUMENTS:
            raise CorpusError(f"the inputs hold {self.count:,} records, and the limit is {MAX_DOCUMENTS:,}; split them")

    @cached_property
    def files(self) -> list[FileRows]:
        files: list[FileRows] = []
        first = self.frozen
        for block in self.all_blocks:
            if piece := block.piece:
                for span, count in zip(piece.spans, block.text.info.records, strict=True):
                    if not files or files[-1].file != span.file or files[-1].code != piece.code:
                        files.append(FileRows(piece.code, span.file, first, 0))
                    files[-1].count += count
                    first += count
        return files

    @cached_property
    def key(self) -> str:
        names = [(rows.code, rows.file.lasting_name) for rows in self.files]
        blocks = [*self.all_blocks, *filter(None, [self.uncut])]
        return fingerprint([block.identity() for block in blocks], names, self.source_names)

    @property
    def is_sample(self) -> bool:
        return any(block.piece.spans[0].draw for block in self.all_blocks if block.piece)

    def blocks_of(self, source: int) -> list[Block]:
        return [block for block in self.blocks if block.piece and block.piece.code == source]

    def ranges(self) -> Iterator[tuple[Block, slice]]:
        for block, first in zip(self.blocks, self.offsets.tolist(), strict=False):
            yield block, slice(first, first + block.count)

    def gather(self, load: Callable[[Block], np.ndarray | int], dtype: DTypeLike) -> np.ndarray:
        values = np.empty(self.count, dtype)
        for block, rows in self.ranges():
            values[rows] = load(block)
        return values

    def groups(self) -> np.ndarray:
        return self.gather(Block.groups, np.int64)

    def frozen_column(self, load: Callable[[FrozenText], np.ndarray], dtype: DTypeLike) -> np.ndarray:
        parts = [load(block.frozen) for block in self.blocks if block.piece is None]
        return np.concatenate([np.empty(0, dtype), *parts], dtype=dtype)

    def uncut_uids(self) -> np.ndarray:
        """The frozen heldout that each row of `uncut` belongs to."""
        return self.uncut.text.uid if self.uncut and isinstance(self.uncut.text, UncutText) else np.empty(0, np.int64)

    def sources(self) -> np.ndarray:
        def load(block: Block) -> np.ndarray | int:
            return block.piece.code if block.piece else block.frozen.source

        return self.gather(load, np.int16)

    def by_block(self, documents: np.ndarray) -> Iterator[tuple[int, np.ndarray, slice]]:
        """For sorted `documents`: each block's number, their rows in it, and their place in `documents`."""
        edges = np.searchsorted(documents, self.offsets.astype(documents.dtype))
        for number in np.flatnonzero(np.diff(edges)).tolist():
            place = slice(edges[number], edges[number + 1])
            yield number, documents[place] - self.offsets[number], place

    def locate(self, documents: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For input documents: the number of each one's file in `files`, and its row there."""
        numbers = np.searchsorted(self._file_starts, documents, "right") - 1
        if len(self._drawn_rows):
            return numbers, self._drawn_rows[documents - self.frozen]
        return numbers, documents - self._file_starts[numbers]

    @cached_property
    def _drawn_rows(self) -> np.ndarray:
        """In a pilot, each document's row in its file."""
        rows = [
            span.draw.file_rows(count)
            for block in self.blocks
            if block.piece
            for span, count in zip(block.piece.spans, block.text.info.records, strict=True)
            if span.draw
        ]
        return np.concatenate([np.empty(0, np.int64), *rows])

    @cached_property
    def _file_starts(self) -> np.ndarray:
        return np.array([rows.first for rows in self.files], np.int64)
