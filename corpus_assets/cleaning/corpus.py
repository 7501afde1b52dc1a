"""All cleaned pieces as one table. A document is its number in it.

The order is that of sources, file names and rows, after any frozen heldouts. It does not depend on how files are cut
into pieces, so neither does any result.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from corpus_assets.errors import CorpusError
from corpus_assets.ingest.pieces import Piece
from corpus_assets.kernels.ragged import offsets_from
from corpus_assets.readers.files import InputFile
from corpus_assets.runtime.fingerprint import fingerprint
from corpus_assets.runtime.store import Entry

MAX_DOCUMENTS = 2**31 - 1
KEY_KINDS = ("text", "solution", "parent")  # a text entry may have a <kind>_digest and a <kind>_chars column for each


@dataclass(frozen=True)
class Block:
    """A cleaned piece, or (with no piece) frozen heldouts."""

    piece: Piece | None
    pretokenized: bool
    text: Entry
    marks: Entry

    def ready(self) -> bool:
        return self.text.ready() and self.marks.ready()

    @property
    def count(self) -> int:
        return int(self.text.info["count"])


@dataclass
class FileRows:
    code: int
    file: InputFile
    first: int
    count: int


class Corpus:
    def __init__(self, blocks: list[Block], source_names: list[str]) -> None:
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
                for span, count in zip(piece.spans, block.text.info["records"], strict=True):
                    if not files or files[-1].file != span.file or files[-1].code != piece.code:
                        files.append(FileRows(piece.code, span.file, first, 0))
                    files[-1].count += count
                    first += count
        return files

    @cached_property
    def key(self) -> str:
        names = [(rows.code, rows.file.lasting_name) for rows in self.files]
        return fingerprint([block.marks.key for block in self.all_blocks], names, self.source_names)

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

    def column(self, name: str, dtype: DTypeLike) -> np.ndarray:
        """A column of the text or marks entries; 0 where a block has none."""

        def load(block: Block) -> np.ndarray | int:
            entry = block.marks if block.marks.has(name) else block.text
            return entry.load(name) if entry.has(name) else 0

        return self.gather(load, dtype)

    def frozen_column(self, name: str, dtype: DTypeLike) -> np.ndarray:
        parts = [block.text.load(name) for block in self.blocks if block.piece is None]
        return np.concatenate([np.empty(0, dtype), *parts], dtype=dtype)

    def sources(self) -> np.ndarray:
        def load(block: Block) -> np.ndarray | int:
            return block.piece.code if block.piece else block.text.load("source")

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
        return numbers, documents - self._file_starts[numbers]

    @cached_property
    def _file_starts(self) -> np.ndarray:
        return np.array([rows.first for rows in self.files], np.int64)
