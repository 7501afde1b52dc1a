"""Everything that the stages found, looked up by document."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from corpus_assets.kernels.keys import look_up
from corpus_assets.runtime.store import Entry
from corpus_assets.tokens.tokenized_corpus import Tokenized

STRETCH = 1 << 17

Columns = dict[str, Any]


class Ledger:
    """Reads the facts of chosen documents from the stages' entries, a stretch of a block at a time."""

    def __init__(self, data: Tokenized, selection: Entry, reason_names: list[str]) -> None:
        self.data, self.corpus, self.selection = data, data.corpus, selection
        self.reason_names = reason_names
        self._file_names = pa.array([rows.file.name for rows in self.corpus.files], pa.string())
        self._file_sources = np.array([rows.code for rows in self.corpus.files], np.int16)

    def stretches(self, frozen: bool = False) -> Iterator[tuple[int, slice]]:
        for number, (block, rows) in enumerate(self.corpus.ranges()):
            if (block.piece is None) == frozen:
                for start in range(rows.start, rows.stop, STRETCH):
                    yield number, slice(start, min(start + STRETCH, rows.stop))

    def local(self, number: int, documents: np.ndarray, name: str, blank: np.ndarray) -> np.ndarray:
        """A column of the block's text entry, or `blank` in each row if it has none."""
        text = self.corpus.blocks[number].text
        if text.has(name):
            return text.mapped(name)[documents - self.corpus.offsets[number]]
        return np.zeros((len(documents), *blank.shape), blank.dtype)

    def sources(self, number: int, documents: np.ndarray) -> np.ndarray:
        piece = self.corpus.blocks[number].piece
        return self.local(number, documents, "source", np.zeros((), np.int16)) + (piece.code if piece else 0)

    def origin(self, documents: np.ndarray) -> Columns:
        files, rows = self.corpus.locate(documents)
        return {"source": self._file_sources[files], "file": self._file_names.take(files), "row": rows}

    def identity(self, number: int, documents: np.ndarray) -> Columns:
        return {
            "uid": self.data.fates.mapped("uid")[documents],
            "family": self.data.families.mapped("family")[documents],
            "group_key": self.local(number, documents, "group", np.zeros((), np.int64)),
        }

    def facts(self, number: int, documents: np.ndarray) -> Columns:
        rows = documents - self.corpus.offsets[number]
        sizes = self.data.texts[number].lengths(rows).astype(np.int32) * (not self.corpus.blocks[number].pretokenized)
        checksums = self.data.tokens[number].mapped("checksum")[rows]
        truncated, places = look_up(self.selection.mapped("truncated"), documents)
        sizes[truncated] = self.selection.mapped("truncated_bytes")[places]
        checksums[truncated] = self.selection.mapped("truncated_checksum")[places]
        return self.identity(number, documents) | {
            "split": self.selection.mapped("split")[documents],
            "length": self.selection.mapped("length")[documents],
            "truncated": truncated,
            "bytes": sizes,
            "digest": self.corpus.blocks[number].text.mapped("text_digest")[rows],
            "checksum": checksums,
        }

    def fate(self, documents: np.ndarray) -> tuple[pa.Array, np.ndarray, np.ndarray]:
        """Each document's reason, its twin's uid (or -1), and their similarity (or NaN)."""
        fates = self.data.fates
        has_twin, places = look_up(fates.mapped("copy"), documents)
        twins, similarity = np.full(len(documents), -1, np.int64), np.full(len(documents), np.nan)
        twins[has_twin] = fates.mapped("uid")[fates.mapped("twin")[places]]
        similarity[has_twin] = fates.mapped("similarity")[places]
        return pa.array(self.reason_names).take(self.selection.mapped("reason")[documents]), twins, similarity
