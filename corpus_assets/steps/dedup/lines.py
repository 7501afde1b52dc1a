"""The corpus step behind `dedup.lines`."""

from typing import Annotated, Literal

import numpy as np
import pyarrow as pa
from pydantic import Field

from corpus_assets.kernels.keys import look_up, sum_by
from corpus_assets.kernels.lexer import as_sets
from corpus_assets.kernels.passages import Passages, find_passages, without_passages
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.settings import Count, Whole
from corpus_assets.steps.corpus_protocol import CorpusStep
from corpus_assets.steps.protocol import TEXT, with_columns


class Lines(CorpusStep):
    """Cuts lines or paragraphs that many documents repeat, such as menus, notices and licence headers."""

    edits = True
    hash_column = "hash"

    min_documents: Annotated[Count, Field(ge=2)] = 10
    """A passage that occurs in at least this many documents is cut from all of them."""
    unit: Literal["line", "paragraph"] = "line"
    """Whether a passage is a line, or the text between blank lines."""
    min_chars: Whole = 0
    """A passage of fewer characters always stays."""

    @property
    def reason(self) -> str:
        return "repeated_lines"

    def _passages(self, texts: Ragged) -> Passages:
        return find_passages(texts, self.unit == "paragraph", self.min_chars)

    def gather(self, batch: pa.RecordBatch) -> pa.Table:
        passages = self._passages(Ragged.from_strings(batch[TEXT]))
        hashes, documents = np.unique(as_sets(passages.hashes).values, return_counts=True)
        return pa.table({"hash": hashes, "documents": documents})

    def decide(self, gathered: pa.Table) -> pa.Table:
        hashes, places = np.unique(gathered["hash"].to_numpy(), return_inverse=True)
        documents = sum_by(places, gathered["documents"].to_numpy(), len(hashes))
        return pa.table({"hash": hashes[documents >= self.min_documents]})

    def apply(self, batch: pa.RecordBatch, decision: pa.Table) -> pa.RecordBatch:
        texts = Ragged.from_strings(batch[TEXT])
        passages = self._passages(texts)
        repeated, _ = look_up(decision["hash"].to_numpy(), passages.hashes.values)  # the ranges rise, so it is sorted
        return with_columns(batch, {TEXT: without_passages(texts, passages.places[repeated]).strings()})
