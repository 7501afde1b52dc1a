"""Looks up, by document, everything that the stages found."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from corpus_assets.kernels.keys import look_up
from corpus_assets.recipe.model import Recipe
from corpus_assets.release.layout import SPLITS
from corpus_assets.stages.clean.origins import Origins
from corpus_assets.stages.clean.reasons import Reason, codes_in_order, reason_names
from corpus_assets.stages.corpus_steps.survivors import NO_LEADER
from corpus_assets.stages.split.selection import Selection
from corpus_assets.stages.tokenize.loss_masks import mask_facts
from corpus_assets.stages.tokenize.tokenized_corpus import Tokenized

STRETCH = 1 << 17

Columns = dict[str, Any]


class DocumentFacts:
    """Reads the facts of chosen documents from the stages' entries, a stretch of a block at a time."""

    def __init__(self, data: Tokenized, selection: Selection, recipe: Recipe) -> None:
        self.data, self.corpus, self.selection = data, data.corpus, selection
        self.reason_names, self.codes_in_order = reason_names(recipe), codes_in_order(recipe)
        self.origins = Origins(self.corpus)

    def stretches(self, blocks: Iterable[int] | None = None) -> Iterator[tuple[int, slice]]:
        """Yield runs of the documents in these blocks, or in all, each with its block's number."""
        for number in range(len(self.corpus.blocks)) if blocks is None else blocks:
            rows = self.corpus.documents_in(number)
            for start in range(rows.start, rows.stop, STRETCH):
                yield number, slice(start, min(start + STRETCH, rows.stop))

    def rows(self, number: int, documents: np.ndarray) -> np.ndarray:
        """Return the documents' rows in block `number`."""
        return documents - self.corpus.offsets[number]

    def sources(self, number: int, documents: np.ndarray) -> np.ndarray:
        return self.corpus.blocks[number].sources(self.rows(number, documents))

    def origin(self, documents: np.ndarray) -> Columns:
        return self.origins.of(documents)

    def identity(self, number: int, documents: np.ndarray) -> Columns:
        return {
            "uid": self.data.duplicates.uid[documents],
            "family": self.data.families.family[documents],
            "group_key": self.corpus.blocks[number].groups(self.rows(number, documents)),
        }

    def kept(self, number: int, documents: np.ndarray) -> Columns:
        rows = documents - self.corpus.offsets[number]
        sizes = self.data.texts[number].lengths(rows).astype(np.int32)
        if self.corpus.blocks[number].pretokenized:
            sizes[:] = 0  # token ids have no bytes of text
        checksums = self.data.tokens[number].checksum[rows]
        truncated, places = look_up(self.selection.truncated, documents)
        sizes[truncated] = self.selection.truncated_bytes[places]
        checksums[truncated] = self.selection.truncated_checksum[places]
        masks = self._masks(number, documents) if self.data.masked else {}
        return self.identity(number, documents) | {
            **masks,
            "split": self.selection.split[documents],
            "length": self.selection.length[documents],
            "truncated": truncated,
            "bytes": sizes,
            "digest": self.corpus.blocks[number].text.text_digest[rows],
            "checksum": checksums,
            "cluster_size": self.data.duplicates.cluster_sizes(documents),
            "copies": self.selection.copies[documents].astype(np.int32),
        }

    def _masks(self, number: int, documents: np.ndarray) -> Columns:
        rows, lengths = self.rows(number, documents), self.selection.length[documents]
        return mask_facts(self.data.tokens[number], rows, lengths, self.data.framing)._asdict()

    def loss_tokens(self) -> dict[str, int]:
        """Count each split's tokens that are trained on, in every copy. The result is empty without loss masks."""
        if not self.data.masked:
            return {}
        totals = np.zeros(len(SPLITS), np.int64)
        for number, rows in self.stretches():
            documents = rows.start + np.flatnonzero(self.selection.reason[rows] == Reason.KEPT)
            counts = self._masks(number, documents)["loss_tokens"].astype(np.int64) * self.selection.copies[documents]
            np.add.at(totals, self.selection.split[documents], counts)
        return dict(zip(SPLITS, totals.tolist(), strict=True))

    def finished(self) -> Columns:
        """Return the facts that `kept` gives, for all finished documents."""
        documents = np.arange(self.corpus.first_record)
        parts = [self.kept(number, documents[place]) for number, _, place in self.corpus.by_block(documents)]
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]} if parts else {}

    def removal(self, documents: np.ndarray) -> tuple[pa.Array, np.ndarray, np.ndarray]:
        """Return each sorted document's reason, the uid of its twin or joined document (or -1), and the similarity."""
        duplicates = self.data.duplicates
        has_twin, places = look_up(duplicates.removed, documents)
        twins, similarity = np.full(len(documents), -1, np.int64), np.full(len(documents), np.nan)
        twins[has_twin] = duplicates.uid[duplicates.twin[places]]
        similarity[has_twin] = duplicates.similarity[places]
        for number, rows, place in self.corpus.by_block(documents):
            if text := self.data.survivors.joined.get(number):
                joined = (text.leader[rows] != NO_LEADER) & (self.selection.reason[documents[place]] == Reason.JOINED)
                twins[place][joined] = duplicates.uid[text.leader[rows[joined]]]
            for changes in self.data.survivors.changes_to(number):
                if changes.has("twin"):
                    has_twin, places = look_up(changes.twinned_row, rows)
                    twins[place][has_twin] = duplicates.uid[changes.twin[places]]
                    similarity[place][has_twin] = changes.similarity[places]
        return pa.array(self.reason_names).take(self.selection.reason[documents]), twins, similarity
