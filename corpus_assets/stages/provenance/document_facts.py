"""Everything that the stages found, looked up by document."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from corpus_assets.kernels.keys import look_up
from corpus_assets.stages.clean.origins import Origins
from corpus_assets.stages.clean.reasons import Reason
from corpus_assets.stages.repositories.joined_text import JoinedText
from corpus_assets.stages.split.selection import Selection
from corpus_assets.stages.tokenize.tokenized_corpus import Tokenized

STRETCH = 1 << 17

Columns = dict[str, Any]


class DocumentFacts:
    """Reads the facts of chosen documents from the stages' entries, a stretch of a block at a time."""

    def __init__(self, data: Tokenized, selection: Selection, reason_names: list[str]) -> None:
        self.data, self.corpus, self.selection = data, data.corpus, selection
        self.reason_names = reason_names
        self._origins = Origins(self.corpus)

    def stretches(self, frozen: bool = False) -> Iterator[tuple[int, slice]]:
        for number, (block, rows) in enumerate(self.corpus.ranges()):
            if (block.piece is None) == frozen:
                for start in range(rows.start, rows.stop, STRETCH):
                    yield number, slice(start, min(start + STRETCH, rows.stop))

    def rows(self, number: int, documents: np.ndarray) -> np.ndarray:
        """The documents' rows in block `number`."""
        return documents - self.corpus.offsets[number]

    def sources(self, number: int, documents: np.ndarray) -> np.ndarray:
        block = self.corpus.blocks[number]
        if block.piece:
            return np.full(len(documents), block.piece.code, np.int16)
        return block.frozen.source[self.rows(number, documents)]

    def origin(self, documents: np.ndarray) -> Columns:
        return self._origins.of(documents)

    def identity(self, number: int, documents: np.ndarray) -> Columns:
        return {
            "uid": self.data.duplicates.uid[documents],
            "family": self.data.families.family[documents],
            "group_key": self.corpus.blocks[number].groups(self.rows(number, documents)),
        }

    def kept(self, number: int, documents: np.ndarray) -> Columns:
        rows = documents - self.corpus.offsets[number]
        sizes = self.data.texts[number].lengths(rows).astype(np.int32) * (not self.corpus.blocks[number].pretokenized)
        checksums = self.data.tokens[number].checksum[rows]
        truncated, places = look_up(self.selection.truncated, documents)
        sizes[truncated] = self.selection.truncated_bytes[places]
        checksums[truncated] = self.selection.truncated_checksum[places]
        cluster_sizes = np.ones(len(documents), np.int32)
        has_copies, places = look_up(self.data.duplicates.survivor, documents)
        cluster_sizes[has_copies] = self.data.duplicates.cluster_size[places]
        return self.identity(number, documents) | {
            "split": self.selection.split[documents],
            "length": self.selection.length[documents],
            "truncated": truncated,
            "bytes": sizes,
            "digest": self.corpus.blocks[number].text.text_digest[rows],
            "checksum": checksums,
            "cluster_size": cluster_sizes,
            "copies": self.selection.copies[documents].astype(np.int32),
        }

    def removal(self, documents: np.ndarray) -> tuple[pa.Array, np.ndarray, np.ndarray]:
        """For sorted `documents`: the reason, the uid of the twin or joined document (or -1), and the similarity."""
        duplicates = self.data.duplicates
        has_twin, places = look_up(duplicates.removed, documents)
        twins, similarity = np.full(len(documents), -1, np.int64), np.full(len(documents), np.nan)
        twins[has_twin] = duplicates.uid[duplicates.twin[places]]
        similarity[has_twin] = duplicates.similarity[places]
        for number, rows, place in self.corpus.by_block(documents):
            if isinstance(text := self.data.texts[number], JoinedText):
                joined = (text.reason[rows] == Reason.JOINED) & (
                    self.selection.reason[documents[place]] == Reason.JOINED
                )
                twins[place][joined] = duplicates.uid[text.leader[rows[joined]]]
        return pa.array(self.reason_names).take(self.selection.reason[documents]), twins, similarity
